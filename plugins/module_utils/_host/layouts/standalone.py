"""The identity that a kubelet takes from its command line and configuration file."""

from __future__ import annotations

import re
from typing import Iterator

from ..._model.host import Identity, ShadowedSetting
from ..disk import Disk, Span
from ..systemd.environment_file import Assignment, parse_environment_file
from ..systemd.text import Text, Word, split_words
from ..systemd.unit import Unit
from .settings import Credentials, Start, Written, find_scalars, last_wins, parse_flags, worth_reporting

FLAGS = {
    "hostname-override": "node_name",
    "node-ip": "node_ip",
    "cloud-provider": "cloud_provider",
    "provider-id": "provider_id",
}
_PATH_FLAGS = ("config", "config-dir", "kubeconfig", "bootstrap-kubeconfig", "cert-dir", "tls-cert-file")
# Where guides tell people to put flags, whether or not this unit reads it.
_USUAL_FILES = ("/etc/default/kubelet", "/etc/sysconfig/kubelet")
_KEYS_THAT_DO_NOT_EXIST = {"nodeIP": "node_ip", "hostnameOverride": "node_name", "cloudProvider": "cloud_provider"}


def resolve_unit(disk: Disk, unit: Unit, generated: tuple[str, ...] = ()) -> Start:
    start = resolve_arguments(disk, unit.argv[1:])
    unused = {name: each.value.value for name, each in unit.environment.items() if name not in unit.referenced}
    shadowed = [each for each in (*start.shadowed, *_never_read(disk, unit)) if each.source not in generated]
    return start._replace(
        shadowed=worth_reporting(shadowed, start.identity),
        others=(unit.program, start.others, unused),
        problem=unit.problem or start.problem,
    )


def resolve_process(disk: Disk, source: str, argv: list[str], started_at: float) -> Start:
    """The start that a running kubelet had. A providerID from a file that has changed since is unknown."""
    start = resolve_arguments(disk, [Word(Text.of_file(source, each), Span(source, 0, 0)) for each in argv[1:]])
    known = [each for each in start.winners if each.path == source or not disk.changed_since(each.path, started_at)]
    return start._replace(identity=_identity(known))


def resolve_arguments(disk: Disk, words: list[Word]) -> Start:
    on_command_line, others = identity_flags(words)
    flags, _ = parse_flags(words, lambda name: _normal(name) in _PATH_FLAGS)
    paths = {_normal(flag.name): flag.written.value for flag in flags}
    config = {path: disk.read(path) or "" for path in _config_files(disk, paths)}

    def configured(key: str) -> list[Written]:
        return [each for path, text in config.items() for each in find_scalars(path, text, key)]

    in_files = [each._replace(setting="provider_id") for each in configured("providerID")]
    winners, losers = last_wins(in_files + on_command_line)
    sources = {each.setting: each.path for each in winners}
    shadowed = [each.shadowed(f"a later value in {sources[each.setting]} wins") for each in losers]
    for key, setting in _KEYS_THAT_DO_NOT_EXIST.items():
        reason = f"KubeletConfiguration has no field {key}"
        shadowed += [each._replace(setting=setting).shadowed(reason) for each in configured(key)]

    directory = paths.get("cert-dir") or "/var/lib/kubelet/pki"
    requested = [each.value for each in configured("serverTLSBootstrap")][-1:] == ["true"] or any(
        word in ("--rotate-server-certificates", "--rotate-server-certificates=true") for word in others
    )
    given = paths.get("tls-cert-file") or next((each.value for each in reversed(configured("tlsCertFile"))), None)
    serving = given or f"{directory}/{'kubelet-server-current.pem' if requested else 'kubelet.crt'}"
    credentials = Credentials(paths.get("kubeconfig"), f"{directory}/kubelet-client-current.pem", serving)
    problem = _stray_word(words) or _missing_file(disk, paths)
    return Start(_identity(winners), winners, losers, shadowed, others, credentials, problem)


def identity_flags(words: list[Word]) -> tuple[list[Written], list[str]]:
    flags, others = parse_flags(words, lambda name: _normal(name) in FLAGS)
    return [flag.written._replace(setting=FLAGS[_normal(flag.name)]) for flag in flags], others


def _normal(name: str) -> str:
    return name.replace("_", "-")  # The kubelet accepts either.


def _identity(winners: list[Written]) -> Identity:
    return Identity(**{each.setting: each.value or None for each in winners})


def _config_files(disk: Disk, paths: dict[str, str]) -> list[str]:
    directory = paths.get("config-dir", "").rstrip("/")
    drop_ins = [f"{directory}/{name}" for name in disk.names(directory) if name.endswith(".conf")] if directory else []
    return ([paths["config"]] if paths.get("config") else []) + drop_ins


def _stray_word(words: list[Word]) -> str | None:
    """The kubelet exits on a word that is neither a flag nor its value, such as a comment after the flags."""
    value_may_follow = False
    for word in words:
        text = word.text.value
        if not value_may_follow and not text.startswith("-"):
            return f"{word.written.path} gives the kubelet the word {text[:20]!r}, which is not a flag"
        value_may_follow = text.startswith("-") and "=" not in text
    if value_may_follow and _normal(words[-1].text.value.lstrip("-")) in FLAGS:
        return f"{words[-1].text.value} in {words[-1].written.path} has no value"
    return None


def _missing_file(disk: Disk, paths: dict[str, str]) -> str | None:
    """A kubelet can make its kubeconfig from the bootstrap one."""
    for flags in (("config",), ("kubeconfig", "bootstrap-kubeconfig")):
        files = [paths[flag] for flag in flags if paths.get(flag, "").startswith("/")]
        if files and not any(disk.exists(path) for path in files):
            return f"the kubelet needs {files[0]}, which is missing"
    return None


def _never_read(disk: Disk, unit: Unit) -> Iterator[ShadowedSetting]:
    unread = [
        (assignment, f"{unit.name} does not read this file")
        for path in _USUAL_FILES
        if path not in unit.environment_files and not disk.system.path(path).is_symlink()
        for assignment in parse_environment_file(path, disk.read(path) or "")
    ]
    for assignment, reason in unread + [(each, _why_unused(unit, each)) for each in unit.assignments]:
        if reason:
            written, _ = identity_flags(split_words(assignment.value, c_escapes=False))
            yield from (each.shadowed(reason) for each in written)


def _why_unused(unit: Unit, assignment: Assignment) -> str:
    if not assignment.valid:
        name = re.sub(r"\s+", " ", assignment.name)[:40]
        return f"systemd drops the assignment, since {name!r} is not a variable's name"
    winner = unit.environment.get(assignment.name)
    if winner is None or assignment.name not in unit.referenced:
        return f"the command line of {unit.name} does not use {assignment.name}"
    return "" if winner is assignment else f"{winner.written.path} sets {assignment.name} too, and wins"
