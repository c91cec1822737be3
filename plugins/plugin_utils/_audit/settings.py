"""The `nodeanchor_*` variables, parsed once."""

from __future__ import annotations

import dataclasses
import difflib
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from ...module_utils._model.errors import IdentityError
from ...module_utils._model.flags import flag_name
from . import values
from .findings import OptIn
from .observations import Declared, ObservedHost, WantedCcm

T = TypeVar("T")

PREFIX = "nodeanchor_"
_NODE_NAME = re.compile(r"[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*")
# The name also becomes the value of the label kubernetes.io/hostname.
_NODE_NAME_LIMIT = 63


@dataclass(frozen=True)
class Options:
    """The cluster-wide variables, each under its own name. The Hetzner token is read only where it is used."""

    kubeconfig: Path | None = None
    context: str | None = None
    hcloud_endpoint: str | None = None
    cluster_cidr: tuple[str, ...] = ()
    ccm_args: dict[str, str | None] = field(default_factory=dict)
    ccm_env: dict[str, str | None] = field(default_factory=dict)
    ccm_image: str | None = None
    batch: int = 1
    report: tuple[Path, ...] = ()
    fail_on: str = "error"
    ignore: tuple[str, ...] = ()
    record: Path | None = None
    replay: Path | None = None
    object_files: tuple[Path, ...] = ()
    inspect_hosts: bool = True

    @property
    def wanted_ccm(self) -> WantedCcm:
        return WantedCcm(self.cluster_cidr, self.ccm_args, self.ccm_env, self.ccm_image)

    @property
    def needs_no_inventory(self) -> bool:
        return bool(self.replay or self.object_files or not self.inspect_hosts)


_PER_HOST = ("network", "node_ip", "node_name", "external_ip", "installer", "cloud_provider", "allow", "wait")
VARIABLES = tuple(PREFIX + name for name in (*_PER_HOST, "hcloud_token", *Options.__dataclass_fields__))


def read(variables: Mapping[str, object], name: str, parse: Callable[[object], T], default: T) -> T:
    """One variable, without its prefix. Null and the empty string mean the default."""
    value = variables.get(PREFIX + name)
    if value is None or (isinstance(value, str) and not value.strip()):
        return default
    try:
        return parse(value)
    except ValueError as error:
        raise IdentityError(f"{PREFIX}{name}: {error}.") from None


def _network(value: object) -> tuple[tuple[str, ...], str | None]:
    words = values.texts(value)
    if not words or any(re.match(r"\d+\.\d+\.|[0-9a-fA-F]*:[0-9a-fA-F]*:", word) for word in words):
        return values.cidrs(value), None
    if len(words) > 1:
        raise ValueError("expected CIDRs, or one Hetzner network's name or ID")
    return (), words[0]


def _node_name(value: object) -> str:
    # The kubelet lower-cases it too.
    name = values.text(value).lower()
    if not _NODE_NAME.fullmatch(name) or len(name) > _NODE_NAME_LIMIT:
        raise ValueError(
            f"{name!r} is not a Node name: up to {_NODE_NAME_LIMIT} letters, digits, inner dots and hyphens"
        )
    return name


def _opt_ins(value: object) -> tuple[str, ...]:
    return tuple(sorted({values.choice(word, [opt_in.value for opt_in in OptIn]) for word in values.texts(value)}))


def _flags(value: object) -> dict[str, str | None]:
    return {flag_name(name): setting for name, setting in values.settings(value).items()}


def parse_declared(variables: Mapping[str, object]) -> Declared:
    no_network: tuple[tuple[str, ...], str | None] = ((), None)
    cidrs, network_name = read(variables, "network", _network, no_network)
    return Declared(
        network_cidrs=cidrs,
        network_name=network_name,
        node_ips=read(variables, "node_ip", values.addresses, ()),
        node_name=read(variables, "node_name", _node_name, None),
        external_ips=read(variables, "external_ip", values.addresses, ()),
        installer=read(variables, "installer", lambda value: values.choice(value, ("kubeadm", "k3s", "rke2")), None),
        cloud_provider=read(variables, "cloud_provider", lambda value: values.choice(value, ("external",)), None),
        allow=read(variables, "allow", _opt_ins, ()),
    )


def parse_options(variables: Mapping[str, object]) -> Options:
    options = Options(
        kubeconfig=read(variables, "kubeconfig", values.path, None),
        context=read(variables, "context", values.text, None),
        hcloud_endpoint=read(variables, "hcloud_endpoint", values.text, None),
        cluster_cidr=read(variables, "cluster_cidr", values.cidrs, ()),
        ccm_args=read(variables, "ccm_args", _flags, {}),
        ccm_env=read(variables, "ccm_env", values.settings, {}),
        ccm_image=read(variables, "ccm_image", values.text, None),
        batch=read(variables, "batch", values.positive, 1),
        report=read(variables, "report", values.paths, ()),
        fail_on=read(variables, "fail_on", lambda value: values.choice(value, ("error", "warning", "never")), "error"),
        ignore=read(variables, "ignore", values.real_list, ()),
        record=read(variables, "record", values.path, None),
        replay=read(variables, "replay", values.path, None),
        object_files=read(variables, "object_files", values.paths, ()),
        inspect_hosts=read(variables, "inspect_hosts", values.boolean, True),
    )
    if options.replay and options.object_files:
        raise IdentityError("nodeanchor_replay and nodeanchor_object_files exclude each other.")
    written = [*options.report, *filter(None, [options.record])]
    for path in written:
        if written.count(path) > 1 or path in (options.replay, options.kubeconfig, *options.object_files):
            raise IdentityError(f"{path} is named twice among the files to read and write. It would be overwritten.")
    return options


def agreed_options(by_host: Mapping[str, Options]) -> Options:
    (first_host, first), *others = by_host.items()
    for host, options in others:
        if options != first:
            name = next(f.name for f in dataclasses.fields(first) if getattr(first, f.name) != getattr(options, f.name))
            raise IdentityError(f"{PREFIX}{name} is cluster-wide, but {first_host} and {host} disagree on it.")
    return first


def check_distinct(hosts: Sequence[ObservedHost]) -> None:
    claimed: dict[tuple[str, str], str] = {}
    for host in hosts:
        declared = host.declared
        claims = [("node_name", declared.node_name)] if declared.node_name else []
        claims += [("node_ip", ip) for ip in declared.node_ips] + [("external_ip", ip) for ip in declared.external_ips]
        for name, value in claims:
            other = claimed.setdefault((name, value), host.name)
            if other != host.name:
                raise IdentityError(f"{other} and {host.name} both declare {PREFIX}{name} {value}. Set it per host.")


def likely_typos(names: Iterable[str]) -> list[str]:
    """A warning for each variable that is nearly one of ours."""
    strangers = (name for name in names if name.startswith(PREFIX) and name not in VARIABLES)
    return [
        f"{name} is not a variable of this collection. Did you mean {nearest[0]}?"
        for name in strangers
        if (nearest := difflib.get_close_matches(name, VARIABLES, n=1, cutoff=0.9))
    ]
