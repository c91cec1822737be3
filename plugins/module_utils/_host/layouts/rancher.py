"""The identity that k3s or RKE2 takes from its environment, merged YAML and command line, weakest first."""

from __future__ import annotations

import contextlib
from typing import Iterator

from ..._model.errors import IdentityError
from ..._model.host import Identity, ShadowedSetting
from ..._model.start import parse_node_ip
from ..disk import Disk
from ..systemd.unit import Unit
from .installers import rancher_drop_in
from .rancher_config import config_files, merge, read_options
from .settings import BrokenConfig, Credentials, Start, Written, last_wins, parse_flags, worth_reporting
from .standalone import FLAGS

OPTIONS = {
    "node-name": "node_name",
    "node-ip": "node_ip",
    "node-external-ip": "external_ip",
    "advertise-address": "advertise_address",
    "flannel-iface": "flannel_iface",
    "cloud-provider-name": "cloud_provider",
}
LISTS = ("node_ip", "external_ip")
_ALIASES = {"i": "node-ip", "c": "config", "d": "data-dir", "s": "server"}
_VARIABLES = {
    "NODE_NAME": "node-name",
    "CLOUD_PROVIDER_NAME": "cloud-provider-name",
    "DATA_DIR": "data-dir",
    "URL": "server",
}
_BUNDLED_PROVIDERS = ("rancher-vsphere", "harvester", "ovirt")  # RKE2 deploys their controllers.
_WITH_VALUE = {*OPTIONS, *_ALIASES, *_ALIASES.values(), "kubelet-arg"}


def options_of(distribution: str, agent: bool) -> dict[str, str]:
    """The identity options that this program and role has."""
    absent = {"flannel-iface" if distribution == "rke2" else "cloud-provider-name", agent and "advertise-address"}
    return {option: setting for option, setting in OPTIONS.items() if option not in absent}


def resolve_rancher(disk: Disk, distribution: str, unit: Unit | None) -> Start:
    """With no unit, the service is not installed yet and its role is unknown."""
    from_environment, from_command_line, others = _unit_options(distribution, unit) if unit else ([], [], [])
    config = (unit and unit.variable(f"{distribution.upper()}_CONFIG_FILE").value) or next(
        (each.value for each in from_command_line if each.setting == "config"),
        f"/etc/rancher/{distribution}/config.yaml",
    )
    if not config.startswith("/"):
        raise IdentityError(f"{distribution} reads its configuration from a URL or a relative path.")
    files = config_files(disk, config)
    from_files, replaced = merge(disk, files)
    options = from_environment + from_files + from_command_line
    last = {each.setting: each.value for each in options}

    agent = unit is not None and "agent" in others[1:3]
    known = options_of(distribution, agent)
    own, losers = _combine([each for option in options for each in _as_setting(option, known)])
    arguments, repeated = last_wins(each for option in options for each in _as_kubelet_argument(option))
    losers += repeated + [each for old in replaced for each in (*_as_setting(old, known), *_as_kubelet_argument(old))]
    # k3s passes kubelet-arg last, but a server's etcd member and certificates follow its own node-ip.
    values = {**_values(own), **_values([each for each in arguments if agent or each.setting != "node_ip"])}
    suffix = _name_suffix(disk, last, others)
    if suffix:
        values["node_name"] = (
            values.get("node_name") or (disk.read("/proc/sys/kernel/hostname") or "").strip()
        ) + suffix
    identity = Identity(**values)

    sources = {each.setting: each.path for each in own + arguments}
    shadowed = [each.shadowed(f"{sources.get(each.setting, 'a later file')} replaces it") for each in losers]
    shadowed += _overruled(own, arguments, values)
    shadowed += _never_read(disk, distribution, config, options, known)
    data = (last.get("data-dir") or f"/var/lib/rancher/{distribution}").rstrip("/")
    client, serving, ca = (f"{data}/agent/{name}.crt" for name in ("client-kubelet", "serving-kubelet", "server-ca"))
    rest = [each for each in options if each.setting not in known and not list(_as_kubelet_argument(each))]
    return Start(
        identity=identity,
        winners=own + arguments,
        losers=losers,
        shadowed=worth_reporting([each for each in shadowed if each.source != rancher_drop_in(distribution)], identity),
        others=(others, sorted(((each.setting, each.value) for each in rest), key=lambda pair: pair[0])),
        credentials=Credentials(None, client, serving, ca, last.get("server")),
        problem=(unit and unit.problem) or _conflict(distribution, agent, last, from_command_line),
        inputs=(*(unit.inputs if unit else ()), *files, f"{config}.d"),
        name_suffix=suffix,
        config=config,
        data_directory=data,
    )


