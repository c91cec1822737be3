"""Text that remembers, through unquoting and expansion, where in which file each character was written."""

from __future__ import annotations

import re
from typing import Callable, Iterable, NamedTuple

from ..._model.errors import IdentityError
from ..disk import Span

LARGEST_FILE = 256 * 1024
WHITESPACE = " \t\n\r"
_WORD = re.compile(r"""(?:[^ \t\n\r"'\\]|\\.?|"(?:[^"\\]|\\.?)*"?|'(?:[^'\\]|\\.?)*'?)+""", re.DOTALL)
_QUOTE_OR_ESCAPE = re.compile(r"""["']|\\.?""", re.DOTALL)
_QUOTE_OR_C_ESCAPE = re.compile(r"""["']|\\(?:x[0-9a-fA-F]{2}|[0-3][0-7]{2}|u[0-9a-fA-F]{4}|.?)""", re.DOTALL)
_C_ESCAPES = dict(zip("abfnrtvs\\\"'", "\a\b\f\n\r\t\v \\\"'"))


class Text:
    def __init__(self, value: str, origins: list[Span]) -> None:
        self.value = value
        self.origins = origins

    @classmethod
    def of_file(cls, path: str, content: str) -> Text:
        if len(content) > LARGEST_FILE:
            raise IdentityError(f"{path} is larger than {LARGEST_FILE // 1024} KiB, the limit for a service's file.")
        return cls(content, [Span(path, index, index + 1) for index in range(len(content))])

    @classmethod
    def join(cls, parts: Iterable[Text]) -> Text:
        parts = list(parts)
        return cls("".join(part.value for part in parts), [origin for part in parts for origin in part.origins])

    def __getitem__(self, part: slice) -> Text:
        return Text(self.value[part], self.origins[part])

    @property
    def span(self) -> Span | None:
        """Where it is written; None if it is empty or pieced together from several places."""
        pairs = zip(self.origins, self.origins[1:])
        if not self.origins or any(left.path != right.path or left.start > right.start for left, right in pairs):
            return None
        return Span(self.origins[0].path, self.origins[0].start, self.origins[-1].end)

    def meaning(self, value: str) -> Text:
        """The value that this escape or specifier stands for."""
        first, last = self.origins[0], self.origins[-1]
        return Text(value, [Span(first.path, first.start, last.end)] * len(value))

    def strip(self) -> Text:
        return self[len(self.value) - len(self.value.lstrip(WHITESPACE)) : len(self.value.rstrip(WHITESPACE))]

    def substitute(self, pattern: re.Pattern[str], replace: Callable[[Text], Text]) -> Text:
        parts, position = [], 0
        for match in pattern.finditer(self.value):
            parts += [self[position : match.start()], replace(self[match.start() : match.end()])]
            position = match.end()
        return Text.join([*parts, self[position:]])


EMPTY = Text("", [])


class Word(NamedTuple):
    text: Text
    written: Span  # With its quotes, and before any variable in it was expanded.
    balanced: bool = True
    known_escapes: bool = True


def split_words(text: Text, c_escapes: bool) -> list[Word]:
    """Split as systemd does. Unit files know C escapes; in a variable's value a backslash only quotes."""
    return [_unquote(text[match.start() : match.end()], c_escapes) for match in _WORD.finditer(text.value)]


def _unquote(raw: Text, c_escapes: bool) -> Word:
    quote, known = "", True

    def replace(token: Text) -> Text:
        nonlocal quote, known
        if token.value[0] == "\\":
            meaning = _c_escape(token.value[1:]) if c_escapes else token.value[1:]
            known = known and meaning is not None
            return token if meaning is None else token.meaning(meaning)
        if quote not in ("", token.value):
            return token
        quote = "" if quote else token.value
        return EMPTY

    text = raw.substitute(_QUOTE_OR_C_ESCAPE if c_escapes else _QUOTE_OR_ESCAPE, replace)
    return Word(text, raw.meaning(" ").origins[0], not quote, known)


def _c_escape(code: str) -> str | None:
    if len(code) <= 1:
        return _C_ESCAPES.get(code)
    return chr(int(code[1:], 16) if code[0] in "xu" else int(code, 8))
