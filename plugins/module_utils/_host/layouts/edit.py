"""Give one setting a value. Each way to write it is tried on a copy, and the first that provably works is taken."""

from __future__ import annotations

import json
import os
import re
from dataclasses import replace
from typing import Iterator

from ..._model.errors import IdentityError
from ..disk import Disk, Span
from ..systemd.environment_file import Assignment
from ..systemd.unit import Unit
from .detect import Layout
from .installers import DROP_INS, UNIT, rancher_drop_in
from .rancher import LISTS, options_of
from .settings import BrokenConfig, Start, Written
from .standalone import FLAGS

_FLAG_OF = {setting: flag for flag, setting in FLAGS.items()}
# A package upgrade or a reboot replaces what is here.
_NOT_OURS = ("/usr/lib/", "/usr/local/lib/", "/lib/", "/run/")
_NOTICE = "# Written by nodeanchor.identity.\n"


def with_setting(layout: Layout, disk: Disk, setting: str, value: str) -> Disk:
    """The disk with `value` winning and every other setting as before. An empty value removes the setting.

    The value holds no blank, quote, backslash, `$` or `%`, so no file needs it escaped.
    """
    before = layout.resolve(disk)
    wanted = replace(before.identity, **{setting: value or None})
    for draft in _drafts(layout, disk, setting, _without_node_id(before, setting, value)):
        try:
            after = layout.resolve(draft)
        except BrokenConfig:
            continue
        if (after.identity, after.others) == (wanted, before.others) and _lasts(layout, draft, after, setting):
            if after.problem in (None, before.problem):
                return draft
            raise IdentityError(f"With that {setting}, the next start would fail: {after.problem}.")
    source = before.sources.get(setting)
    raise IdentityError(
        f"Found no way to {'set' if value else 'remove'} {setting} that lasts and leaves every other setting as it is"
        + (f". It is now set in {source}; change it there." if source else ". Set it by hand.")
    )


def _lasts(layout: Layout, disk: Disk, start: Start, setting: str) -> bool:
    """A value that is worked out anew at each start, by a script or from the hostname, is not pinned."""
    if getattr(start.identity, setting) and setting not in start.sources:
        return False
    spans = [each.value_span for each in start.winners if each.setting == setting and each.value_span]
    return not any(span.path in layout.generated or "%" in _text(disk, span) for span in spans)


def _without_node_id(start: Start, setting: str, value: str) -> str:
    if setting != "node_name" or not start.name_suffix or not value:
        return value
    if not value.endswith(start.name_suffix):
        raise IdentityError(f"with-node-id is set, so the node's name has to end in {start.name_suffix}.")
    return value[: -len(start.name_suffix)]


def _drafts(layout: Layout, disk: Disk, setting: str, value: str) -> Iterator[Disk]:
    """The least change first."""
    yield disk
    if not value:
        yield _removed(layout, disk, setting)
    in_place = _replaced(layout, disk, setting, value, whole=False)
    yield in_place
    add = _added_to_config if layout.rancher else _added_to_unit
    yield from add(layout, in_place, setting, value)
    yield _replaced(layout, disk, setting, value, whole=True)
    yield from add(layout, disk, setting, value)
    if layout.rancher and setting in LISTS:
        # A drop-in replaces Rancher's entries, but adds up with the unit's.
        yield from add(layout, _removed(layout, disk, setting), setting, value)


def _editable(layout: Layout, *spans: Span) -> bool:
    kept = (*layout.generated, rancher_drop_in(layout.name))
    return bool(spans) and not any(span.path in kept or span.path.startswith(_NOT_OURS) for span in spans)


def _text(disk: Disk, span: Span) -> str:
    return (disk.read(span.path) or "")[span.start : span.end]


def _removed(layout: Layout, disk: Disk, setting: str, spare_a_part: bool = False) -> Disk:
    """Delete one occurrence at a time, since each deletion moves the others."""
    while True:
        try:
            start = layout.resolve(disk)
        except BrokenConfig:
            return disk
        written = [each for each in start.winners if each.part] if spare_a_part else start.winners + start.losers
        written = [each for each in written if each.setting == setting][: -1 if spare_a_part else None]
        target = next((each for each in written if _editable(layout, *_deleted_spans(each))), None)
        if target is None:
            return disk
        for span in sorted(_deleted_spans(target), reverse=True):
            disk = disk.spliced({_with_separator(disk.read(span.path) or "", span, target.yaml): ""})


def _deleted_spans(written: Written) -> tuple[Span, ...]:
    """A variable is emptied."""
    return written.spans or ((written.value_span,) if written.value_span else ())


def _with_separator(text: str, span: Span, yaml: bool) -> Span:
    """Take the comma, blanks or line that would be left over along with it."""
    separators = [(r"", r"\s*,[ \t]*"), (r",\s*", r""), (r"(?m:^)[ \t]*(?:-[ \t]+)?", r"[ \t]*(?:#.*)?(?:\r?\n|\Z)")]
    if not yaml:
        separators = [(r"(?m:^)[ \t]*", r"[ \t]*\\\r?\n"), (r"[ \t]+", r""), (r"", r"[ \t]+")]
    for left, right in separators:
        before, after = re.search(rf"{left}\Z", text[: span.start]), re.match(right, text[span.end :])
        if before and after:
            return Span(span.path, before.start(), span.end + after.end())
    return span


