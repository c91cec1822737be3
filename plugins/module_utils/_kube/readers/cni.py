"""The settings by which flannel, Calico and Cilium choose a link, an address and an MTU."""

from __future__ import annotations

import json
from contextlib import suppress
from typing import Iterable, Iterator, Tuple

from ..._model.cluster import CniSetting
from ..client import Object
from .environment import Environment, references
from .raw import address, command_line, containers, dig, entries, flag_values, name_of, namespace_of, programs, text
from .sources import Gaps, Source, UnreadableError

_Setting = Tuple[str, str, str]  # Its name, value and source.

_PROGRAMS = {"flanneld": "flannel", "flannel": "flannel", "calico-node": "calico", "cilium-agent": "cilium"}
_FLANNEL_FLAGS = ("iface", "iface-regex", "iface-can-reach")
_FLANNEL_VARIABLES = {flag: "FLANNELD_" + flag.upper().replace("-", "_") for flag in _FLANNEL_FLAGS}
_CANAL_KEYS = {"iface": "canal_iface", "iface-regex": "canal_iface_regex"}
_CALICO_PREFIXES = ("IP", "CALICO_IPV4POOL_", "CALICO_NETWORKING_BACKEND", "FELIX_IPINIPMTU", "FELIX_VXLANMTU")


def cni_of(container: Object) -> str | None:
    names = (*programs(container), text(container.get("name")))
    return next((_PROGRAMS[name] for name in names if name in _PROGRAMS), None)


def read_cni_settings(workloads: Iterable[tuple[str, Object]], source: Source, gaps: Gaps) -> tuple[CniSetting, ...]:
    readers = {"flannel": _flannel, "calico": _calico, "cilium": _cilium}
    settings: list[CniSetting] = []
    for kind, workload in workloads:
        for container in containers(workload) if kind == "DaemonSet" else ():
            cni = cni_of(container)
            if cni:
                with gaps.reading(f"the settings of {cni}"):
                    settings.extend(_set(cni, readers[cni](workload, container, source, gaps)))
    return tuple(dict.fromkeys(settings))


def read_cni_config_maps(source: Source) -> tuple[CniSetting, ...]:
    """For when no DaemonSet can be read: what the ConfigMaps say under their usual names."""
    settings: list[CniSetting] = []
    with suppress(UnreadableError):
        settings.extend(_set("cilium", _cilium_config(source, "kube-system")))
    for name in ("canal-config", "rke2-canal-config"):
        with suppress(UnreadableError):
            data = dig(source.find("ConfigMap", "kube-system", name) or {}, "data") or {}
            origin = f"ConfigMap kube-system/{name}"
            settings.extend(_set("flannel", ((flag, text(data.get(key)), origin) for flag, key in _CANAL_KEYS.items())))
    return tuple(settings)


def _set(cni: str, settings: Iterable[_Setting]) -> Iterator[CniSetting]:
    for name, value, origin in settings:
        if value and (name, value) != ("mtu", "0"):
            yield CniSetting(cni, name, value, origin)


def read_cilium_addresses(source: Source) -> dict[str, tuple[str, ...]]:
    return {
        name_of(raw): tuple(
            address(entry.get("ip")) for entry in entries(raw, "spec", "addresses") if entry.get("type") == "InternalIP"
        )
        for raw in source.objects("CiliumNode")
    }


def _describe(daemon_set: Object) -> str:
    return f"DaemonSet {namespace_of(daemon_set)}/{name_of(daemon_set)}"


def _environment(daemon_set: Object, container: Object, source: Source, gaps: Gaps, *prefixes: str) -> Environment:
    def wanted(name: str, in_secret: bool) -> bool:
        return not in_secret and name.startswith(prefixes)

    environment = Environment(source, namespace_of(daemon_set), container, wanted, open_secrets=False)
    for what, why in environment.hidden.items():
        # An envFrom source, such as the Calico manifest's API endpoint, hides no variable that `env` then sets.
        if what.startswith(prefixes):
            gaps.add(f"{what} of {_describe(daemon_set)}", why)
    return environment


def _flannel(daemon_set: Object, container: Object, source: Source, gaps: Gaps) -> Iterator[_Setting]:
    words, here = command_line(container), _describe(daemon_set)
    referenced = references([value for flag in _FLANNEL_FLAGS for value in flag_values(words, flag)])
    environment = _environment(daemon_set, container, source, gaps, "FLANNELD_IFACE", *referenced)
    for flag, variable in _FLANNEL_VARIABLES.items():
        values = [environment.expand(value) for value in flag_values(words, flag)]
        if values:
            # What is left of a reference, such as $(POD_IP), is each node's own.
            yield from ((flag, value, here) for value in values if not references([value]))
        else:
            yield flag, environment.values.get(variable) or "", environment.origins.get(variable, here)
    namespace = namespace_of(daemon_set)
    mounted = {mount.get("name") for mount in entries(container, "volumeMounts")}
    for volume in entries(daemon_set, "spec", "template", "spec", "volumes"):
        name = text(dig(volume, "configMap", "name"))
        if name and volume.get("name") in mounted:
            backend = _flannel_backend(source.find("ConfigMap", namespace, name) or {})
            yield "encapsulation", text(backend.get("Type")), f"ConfigMap {namespace}/{name}"
            yield "mtu", text(backend.get("MTU")), f"ConfigMap {namespace}/{name}"


def _flannel_backend(config_map: Object) -> Object:
    try:
        return dict(json.loads(config_map["data"]["net-conf.json"])["Backend"])
    except (KeyError, TypeError, ValueError):
        return {}


def _calico(daemon_set: Object, container: Object, source: Source, gaps: Gaps) -> Iterator[_Setting]:
    environment = _environment(daemon_set, container, source, gaps, *_CALICO_PREFIXES)
    values = {name: value or "" for name, value in environment.values.items()}
    if values.get("CALICO_NETWORKING_BACKEND") == "none":  # Canal: flannel carries the traffic.
        return

    def setting(name: str, variable: str) -> _Setting:
        return name, values.get(variable, ""), environment.origins.get(variable, _describe(daemon_set))

    yield setting("autodetection", "IP_AUTODETECTION_METHOD")
    modes = {kind: values.get(f"CALICO_IPV4POOL_{kind.upper()}", "").lower() for kind in ("vxlan", "ipip")}
    used = [kind for kind, mode in modes.items() if mode not in ("", "never", "off")]
    if any(modes.values()):
        yield "encapsulation", used[0] if used else "none", _describe(daemon_set)
    yield setting("mtu", "FELIX_VXLANMTU" if "vxlan" in used else "FELIX_IPINIPMTU")


def _cilium(daemon_set: Object, container: Object, source: Source, gaps: Gaps) -> Iterator[_Setting]:
    return _cilium_config(source, namespace_of(daemon_set))


def _cilium_config(source: Source, namespace: str) -> Iterator[_Setting]:
    config_map = source.find("ConfigMap", namespace, "cilium-config")
    if config_map is None:
        return
    data = {key: text(value) for key, value in (config_map.get("data") or {}).items()}
    origin = f"ConfigMap {namespace}/cilium-config"
    for device in data.get("devices", "").replace(",", " ").split():
        yield "devices", device, origin
    yield "direct-routing-device", data.get("direct-routing-device", ""), origin
    yield "mtu", data.get("mtu", ""), origin
    native = data.get("routing-mode") == "native" or data.get("tunnel") == "disabled"
    yield "encapsulation", "none" if native else data.get("tunnel-protocol") or data.get("tunnel") or "vxlan", origin
