"""A container's environment as the kubelet would build it, with only the values that are asked for."""

from __future__ import annotations

import base64
import re
from typing import Callable

from ..client import Object
from ..redaction import is_secret
from .raw import entries, is_true, text
from .sources import Source, UnreadableError

_REFERENCE = re.compile(r"\$\$|\$\(([^()]+)\)")
_KEY_REFERENCES = {"secretKeyRef": "Secret", "configMapKeyRef": "ConfigMap"}
_WHOLE_REFERENCES = {"secretRef": "Secret", "configMapRef": "ConfigMap"}

# Whether to keep a variable's value, given its name and whether it lies in a Secret.
Wanted = Callable[[str, bool], bool]


def references(words: list[str]) -> set[str]:
    """The variables that a command line expands."""
    return {name for word in words for name in _REFERENCE.findall(word) if name}


class Environment:
    def __init__(self, source: Source, namespace: str, container: Object, wanted: Wanted, open_secrets: bool) -> None:
        """Without `open_secrets`, no Secret is even requested."""
        self.values: dict[str, str | None] = {}
        self.origins: dict[str, str] = {}  # The ConfigMap or Secret that supplies a variable.
        self.complete = True
        self.broken: list[str] = []
        self.hidden: dict[str, str] = {}  # What was wanted and could not be read: why.
        self._source, self._namespace, self._wanted, self._open_secrets = source, namespace, wanted, open_secrets
        for entry in entries(container, "envFrom"):
            for field, kind in _WHOLE_REFERENCES.items():
                if entry.get(field):
                    self._import_all(kind, entry[field], text(entry.get("prefix")))
        for entry in entries(container, "env"):
            self._define(text(entry["name"]), entry)

    def expand(self, word: str) -> str:
        """A reference to a variable whose value is not known stays as it is."""

        def replacement(match: re.Match[str]) -> str:
            value = self.values.get(match[1]) if match[1] else "$"
            return match[0] if value is None else value

        return _REFERENCE.sub(replacement, word)

    def _define(self, name: str, entry: Object) -> None:
        origin = entry.get("valueFrom")
        if not origin:
            value = self.expand(text(entry.get("value")))
            self._keep(name, None if references([value]) else value, in_secret=False)
            self.origins.pop(name, None)
            return
        for field, kind in _KEY_REFERENCES.items():
            if origin.get(field):
                self._import_key(name, kind, origin[field])
                return
        self.values[name] = None  # It differs from pod to pod.

    def _import_key(self, name: str, kind: str, reference: Object) -> None:
        try:
            data = self._data(kind, reference)
        except UnreadableError as error:
            self.values[name] = None
            if self._wanted(name, kind == "Secret") and not is_secret(name):
                self.hidden[name] = str(error)
            return
        key = text(reference.get("key"))
        if data is not None and key in data:
            self._keep(name, data[key], kind == "Secret")
            self.origins[name] = self._describe(kind, reference)
        elif not is_true(reference.get("optional")):
            self.values[name] = None
            if data is not None:
                self._note_broken(f"key {key} of {self._describe(kind, reference)}")

    def _import_all(self, kind: str, reference: Object, prefix: str) -> None:
        try:
            data = self._data(kind, reference)
        except UnreadableError as error:
            self.complete = False
            self.hidden[f"the variables in {self._describe(kind, reference)}"] = str(error)
            # It may override any that came before it.
            self.values.update({name: None for name in self.values if name.startswith(prefix)})
            return
        for key, value in (data or {}).items():
            self._keep(prefix + key, value, kind == "Secret")
            self.origins[prefix + key] = self._describe(kind, reference)

    def _data(self, kind: str, reference: Object) -> dict[str, str] | None:
        if kind == "Secret" and not self._open_secrets:
            raise UnreadableError("it lies in a Secret")
        holder = self._source.find(kind, self._namespace, text(reference.get("name")))
        if holder is None:
            if not is_true(reference.get("optional")):
                self._note_broken(self._describe(kind, reference))
            return None
        data = {key: text(value) for key, value in (holder.get("data") or {}).items()}
        if kind == "Secret":
            data = {key: _decoded(value) for key, value in data.items()}
            data.update({key: text(value) for key, value in (holder.get("stringData") or {}).items()})
        return data

    def _keep(self, name: str, value: str | None, in_secret: bool) -> None:
        self.hidden.pop(name, None)
        if value == _NOT_BASE64 and self._wanted(name, in_secret) and not is_secret(name):
            self.hidden[name] = "its value in the Secret is not base64"
        known = value not in (None, _NOT_BASE64) and self._wanted(name, in_secret) and not is_secret(name, value)
        self.values[name] = value if known else None

    def _note_broken(self, what: str) -> None:
        if what not in self.broken:
            self.broken.append(what)

    def _describe(self, kind: str, reference: Object) -> str:
        return f"{kind} {self._namespace}/{text(reference.get('name'))}"


# People blank out a Secret's values before they share it. No variable can hold a NUL.
_NOT_BASE64 = "\0"


def _decoded(value: str) -> str:
    try:
        return base64.b64decode(value, validate=True).decode().strip()
    except ValueError:
        return _NOT_BASE64
