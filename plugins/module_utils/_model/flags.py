"""A container's flags, which may stand in its `command`, its `args` or both."""

from __future__ import annotations

import json
import re
import shlex
from typing import Iterator, Mapping, NamedTuple, Sequence

from .errors import IdentityError

# These never take the next word as their value.
_SWITCHES = frozenset(
    (
        "allocate-node-cidrs",
        "allow-untagged-cloud",
        "configure-cloud-routes",
        "leader-elect",
        "use-service-account-credentials",
    )
)
_SHELLS = frozenset(("sh", "bash", "ash", "dash"))


class _Flag(NamedTuple):
    name: str
    value: str
    start: int
    end: int


def flag_name(spelling: str) -> str:
    """Kubernetes components read `_` as `-`."""
    return spelling.lstrip("-").replace("_", "-")


def spelled(settings: Mapping[str, object]) -> dict[str, str | None]:
    """Flags or variables from YAML, with their values as Kubernetes spells them. Null stays None."""
    for name, value in settings.items():
        if not re.fullmatch(r"-{0,2}\w[\w.-]*", str(name)) or isinstance(value, (list, dict)):
            raise ValueError("expected plain names, each with one value or null")
    return {
        str(name): value if value is None or isinstance(value, str) else json.dumps(value)
        for name, value in settings.items()
    }


def _scan(words: Sequence[str]) -> Iterator[_Flag]:
    position = 0
    while position < len(words):
        word, start = words[position], position
        position += 1
        if not word.startswith("-") or word == "--":
            continue
        spelling, equals, value = word.partition("=")
        name = flag_name(spelling)
        if not equals and name not in _SWITCHES and position < len(words) and not words[position].startswith("-"):
            value = words[position]
            position += 1
        yield _Flag(name, value, start, position)


def _script(words: Sequence[str]) -> str | None:
    """The script of a container that starts as `sh -c SCRIPT`."""
    if len(words) > 2 and words[0].rpartition("/")[2] in _SHELLS and words[1].startswith("-") and "c" in words[1]:
        return words[2]
    return None


def effective_flags(command: Sequence[str], args: Sequence[str]) -> dict[str, str]:
    """Flags by name, without dashes. The last of a name wins, and a bare flag's value is the empty string."""
    words = [*command, *args]
    script = _script(words)
    if script is not None:
        try:
            words = shlex.split(script.replace("\\\n", " "), comments=True)
        except ValueError:
            words = script.split()
    return {flag.name: flag.value for flag in _scan(words)}


def merge_flags(
    command: Sequence[str], args: Sequence[str], wanted: Mapping[str, str | None]
) -> tuple[list[str], list[str]]:
    """`command` and `args` with each wanted flag exactly once, where it stood last. None removes a flag."""
    words = [*command, *args]
    if wanted and _script(words) is not None:
        raise IdentityError("The CCM starts from a shell script. Change its flags in that script.")
    slots = [[word] for word in words]
    last = {}
    for flag in _scan(words):
        if flag.name in wanted:
            slots[flag.start : flag.end] = [[] for _ in range(flag.start, flag.end)]
            last[flag.name] = flag
    added = []
    for name, value in wanted.items():
        if value is None:
            continue
        word = f"--{name}={value}" if value else f"--{name}"
        if name not in last:
            added.append(word)
        elif last[name].value == value:
            for position in range(last[name].start, last[name].end):
                slots[position] = [words[position]]
        else:
            slots[last[name].start] = [word]
    new_command = [word for slot in slots[: len(command)] for word in slot]
    new_args = [word for slot in slots[len(command) :] for word in slot]
    (new_command if len(command) > 1 and not args else new_args).extend(added)
    return new_command, new_args