def _unit_options(distribution: str, unit: Unit) -> tuple[list[Written], list[Written], list[str]]:
    from_environment = []
    for suffix, option in _VARIABLES.items():
        variable = unit.environment.get(f"{distribution.upper()}_{suffix}")
        if variable and variable.value.value:
            span = variable.value.span
            from_environment.append(Written(option, variable.value.value, variable.written.path, span))
    flags, others = parse_flags(unit.argv, _WITH_VALUE.__contains__)
    from_command_line = [flag.written._replace(setting=_ALIASES.get(flag.name, flag.name)) for flag in flags]
    return from_environment, from_command_line, others


def _as_setting(option: Written, known: dict[str, str]) -> Iterator[Written]:
    setting = known.get(_ALIASES.get(option.setting, option.setting))
    if setting == "cloud_provider" and option.value in _BUNDLED_PROVIDERS:
        option = option._replace(value="external")
    if setting:
        yield option._replace(setting=setting, part=setting in LISTS)


def _as_kubelet_argument(option: Written) -> Iterator[Written]:
    spelling, equals, value = option.value.partition("=")
    setting = FLAGS.get(spelling.lstrip("-"))
    if option.setting != "kubelet-arg" or not setting or not equals:
        return
    if setting == "node_ip" and not parse_node_ip(value).addresses:
        return  # 0.0.0.0 and :: only choose a family.
    # A command line's span would take in the name; without one, the whole flag is written anew.
    span = option.value_span if option.yaml else None
    yield option._replace(setting=setting, value=value, value_span=span, prefix=f"{option.prefix}{spelling}=")


def _combine(written: list[Written]) -> tuple[list[Written], list[Written]]:
    winners, losers = last_wins(each for each in written if not each.part)
    return winners + [each for each in written if each.part], losers


def _values(winners: list[Written]) -> dict[str, str | None]:
    settings = {each.setting for each in winners}
    return {
        name: ",".join(each.value for each in winners if each.setting == name and each.value) or None
        for name in settings
    }


def _overruled(own: list[Written], arguments: list[Written], values: dict[str, str | None]) -> list[ShadowedSetting]:
    given = _values(own)
    return [
        each.shadowed(f"kubelet-arg in {argument.path} overrides it")
        for argument in arguments
        for each in own
        if each.setting == argument.setting and given[each.setting] != values[each.setting] == argument.value
    ]


def _name_suffix(disk: Disk, last: dict[str, str], words: list[str]) -> str:
    if last.get("with-node-id", "").lower() not in ("true", "yes", "on") and not {
        "--with-node-id",
        "--with-node-id=true",
    } & {*words}:
        return ""
    node_id = (disk.read("/etc/rancher/node/id") or "").strip()
    if not node_id:
        raise IdentityError("with-node-id adds a random suffix to the name at the first start.")
    return f"-{node_id}"


def _never_read(
    disk: Disk, distribution: str, config: str, options: list[Written], known: dict[str, str]
) -> Iterator[ShadowedSetting]:
    for option in options:
        meant = option.setting.lstrip("-").replace("_", "-")
        if meant in OPTIONS and option.setting not in known and option.setting != "advertise-address":
            yield option._replace(setting=OPTIONS[meant]).shadowed(f"{distribution} has no option {option.setting}")
    usual = f"/etc/rancher/{distribution}/config"
    for path in (f"{usual}.yml", f"{usual}.yaml"):
        with contextlib.suppress(BrokenConfig):
            for _, values in read_options(disk, path) if path != config else ():
                reason = f"{distribution} reads {config}, not this file"
                yield from (each.shadowed(reason) for value in values for each in _as_setting(value, known))


def _conflict(distribution: str, agent: bool, last: dict[str, str], command_line: list[Written]) -> str | None:
    if (
        distribution == "rke2"
        and "node-external-ip" in last
        and {"cloud-provider-name", "cloud-provider-config"} & {*last}
    ):
        return "RKE2 refuses node-external-ip together with a cloud provider"
    # RKE2 and a k3s server skip such a key in a file.
    checked = {*last} if agent and distribution == "k3s" else {each.setting for each in command_line}
    unknown = sorted((checked & {"advertise-address", "flannel-iface"}) - {*options_of(distribution, agent)})
    return f"{distribution} {'agent' if agent else 'server'} has no option {unknown[0]}" if unknown else None
