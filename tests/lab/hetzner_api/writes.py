"""Requests that create, change and delete servers. Every action has succeeded by the time it is returned."""

from collections.abc import Iterable
from ipaddress import ip_network

from . import records
from .errors import ApiError, invalid_input, not_found
from .project import Project
from .reads import find
from .records import Record

MAX_USER_DATA = 32 * 1024
STATUS_AFTER = {"poweron": "running", "reboot": "running", "reset": "running", "poweroff": "off", "shutdown": "off"}


def create_server(project: Project, body: Record) -> Record:
    for name in ("name", "server_type", "image"):
        if not body.get(name):
            raise invalid_input(name)
    if len((body.get("user_data") or "").encode()) > MAX_USER_DATA:
        raise invalid_input("user_data")
    _require_unused_name(project, body["name"])
    for key in body.get("ssh_keys") or []:
        find(project, "ssh_keys", key)

    # Actions outlive their server, so an ID is never used twice.
    used = [*project.servers, *(resource for action in project.actions for resource in action["resources"])]
    id = max((record["id"] for record in used), default=0) + 1
    public = body.get("public_net") or {}
    taken = [record["public_net"]["ipv4"]["ip"] for record in project.servers if record["public_net"]["ipv4"]]
    server = records.server(
        id,
        body["name"],
        ipv4=_free_address(["203.0.113.0/24"], taken) if public.get("enable_ipv4", True) else None,
        ipv6=f"2001:db8:{id % 2**16:x}::/64" if public.get("enable_ipv6", True) else None,
        server_type=find(project, "server_types", body["server_type"])["name"],
        location=find(project, "locations", body.get("location") or "fsn1")["name"],
        image=find(project, "images", body["image"]),
        labels=body.get("labels"),
        status="running" if body.get("start_after_create", True) else "off",
    )
    for network in body.get("networks") or []:
        _attach(project, server, {"network": network})
    project.servers.append(server)
    if body.get("user_data"):
        project.user_data[server["name"]] = body["user_data"]
    return {"server": server, "next_actions": [], "root_password": None, **_done(project, "create_server", server)}


def update_server(project: Project, id: str, body: Record) -> Record:
    server = find(project, "servers", id)
    if body.get("name", server["name"]) != server["name"]:
        _require_unused_name(project, body["name"])
    server.update({name: body[name] for name in ("name", "labels") if name in body})
    return {"server": server}


def delete_server(project: Project, id: str) -> Record:
    server = find(project, "servers", id)
    project.servers.remove(server)
    project.user_data.pop(server["name"], None)
    for address in project.floating_ips:
        if address["server"] == server["id"]:
            address["server"] = None
    return _done(project, "delete_server", server)


def act_on_server(project: Project, id: str, command: str, body: Record) -> Record:
    server = find(project, "servers", id)
    if command in STATUS_AFTER:
        server["status"] = STATUS_AFTER[command]
    elif command == "attach_to_network":
        _attach(project, server, body)
    elif command == "detach_from_network":
        server["private_net"] = [net for net in server["private_net"] if net["network"] != body["network"]]
    elif command == "change_protection":
        server["protection"].update(body)
    else:
        raise not_found("route")
    return _done(project, command, server)


def _attach(project: Project, server: Record, body: Record) -> None:
    network = find(project, "networks", body["network"])
    if any(net["network"] == network["id"] for net in server["private_net"]):
        raise ApiError(422, "server_already_attached", "the server is already attached to the network")
    taken = {subnet["gateway"] for subnet in network["subnets"]}
    for member in project.servers:
        for net in member["private_net"]:
            if net["network"] == network["id"]:
                taken.update([net["ip"], *net["alias_ips"]])
    if body.get("ip") in taken:
        raise ApiError(422, "ip_not_available", "the IP is not available")
    ip = body.get("ip") or _free_address([subnet["ip_range"] for subnet in network["subnets"]], taken)
    server["private_net"].append(records.attachment(network["id"], ip, alias_ips=body.get("alias_ips") or ()))


def _free_address(ranges: Iterable[str], taken: Iterable[str]) -> str:
    unavailable = set(taken)
    for cidr in ranges:
        for address in map(str, ip_network(cidr).hosts()):
            if address not in unavailable and not address.endswith(".1"):
                return address
    raise ApiError(422, "no_subnet_available", "no subnet or IP is available")


def _require_unused_name(project: Project, name: str) -> None:
    if any(server["name"] == name for server in project.servers):
        raise ApiError(409, "uniqueness_error", "server name is already used")


def _done(project: Project, command: str, server: Record) -> Record:
    project.actions.append(records.action(len(project.actions) + 1, command, server["id"]))
    return {"action": project.actions[-1]}