def _replaced(layout: Layout, disk: Disk, setting: str, value: str, whole: bool) -> Disk:
    """Change the winner where it stands: the value alone, or the whole flag."""
    if setting in LISTS and layout.rancher:
        if not value:
            return disk  # An empty entry is no address.
        disk = _removed(layout, disk, setting, spare_a_part=True)
    try:
        winners = [each for each in layout.resolve(disk).winners if each.setting == setting]
    except BrokenConfig:
        return disk
    changes: dict[Span, str] = {}
    for each in winners:
        span = each.value_span
        if span and each.yaml and _editable(layout, span):
            changes[span] = _yaml_scalar(each.prefix + value, _text(disk, span))
        elif span and not whole:
            changes.update({span: value} if _editable(layout, span) else {})
        elif not each.yaml and _editable(layout, *each.spans):
            changes.update(dict.fromkeys(each.spans, ""))
            changes[each.spans[0]] = each.prefix + value
    return disk.spliced(changes)


def _yaml_scalar(value: str, old: str) -> str:
    """Unquoted only in place of an unquoted one, and where YAML can take it for nothing but a string."""
    if re.fullmatch(r"[\w.=/-]+", old) and re.fullmatch(r"\d+(\.\d+){3}|[a-z][\w.=/-]*[\d.=-][\w.=/-]*", value):
        return value
    quoted = f"'{value}'" if old.startswith("'") else json.dumps(value)
    return quoted if old else f" {quoted}"


def _added_to_config(layout: Layout, disk: Disk, setting: str, value: str) -> Iterator[Disk]:
    """A drop-in of our own outlives whatever writes config.yaml, and never stands beside the token."""
    option = {name: option for option, name in options_of(layout.name, agent=False).items()}.get(setting)
    for name in ("90-nodeanchor.yaml", "zz-nodeanchor.yaml"):
        path = f"{layout.resolve(layout.disk).config}.d/{name}"
        if option:
            written = "[]" if setting in LISTS and not value else json.dumps(value)
            yield disk.with_lines(path, f"{option}: {written}", header=_NOTICE)
            continue
        item = f"  - {json.dumps(f'{_FLAG_OF[setting]}={value}')}"
        key = re.search(r"(?m)^kubelet-arg\+:\n", disk.read(path) or "")
        if key:
            yield disk.spliced({Span(path, key.end(), key.end()): f"{item}\n"})
        yield disk.with_lines(path, "kubelet-arg+:", item, header=_NOTICE)


def _added_to_unit(layout: Layout, disk: Disk, setting: str, value: str) -> Iterator[Disk]:
    unit = Unit(disk, UNIT)
    flag = f"--{_FLAG_OF[setting]}={value}"
    sources = [each.path for each in layout.resolve(disk).winners if each.setting == setting]
    for name, assignment in unit.environment.items():
        if assignment.written.path in layout.generated and assignment.written.path in sources:
            yield _with_drop_in(disk, "zz-nodeanchor.conf", f"{name}={value}")
    if not layout.installed:
        # The package owns /etc/default/kubelet: dpkg would stop and ask about one that is there before it.
        yield from _appended(layout, disk, unit.environment["KUBELET_CONFIG_ARGS"], flag)
        arguments = unit.variable("KUBELET_CONFIG_ARGS").value
        yield _with_drop_in(disk, "20-nodeanchor.conf", f"KUBELET_CONFIG_ARGS={arguments} {flag}")
    if layout.variable:
        if layout.variable in unit.environment:
            yield from _appended(layout, disk, unit.environment[layout.variable], flag)
        arguments = f"{unit.variable(layout.variable).value} {flag}".lstrip()
        for path in reversed(unit.environment_files):
            if os.path.basename(path) in ("kubelet", "kubelet.env"):
                yield disk.with_lines(path, f'{layout.variable}="{arguments}"')
        yield _with_drop_in(disk, "zz-nodeanchor.conf", f"{layout.variable}={arguments}")
    last = unit.command[-1].written
    if _editable(layout, last):
        yield disk.spliced({last._replace(start=last.end): f" {flag}"})


def _appended(layout: Layout, disk: Disk, assignment: Assignment, flag: str) -> Iterator[Disk]:
    if not _editable(layout, assignment.written):
        return
    value, written = assignment.value.strip(), _text(disk, assignment.written)
    if value.origins:
        last = value.origins[-1]
        yield disk.spliced({last._replace(start=last.end): f" {flag}"})
    arguments = f"{value.value} {flag}".lstrip()
    if assignment.in_unit:
        yield disk.spliced({assignment.written: f'"{assignment.name}={arguments}"'})
    else:
        quote = "'" if written.startswith("'") else '"'
        yield disk.spliced({assignment.written: f"{quote}{arguments}{quote}"})


def _with_drop_in(disk: Disk, name: str, assignment: str) -> Disk:
    return disk.with_lines(f"{DROP_INS}/{name}", f'Environment="{assignment}"', header=f"{_NOTICE}[Service]\n")
