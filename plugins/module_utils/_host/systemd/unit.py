"""The command line that a service's next start gets, worked out from the unit's files as they are on disk."""

from __future__ import annotations

import fnmatch
import os
import re
from typing import Iterator

from ..._model.errors import IdentityError
from ..disk import Disk, Span
from .environment_file import CONTINUED_COMMENT, Assignment, parse_environment_file
from .text import EMPTY, Text, Word, split_words

# Strongest first, from systemd.unit(5).
UNIT_DIRECTORIES = (
    "/etc/systemd/system.control",
    "/run/systemd/system.control",
    "/run/systemd/transient",
    "/run/systemd/generator.early",
    "/etc/systemd/system",
    "/run/systemd/system",
    "/run/systemd/generator",
    "/usr/local/lib/systemd/system",
    "/usr/lib/systemd/system",
    "/lib/systemd/system",
    "/run/systemd/generator.late",
)
_LINE = re.compile(r"([^\r\n]*)(?:\r\n|\n\r|\r|\n|\Z)")
_SPECIFIER = re.compile(r"%[%a-zA-Z]")
_REFERENCE = re.compile(r"\$\$|\$\{[^}:]*\}")


def find_unit(disk: Disk, name: str) -> str | None:
    return next((path for path in (f"{each}/{name}" for each in UNIT_DIRECTORIES) if disk.exists(path)), None)


