"""Lines for a terminal: wrapped to its width, and with no escape sequence but our own."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from enum import StrEnum

from .words import plain

_NARROWEST = 40
_COLUMN_GAP = "  "


class Style(StrEnum):
    NONE = ""
    BOLD = "1"
    FAINT = "2"
    RED = "1;31"
    GREEN = "32"
    YELLOW = "33"
    CYAN = "36"


class Screen:
    def __init__(self, width: int, colour: bool) -> None:
        self.width = max(width, _NARROWEST)
        self._colour = colour
        self._lines: list[str] = []

    def __str__(self) -> str:
        return "\n".join(self._lines)

    def gap(self) -> None:
        if self._lines and self._lines[-1]:
            self._lines.append("")

    def line(self, text: str, style: Style = Style.NONE, *, label: str = "", label_style: Style = Style.FAINT) -> None:
        """The text wraps beside its label, which is ours and may be only an indent."""
        room = self.width - len(label)
        for index, part in enumerate(textwrap.wrap(plain(text), room, break_on_hyphens=False) or [""]):
            lead = " " * len(label) if index else self._paint(label, label_style)
            self._lines.append((lead + self._paint(part, style)).rstrip())

    def row(self, cells: Sequence[str], widths: Sequence[int], styles: Sequence[Style]) -> None:
        fitted = (_shortened(cell, width).ljust(width) for cell, width in zip(cells, widths, strict=True))
        self._lines.append(_COLUMN_GAP.join(map(self._paint, fitted, styles)).rstrip())

    def excess(self, widths: Sequence[int]) -> int:
        """By how much a table with these columns is too wide."""
        return sum(widths) + len(_COLUMN_GAP) * (len(widths) - 1) - self.width

    def _paint(self, text: str, style: Style) -> str:
        words = text.rstrip()
        return f"\x1b[{style}m{words}\x1b[0m{text[len(words) :]}" if self._colour and style and words else text


def _shortened(text: str, width: int) -> str:
    """Names differ at one end or the other, so the middle goes."""
    if len(text) <= width:
        return text
    tail = (width - 2) // 2
    return f"{text[: width - 2 - tail]}..{text[len(text) - tail :]}"
