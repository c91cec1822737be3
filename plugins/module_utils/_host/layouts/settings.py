"""What both layout families resolve to: the identity of one start, and where each part of it is written."""

from __future__ import annotations

import re
from typing import Callable, Iterable, NamedTuple

from ..._model.errors import IdentityError
from ..._model.host import Identity, ShadowedSetting
from ..disk import Span
from ..systemd.text import Word

_SCALAR = re.compile(r"""(?m)(?:^[ \t-]*|[{,]\s*(?="))["']?([\w-]+)["']?[ \t]*:[ \t]*["']?([^\s"'#{[][^\s"',}]*)""")


class BrokenConfig(IdentityError):
    """The service would not start with it. The message is a clause."""


class Written(NamedTuple):
    """One place where a setting is given a value."""

    setting: str  # A field name of Identity.
    value: str
    path: str
    value_span: Span | None = None  # The value alone, where it stands in one piece.
    spans: tuple[Span, ...] = ()  # What to delete to be rid of it.
    prefix: str = ""  # What precedes the value when the whole is written anew, such as "--node-ip=".
    yaml: bool = False  # Then `value_span` is a whole scalar, with its quotes and the prefix.
    part: bool = False  # One entry of a list that adds up.

    def shadowed(self, reason: str) -> ShadowedSetting:
        return ShadowedSetting(self.setting, self.value, self.path, reason)


class Credentials(NamedTuple):
    """Where the kubelet's certificates are."""

    kubeconfig: str | None = None
    client_certificate: str | None = None
    serving_certificate: str | None = None
    ca: str | None = None
    api_server: str | None = None


class Start(NamedTuple):
    identity: Identity
    winners: list[Written]
    losers: list[Written]  # They would count if the winners were gone.
    shadowed: list[ShadowedSetting]
    others: object  # Every other setting, to compare before and after an edit. It holds secrets.
    credentials: Credentials
    problem: str | None = None
    # The rest is for k3s and RKE2.
    inputs: tuple[str, ...] = ()
    name_suffix: str = ""
    config: str = ""
    data_directory: str = ""

    @property
    def sources(self) -> dict[str, str]:
        return {each.setting: each.path for each in self.winners if getattr(self.identity, each.setting)}


class Flag(NamedTuple):
    name: str
    written: Written  # With no setting yet.


def parse_flags(words: list[Word], takes_value: Callable[[str], bool]) -> tuple[list[Flag], list[str]]:
    """The flags that we know, as `--name=value` or `--name value`, and all the other words."""
    flags, others = [], []
    remaining = iter(words)
    for word in remaining:
        spelling, equals, _ = word.text.value.partition("=")
        name = spelling.lstrip("-")
        if spelling == "--":
            others += [each.text.value for each in (word, *remaining)]
        elif name == spelling or not takes_value(name):
            others.append(word.text.value)
        else:
            last = word if equals else next(remaining, None)
            if last is None:
                others.append(word.text.value)
                break
            value = word.text[len(spelling) + 1 :] if equals else last.text
            path = value.origins[-1].path if value.origins else word.written.path
            spans = (word.written,) if equals else (word.written, last.written)
            flags.append(Flag(name, Written("", value.value, path, value.span, spans, f"{spelling}=")))
    return flags, others


def last_wins(written: Iterable[Written]) -> tuple[list[Written], list[Written]]:
    """The winners and the losers."""
    written = list(written)
    winners = {each.setting: each for each in written}
    return list(winners.values()), [each for each in written if winners[each.setting] is not each]


def worth_reporting(shadowed: Iterable[ShadowedSetting], identity: Identity) -> list[ShadowedSetting]:
    """A value that loses to the same value misleads nobody."""
    return [each for each in dict.fromkeys(shadowed) if each.value and each.value != getattr(identity, each.setting)]


def find_scalars(path: str, text: str, key: str) -> list[Written]:
    """A key's one-line values in YAML or JSON. It spares plain kubelets the need for PyYAML, and its import time."""
    return [Written("", each[2], path, Span(path, *each.span(2))) for each in _SCALAR.finditer(text) if each[1] == key]
