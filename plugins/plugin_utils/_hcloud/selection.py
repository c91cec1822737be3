"""Which servers become hosts, and at which address."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from .errors import HcloudError
from .options import folded, suggestion, tidy
from .paging import Record

# Fields that the API may leave out of a server's record.
_OPTIONAL_FIELDS = ("placement_group", "volumes", "load_balancers")
# JMESPath nodes all of whose children are evaluated on the same value as the node. In the others only the first is.
_OPERATORS = {"comparator", "and_expression", "or_expression", "not_expression", "function_expression"}


def find_network(name_or_id: str, networks: Sequence[Record]) -> int:
    for key in ("name", "id"):
        for network in networks:
            if tidy(network[key]) == tidy(name_or_id):
                return int(network["id"])
    names = [network["name"] for network in networks]
    advice = suggestion(name_or_id, names) if names else "It has no networks."
    raise HcloudError(f"The Hetzner project has no network '{name_or_id}'. {advice}")


def select(
    servers: Iterable[Record],
    *,
    network_id: int | None,
    locations: Iterable[str],
    types: Iterable[str],
    images: Iterable[str],
) -> Iterator[Record]:
    """The servers that pass every filter that is set. Hetzner's own names are all in lower case."""
    locations, types, images = (set(map(folded, names)) for names in (locations, types, images))
    for server in servers:
        image = server["image"] or {}
        if (
            (network_id is None or any(entry["network"] == network_id for entry in server["private_net"]))
            and (not locations or server["location"]["name"] in locations)
            and (not types or server["server_type"]["name"] in types)
            and (not images or image.get("name") in images or image.get("os_flavor") in images)
        ):
            yield server


def where(condition: str, servers: Sequence[Record]) -> list[Record]:
    """The servers for which a JMESPath condition is true."""
    try:
        import jmespath
        from jmespath.exceptions import JMESPathError
    except ImportError:
        raise HcloudError("The Python package jmespath is missing. Install it: pip install jmespath") from None

    try:
        expression = jmespath.compile(tidy(condition))
    except JMESPathError as error:
        raise HcloudError(f"The where option is not valid JMESPath: {error}") from None

    # An unknown field is null, so `labels.role == "db"` would choose exactly the servers with no role.
    known = set(_OPTIONAL_FIELDS).union(*servers)
    for field in _top_level_fields(expression.parsed):
        if servers and field not in known:
            raise HcloudError(
                f"The where option reads the field '{field}', which no server has. {suggestion(field, known)}"
                " Text goes in single quotes."
            )

    chosen = []
    for server in servers:
        try:
            result = expression.search(server)
        except (JMESPathError, TypeError) as error:
            raise HcloudError(f"The where option fails on {describe(server['name'], server['id'])}: {error}") from None
        if result is not False and result not in (None, "", [], {}):  # In JMESPath, zero is true.
            chosen.append(server)
    return chosen


def _top_level_fields(node: Mapping[str, Any]) -> Iterator[str]:
    if node["type"] == "field":
        yield node["value"]
    elif node["type"] not in ("expref", "slice"):
        for child in node["children"] if node["type"] in _OPERATORS else node["children"][:1]:
            yield from _top_level_fields(child)


def address(server: Record, variables: Mapping[str, Any], connect_with: Iterable[str]) -> str | None:
    """The first of the wanted kinds of address that the server has."""
    available = {
        "public_ipv4": variables.get("ipv4"),
        "public_ipv6": variables.get("ipv6"),
        "private_ipv4": variables.get("private_ipv4"),
        "hostname": server["name"],
        "ipv4_dns_ptr": (server["public_net"]["ipv4"] or {}).get("dns_ptr"),
    }
    return next((available[kind] for kind in connect_with if available[kind]), None)


def describe(name: str, id: int) -> str:
    return f"server '{name}' (ID {id})"
