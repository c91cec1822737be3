"""The report and the plan for a terminal. What repeats is folded; the report files hold everything."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import zip_longest
from typing import TypeVar

from ..findings import Action, Finding, Outcome
from .model import Report, Status
from .node_table import SEVERITY_STYLES, draw_nodes
from .screen import Screen, Style
from .words import counted, details_of, listed, need_of, outcome_of, plain, subject_of

__all__ = ["plain", "render", "render_plan"]

_T = TypeVar("_T")

# Up to this many are all shown. Of more, a few stand for the rest.
_FEW = 5
_EXAMPLES = 2
_MOST_ACTION_BLOCKS = 25
_STATUS_STYLES = {
    Status.CLEAN: Style.GREEN,
    Status.FINDINGS: Style.RED,
    Status.INCOMPLETE: Style.YELLOW,
    Status.HALTED: Style.RED,
}
_OUTCOME_STYLES = {
    Outcome.PLANNED: Style.CYAN,
    Outcome.DONE: Style.GREEN,
    Outcome.HELD_BACK: Style.YELLOW,
    Outcome.ROLLED_BACK: Style.RED,
    Outcome.FAILED: Style.RED,
}
_WHERE_ALL_ARE = "nodeanchor_report writes them all"


def render(report: Report, width: int, colour: bool) -> str:
    screen = Screen(width, colour)
    draw_nodes(screen, report)
    for findings in _grouped(report.findings, lambda finding: (finding.severity, finding.code, finding.repair)):
        _draw_findings(screen, findings)
    _draw_unchecked(screen, report)
    if report.actions:
        screen.gap()
        screen.line("ACTIONS", Style.BOLD)
        _draw_actions(screen, report.actions, _MOST_ACTION_BLOCKS)
    screen.gap()
    screen.line(f"{report.summary}.", label=f"{report.status.upper()}  ", label_style=_STATUS_STYLES[report.status])
    return str(screen)


def render_plan(actions: Sequence[Action], width: int, colour: bool) -> str:
    """Every change is shown, however many: it is what the operator agrees to."""
    screen = Screen(width, colour)
    changing = [action for action in actions if action.outcome != Outcome.HELD_BACK]
    subjects = {subject_of(action) for action in changing}
    places = [counted(len(subjects - {"cluster"}), "node")] if subjects - {"cluster"} else []
    places += ["the cluster"] if "cluster" in subjects else []
    summary = f"{counted(len(changing), 'step')} on {' and '.join(places)}" if changing else "nothing to change"
    held_back = len(actions) - len(changing)
    screen.line(summary + (f", {held_back} held back." if held_back else "."), label="PLAN  ", label_style=Style.BOLD)
    _draw_actions(screen, actions, len(actions))
    return str(screen)


def _grouped(items: Iterable[_T], key: Callable[[_T], Hashable]) -> list[list[_T]]:
    groups: dict[Hashable, list[_T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return list(groups.values())


def _names(items: Sequence[Finding | Action], most: int = 6) -> str:
    if len(items) == 1:
        return subject_of(items[0])
    return listed(dict.fromkeys(item.node or subject_of(item) for item in items), most)


def _draw_findings(screen: Screen, findings: list[Finding]) -> None:
    """Findings of one code. Those that say the very same are one block."""
    blocks = _grouped(findings, lambda finding: (finding.message, *details_of(finding)))
    count = len(blocks) if len(blocks) <= _FEW else _EXAMPLES
    severity, code = findings[0].severity, findings[0].code
    label, style = f"{severity.upper()}  ", SEVERITY_STYLES[severity]
    for block in blocks[:count]:
        screen.gap()
        screen.line(f"{code} on {_names(block)}", Style.BOLD, label=label, label_style=style)
        screen.line(block[0].message, label="  ")
        for name, value in details_of(block[0]):
            screen.line(value, label=f"  {name:<10}")
    if rest := [finding for block in blocks[count:] for finding in block]:
        screen.gap()
        screen.line(f"{code} on {_names(rest)}", Style.BOLD, label=label, label_style=style)
        screen.line(f"{len(rest)} more like those above; {_WHERE_ALL_ARE}.", label="  ")


def _draw_unchecked(screen: Screen, report: Report) -> None:
    if not report.unchecked:
        return
    screen.gap()
    screen.line("NOT CHECKED", Style.YELLOW)
    groups = _grouped(report.unchecked, lambda gap: gap.reason)
    for group in groups[: 3 * _FEW]:
        screen.line(f"{listed(gap.subject for gap in group)}: {group[0].reason}", label="  - ")
    if rest := sum(map(len, groups[3 * _FEW :])):
        screen.line(f"{rest} more; {_WHERE_ALL_ARE}.", label="  - ")


def _draw_actions(screen: Screen, actions: Sequence[Action], most: int) -> None:
    """A block per node. Nodes with the very same steps share one."""
    blocks = _grouped(
        _grouped(actions, subject_of),
        lambda steps: tuple((step.outcome, step.description, step.needs, step.detail) for step in steps),
    )
    if len(blocks) > most:
        blocks.sort(key=lambda block: not any(_OUTCOME_STYLES[step.outcome] is Style.RED for step in block[0]))
    indent = max((len(outcome_of(action)) for action in actions), default=0) + 4
    for block in blocks[:most]:
        screen.gap()
        screen.line(_names([steps[0] for steps in block], most), Style.BOLD)
        for step, following in zip_longest(block[0], block[0][1:]):
            need = need_of(step)
            label, style = f"  {outcome_of(step)}".ljust(indent), _OUTCOME_STYLES[step.outcome]
            screen.line(f"{step.description} ({need})" if need else step.description, label=label, label_style=style)
            if step.detail and not (following and following.detail == step.detail):
                screen.line(step.detail, label=" " * indent)
    if rest := sum(map(len, blocks[most:])):
        screen.gap()
        screen.line(f"{counted(rest, 'more node')}; {_WHERE_ALL_ARE}.")