class Unit:
    def __init__(self, disk: Disk, name: str) -> None:
        self.name = name
        self.inputs: list[str] = []  # Every file and directory whose change could change the start.
        self.problem: str | None = None  # Why systemd would not start it.
        self.environment_files: list[str] = []
        self.assignments: list[Assignment] = []  # Weakest first.
        self.referenced: set[str] = set()  # The variables that the command line uses.
        self._disk = disk
        self._settings: dict[str, list[Text]] = {}
        for path in self._files():
            for key, value in _service_settings(path, disk.read(path) or ""):
                self._settings[key] = [*self._settings.get(key, []), value] if value.value else []
        self._read_environment()
        unset = {word for line in self.values("UnsetEnvironment") for word in line.split()}
        self.environment = {each.name: each for each in self.assignments if each.valid and each.name not in unset}
        self.command = self._command()  # As written.
        self.argv = [argument for word in self.command for argument in self._expand(word)]

    @property
    def program(self) -> str:
        return os.path.basename(self.argv[0].text.value) if self.argv else ""

    def values(self, key: str) -> list[str]:
        return [text.value for text in self._settings.get(key, [])]

    def variable(self, name: str) -> Text:
        return self.environment[name].value if name in self.environment else EMPTY

    def _files(self) -> list[str]:
        fragment = find_unit(self._disk, self.name)
        if fragment is None or not self._disk.read(fragment):
            self.problem = f"{self.name} is masked" if fragment else f"{self.name} does not exist"
            return []
        prefixes = [f"{self.name[: dash.end()]}.service" for dash in re.finditer("-", self.name)]
        directories = [f"{each}/{name}.d" for each in UNIT_DIRECTORIES for name in (self.name, *reversed(prefixes))]
        drop_ins: dict[str, str] = {}
        for directory in directories + [f"{each}/service.d" for each in UNIT_DIRECTORIES]:
            for name in self._disk.names(directory):
                if name.endswith(".conf") and not name.startswith("."):
                    drop_ins.setdefault(name, f"{directory}/{name}")
        files = [fragment, *(drop_ins[name] for name in sorted(drop_ins))]
        self.inputs += [*files, f"/etc/systemd/system/{self.name}.d"]
        return files

    def _read_environment(self) -> None:
        for line in self._settings.get("Environment", []):
            for word in split_words(line, c_escapes=True):
                if not (word.balanced and word.known_escapes):
                    break  # systemd drops the rest of the line.
                text = self._specifiers(word.text)
                name, equals, _ = text.value.partition("=")
                if equals:
                    self.assignments.append(Assignment(name, text[len(name) + 1 :], word.written, in_unit=True))
        for line in self._settings.get("EnvironmentFile", []):
            setting = self._specifiers(line).value
            directory, pattern = os.path.split(setting[1:] if setting.startswith("-") else setting)
            if directory.startswith("/"):
                names = fnmatch.filter(self._disk.names(directory), pattern) if re.search(r"[*?[]", pattern) else []
                for name in names or [pattern]:
                    self._read_environment_file(os.path.join(directory, name), optional=setting.startswith("-"))

    def _read_environment_file(self, path: str, optional: bool) -> None:
        self.environment_files.append(path)
        self.inputs.append(path)
        content = self._disk.read(path)
        continued = bool(CONTINUED_COMMENT.search(content or "")) and self._systemd_version() < 254
        assignments = parse_environment_file(path, content or "", continued)
        if content is not None and all(_is_utf8(each.name + each.value.value) for each in assignments):
            self.assignments += assignments
        elif not optional:
            self.problem = f"{self.name} needs {path}, which is {'missing' if content is None else 'not UTF-8'}"

    def _systemd_version(self) -> int:
        return int(re.findall(r"\d+", self._disk.system.run("systemctl", "--version"))[0])

    def _command(self) -> list[Word]:
        lines = self._settings.get("ExecStart", [])
        words = split_words(lines[-1], c_escapes=True) if lines else []
        if len(lines) != 1:
            self.problem = self.problem or f"{self.name} has {len(lines)} ExecStart= lines, and systemd needs one"
        elif not all(word.balanced for word in words):
            self.problem = f"ExecStart= in {words[0].written.path} has an unclosed quote"
        if not words:
            return []
        program = words[0].text
        prefix = program.value[: len(program.value) - len(program.value.lstrip("@-:+!"))]
        self._expands = ":" not in prefix
        words[: 2 if "@" in prefix else 1] = [words[0]._replace(text=program[len(prefix) :])]
        return [word._replace(text=self._specifiers(word.text)) for word in words]

    def _expand(self, word: Word) -> list[Word]:
        def value(reference: Text) -> Text:
            if reference.value == "$$":
                return reference.meaning("$")
            self.referenced.add(reference.value[2:-1])
            return self.variable(reference.value[2:-1])

        if not self._expands:
            return [word]
        if re.match(r"\$(?![{$])", word.text.value):
            self.referenced.add(word.text.value[1:])
            return split_words(self.variable(word.text.value[1:]), c_escapes=False)
        return [word._replace(text=word.text.substitute(_REFERENCE, value))]

    def _specifiers(self, text: Text) -> Text:
        def value(specifier: Text) -> Text:
            stem = self.name[: -len(".service")]
            hostname = (self._disk.read("/proc/sys/kernel/hostname") or "").strip()
            known = {"%": "%", "n": self.name, "N": stem, "p": stem, "i": "", "H": hostname}
            known.update(l=hostname.partition(".")[0], t="/run", S="/var/lib", E="/etc", L="/var/log", h="/root")
            if specifier.value[1] not in known:
                raise IdentityError(f"{specifier.origins[0].path} uses {specifier.value}, which cannot be predicted.")
            return specifier.meaning(known[specifier.value[1]])

        return text.substitute(_SPECIFIER, value)


def _is_utf8(text: str) -> bool:
    return text.encode("utf-8", "ignore").decode() == text


def _service_settings(path: str, content: str) -> Iterator[tuple[str, Text]]:
    section = ""
    for line in _logical_lines(path, content):
        key, equals, _ = line.value.partition("=")
        if line.value.startswith("["):
            section = line.value
        elif equals and section == "[Service]":
            yield key.strip(), line[len(key) + 1 :].strip()


def _logical_lines(path: str, content: str) -> Iterator[Text]:
    text = Text.of_file(path, content)
    pending: list[Text] = []
    for match in _LINE.finditer(content, 1 if content.startswith("\ufeff") else 0):
        line = text[match.start(1) : match.end(1)]
        if line.value.lstrip().startswith(("#", ";")):
            continue  # Also in the middle of a continued line.
        if (len(line.value) - len(line.value.rstrip("\\"))) % 2:
            pending += [line[:-1], Text(" ", [Span(path, match.end(1) - 1, match.end())])]
        else:
            yield Text.join([*pending, line]).strip()
            pending = []
