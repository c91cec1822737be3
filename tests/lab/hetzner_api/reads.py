"""GET requests: look-up, filters, sorting and pages."""

import math
import re
from collections.abc import Callable, Mapping
from operator import itemgetter

from . import records
from .errors import invalid_input, not_found
from .project import Project
from .records import Record

Query = Mapping[str, list[str]]

MAX_PER_PAGE = 50
STATUSES = {"running", "initializing", "starting", "stopping", "off", "deleting", "migrating", "rebuilding", "unknown"}

_TERM = re.compile(
    r"(?P<absent>!)?(?P<key>[\w./-]+)"
    r"(?:\s*(?P<sign>==?|!=)\s*(?P<value>[\w.-]*)|\s+(?P<word>in|notin)\s*\((?P<values>[^()]*)\))?"
)


def collection(project: Project, kind: str) -> list[Record]:
    collections = {
        "servers": project.servers,
        "networks": project.networks,
        "floating_ips": project.floating_ips,
        "ssh_keys": project.ssh_keys,
        "actions": project.actions,
        "images": records.IMAGES,
        "locations": list(records.LOCATIONS.values()),
        "server_types": list(records.SERVER_TYPES.values()),
    }
    if kind not in collections:
        raise not_found("route")
    return collections[kind]


def find(project: Project, kind: str, id_or_name: int | str) -> Record:
    for record in collection(project, kind):
        if str(id_or_name) in (str(record["id"]), record.get("name")):
            return record
    raise not_found(kind.removesuffix("s"))


def show(project: Project, kind: str, id: str) -> Record:
    if not id.isdecimal():
        raise not_found(kind.removesuffix("s"))
    return {kind.removesuffix("s"): _with_references(project, kind, find(project, kind, id))}


def listing(project: Project, kind: str, query: Query) -> Record:
    found = _sorted(_filtered(collection(project, kind), kind, query), query)
    page = _positive(query, "page", 1)
    per_page = min(_positive(query, "per_page", 25), MAX_PER_PAGE)
    last_page = max(1, math.ceil(len(found) / per_page))
    pagination = {
        "page": page,
        "per_page": per_page,
        "previous_page": page - 1 or None,
        "next_page": page + 1 if page < last_page else None,
        "last_page": last_page,
        "total_entries": len(found),
    }
    shown = found[(page - 1) * per_page : page * per_page]
    return {kind: [_with_references(project, kind, record) for record in shown], "meta": {"pagination": pagination}}


def _with_references(project: Project, kind: str, record: Record) -> Record:
    """Fill in the side of a relation that the state file does not have to keep."""
    id = record["id"]
    if kind == "servers":
        floating = [address["id"] for address in project.floating_ips if address["server"] == id]
        return {**record, "public_net": {**record["public_net"], "floating_ips": floating}}
    if kind == "networks":
        members = [server["id"] for server in project.servers for net in server["private_net"] if net["network"] == id]
        return {**record, "servers": members}
    return record


def _filtered(found: list[Record], kind: str, query: Query) -> list[Record]:
    if kind == "servers" and not STATUSES.issuperset(query.get("status", [])):
        raise invalid_input("status")
    for name in query.keys() & {"id", "name", "status", "architecture", "fingerprint", "type"}:
        found = [record for record in found if str(record.get(name)) in query[name]]
    for selector in query.get("label_selector", []):
        for term in re.split(r",(?![^()]*\))", selector):
            matches = _label_test(term.strip())
            found = [record for record in found if matches(record["labels"])]
    return found


def _label_test(text: str) -> Callable[[Mapping[str, str]], bool]:
    term = _TERM.fullmatch(text)
    if not term:
        raise invalid_input("label_selector")
    key, operator = term["key"], term["sign"] or term["word"]
    if not operator:
        return lambda labels: (key in labels) != bool(term["absent"])
    values = {value.strip() for value in (term["values"] or term["value"] or "").split(",")}
    return lambda labels: (labels.get(key) in values) != (operator in ("!=", "notin"))


def _sorted(found: list[Record], query: Query) -> list[Record]:
    for order in reversed(query.get("sort", [])):
        name, _, direction = order.partition(":")
        if name not in ("id", "name", "created") or direction not in ("", "asc", "desc"):
            raise invalid_input("sort")
        found = sorted(found, key=itemgetter(name), reverse=direction == "desc")
    return found


def _positive(query: Query, name: str, default: int) -> int:
    text = query.get(name, [str(default)])[-1]
    if not text.isdecimal() or int(text) < 1:
        raise invalid_input(name)
    return int(text)
