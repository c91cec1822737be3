"""The udev rules and .link files that name a link by its MAC."""

from __future__ import annotations

import re
from typing import Iterator

from .._model.errors import IdentityError
from .._model.host import UdevRule
from .system import System
from .transaction import Transaction

_MAC = r"(?:[0-9A-Fa-f]{2}:){5}[0-9A-Fa-f]{2}"
_RULE = re.compile(r"^[ \t]*[^#\s](?:.*\\\r?\n)*.*", re.MULTILINE)
_RULE_MAC = re.compile(rf'ATTRS?\{{address\}}\s*==\s*"({_MAC})"')
_RULE_NAME = re.compile(r'\bNAME\s*:?=\s*"([^"]+)"')
_LINK_MATCH = re.compile(r"^[ \t]*\[Match\].*?(?=^[ \t]*\[|\Z)", re.MULTILINE | re.DOTALL)
_LINK_MAC = re.compile(rf"^[ \t]*(?:Permanent)?MACAddress[ \t]*=[ \t]*({_MAC})\s*$", re.MULTILINE)
_LINK_NAME = re.compile(r"^[ \t]*Name[ \t]*=[ \t]*(\S+)", re.MULTILINE)


def naming_rules(system: System, unchecked: list[str]) -> tuple[UdevRule, ...]:
    rules = []
    for path in system.glob("/etc/udev/rules.d/*.rules") + system.glob("/etc/systemd/network/*.link"):
        try:
            text = system.read(path) or ""
        except PermissionError:
            unchecked.append(f"link names: {path} needs root")
            continue
        rules += [UdevRule(path, mac[1].lower(), name) for mac, name in _namings(path, text)]
    return tuple(rules)


def correct_rule(change: Transaction, path: str, old_mac: str, mac: str) -> None:
    """Make the rule for `old_mac` match `mac`. The link takes its name at the next boot."""
    text = change.system.read(path) or ""
    matches = [match for match, _ in _namings(path, text)]
    stale = [match for match in matches if match[1].lower() == old_mac]
    corrected = any(match[1].lower() == mac for match in matches)
    if stale and corrected:
        raise IdentityError(f"{path} already names the link {mac}. Remove one of its two rules.")
    if not stale and not corrected:
        raise IdentityError(f"{path} has no rule that names the link {old_mac}.")
    for match in stale:
        text = text[: match.start(1)] + mac + text[match.end(1) :]
    change.write(path, text)


def _namings(path: str, text: str) -> Iterator[tuple[re.Match[str], str]]:
    """Each MAC that a rule matches, with its place in the text, and the name that it gives."""
    if path.endswith(".link"):
        sections = [(section, _LINK_MAC, _LINK_NAME.search(text)) for section in _LINK_MATCH.finditer(text)]
    else:
        sections = [(rule, _RULE_MAC, _RULE_NAME.search(rule[0])) for rule in _RULE.finditer(text)]
    for section, pattern, name in sections:
        mac = pattern.search(text, section.start(), section.end())
        if mac and name:
            yield mac, name[1]
