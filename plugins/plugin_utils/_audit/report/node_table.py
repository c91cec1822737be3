"""One row per node, with as many columns as fit. In a large fleet only the worst rows."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import zip_longest

from ..findings import Finding, NodeRow, Severity
from .model import Report, tally
from .screen import Screen, Style
from .words import counted, plain

SEVERITY_STYLES = {Severity.ERROR: Style.RED, Severity.WARNING: Style.YELLOW, Severity.INFO: Style.CYAN}
_MOST_ROWS = 25
_WORST_ROWS = 15  # Of more than that.
_LEAST_NEEDED_FIRST = ("LAYOUT", "HOST", "EXTERNAL-IP", "INTERFACE")
_SHORTEST_CELL = 8

_State = tuple[NodeRow, list[Finding], bool]


def draw_nodes(screen: Screen, report: Report) -> None:
    shown, folded = report.states(), list[_State]()
    if len(shown) > _MOST_ROWS:
        ranked = sorted(shown, key=_rank)
        count = min(_WORST_ROWS, sum(_rank(state) < _INFO for state in ranked))
        shown, folded = ranked[:count], ranked[count:]
    if shown:
        _draw_table(screen, shown)
    if folded:
        screen.line(_folded(folded, "more " if shown else ""), Style.FAINT)


_ERROR, _WARNING, _INFO, _PARTLY_CHECKED, _HEALTHY = range(5)
_RANKS = {Severity.ERROR: _ERROR, Severity.WARNING: _WARNING, Severity.INFO: _INFO}
_RANK_WORDS = ("with errors", "with warnings", "with info only", "partly checked", "with no finding")
_RANK_STYLES = (*SEVERITY_STYLES.values(), Style.YELLOW, Style.GREEN)


def _rank(state: _State) -> int:
    _, findings, has_gap = state
    return min((_RANKS[finding.severity] for finding in findings), default=_PARTLY_CHECKED if has_gap else _HEALTHY)


def _folded(states: list[_State], more: str) -> str:
    ranks = [_rank(state) for state in states]
    if ranks[0] == ranks[-1]:
        return f"{counted(len(states), f'{more}node')} {_RANK_WORDS[ranks[0]]}"
    parts = (f"{ranks.count(rank)} {words}" for rank, words in enumerate(_RANK_WORDS) if rank in ranks)
    return f"{counted(len(states), f'{more}node')}: {', '.join(parts)}"


def _cells(state: _State) -> dict[str, list[str]]:
    """A cell has a line for each address."""
    row, findings, has_gap = state
    cells: dict[str, Sequence[str | None]] = {
        "NODE": [row.node or f"({row.host})"],
        "HOST": [row.host],
        "LAYOUT": [row.layout],
        "INTERFACE": [row.interface],
        "INTERNAL-IP": row.internal_ips,
        "EXTERNAL-IP": row.external_ips,
        "FINDINGS": [tally(findings) or ("partly checked" if has_gap else "none")],
    }
    return {column: [plain(line) for line in lines if line] or ["-"] for column, lines in cells.items()}


def _draw_table(screen: Screen, states: list[_State]) -> None:
    rows = [_cells(state) for state in states]
    widths = {column: max(len(column), *(len(line) for row in rows for line in row[column])) for column in rows[0]}
    if all(row.host is None or row.node in (None, row.host) for row, _, _ in states):
        del widths["HOST"]
    for column in _LEAST_NEEDED_FIRST:
        if all(row[column] == ["-"] for row in rows):
            widths.pop(column, None)
    for column in _LEAST_NEEDED_FIRST:
        if screen.excess(list(widths.values())) > 0:
            widths.pop(column, None)
    while screen.excess(list(widths.values())) > 0:
        widest = max(widths, key=widths.__getitem__)
        widths[widest] = max(_SHORTEST_CELL, min(widths[widest] - 1, screen.width))

    sizes = list(widths.values())
    screen.row(list(widths), sizes, [Style.BOLD] * len(sizes))
    for row, state in zip(rows, states, strict=True):
        styles = [Style.NONE] * (len(sizes) - 1) + [_RANK_STYLES[_rank(state)]]
        for cells in zip_longest(*(row[column] for column in widths), fillvalue=""):
            screen.row(cells, sizes, styles)
