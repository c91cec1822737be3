"""An inventory file's options, as people type them."""

import difflib
import unicodedata
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

from .errors import HcloudError


def tidy(text: object) -> str:
    """The text without stray spaces, and with its accents in one form."""
    return unicodedata.normalize("NFC", str(text).strip())


def folded(text: object) -> str:
    return tidy(text).casefold()


def suggestion(word: object, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known word or, if none is near, all of them."""
    by_folded = {folded(name): name for name in known}
    nearest = difflib.get_close_matches(folded(word), by_folded, n=1)
    return f"Did you mean '{by_folded[nearest[0]]}'?" if nearest else f"Known: {', '.join(sorted(by_folded.values()))}."


def checked(given: Mapping[str, Any], definitions: Mapping[str, Any]) -> dict[str, Any]:
    """Refuse what Ansible would ignore, and spell each choice as it is documented."""
    _require_known(given, definitions, "option")
    if sum(given.get(name) is not None for name in ("api_token", "token", "api_token_file")) > 1:
        raise HcloudError("Set only one of api_token, token and api_token_file.")
    if isinstance(given.get("api_token") or given.get("token"), list | Mapping):
        raise HcloudError("api_token must be text.")  # Ansible's own complaint would quote it.
    for entry in _items(given.get("keyed_groups")):
        if isinstance(entry, Mapping):
            _require_known(entry, definitions["keyed_groups"]["suboptions"], "keyed_groups option")

    options = dict(given)
    for name in ("connect_with", "status"):
        if given.get(name) is not None:
            options[name] = [_choice(name, word, definitions[name]["choices"]) for word in _items(given[name])]
    return options


def read_token_file(path: Path, named_by: str) -> str:
    # The path stays out of messages, because people put the token itself there by mistake.
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise HcloudError(f"Cannot read the token file that {named_by} names: {error.strerror}.") from None
    except UnicodeError:
        raise HcloudError(f"The token file that {named_by} names is not UTF-8 text.") from None


def _require_known(given: Iterable[object], definitions: Mapping[str, Any], what: str) -> None:
    known = {*definitions, *(alias for definition in definitions.values() for alias in definition.get("aliases", ()))}
    for name in given:
        if name not in known:
            raise HcloudError(f"Unknown {what} '{name}'. {suggestion(name, known)}")


def _choice(option: str, word: object, choices: Collection[str]) -> str:
    if word is False and "off" in choices:  # YAML reads a bare `off` as a boolean.
        return "off"
    if folded(word) not in choices:
        raise HcloudError(f"Unknown value '{word}' for {option}. {suggestion(word, choices)}")
    return folded(word)


def _items(value: object) -> list[object]:
    if isinstance(value, str):
        return [*value.split(",")]
    return value if isinstance(value, list) else [value]
