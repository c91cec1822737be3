"""Builders of records as the Hetzner API returns them, at full size so that benchmarks carry a true load."""

from collections.abc import Iterable, Mapping
from ipaddress import ip_address, ip_network
from typing import Any

Record = dict[str, Any]

CREATED = "2026-01-01T00:00:00+00:00"


def _by_name(records: Iterable[Record]) -> dict[str, Record]:
    return {record["name"]: {"id": number, **record} for number, record in enumerate(records, 1)}


LOCATIONS = _by_name(
    {
        "name": name,
        "description": f"{city} DC Park 1",
        "city": city,
        "country": country,
        "latitude": latitude,
        "longitude": longitude,
        "network_zone": zone,
    }
    for name, city, country, latitude, longitude, zone in [
        ("fsn1", "Falkenstein", "DE", 50.47, 12.37, "eu-central"),
        ("nbg1", "Nuremberg", "DE", 49.45, 11.07, "eu-central"),
        ("hel1", "Helsinki", "FI", 60.16, 24.93, "eu-central"),
        ("ash", "Ashburn", "US", 39.04, -77.48, "us-east"),
    ]
)

SERVER_TYPES = _by_name(
    {
        "name": name,
        "description": name.upper(),
        "architecture": "arm" if name.startswith("cax") else "x86",
        "category": "regular_purpose",
        "cores": 2,
        "cpu_type": "dedicated" if name.startswith("ccx") else "shared",
        "memory": 4,
        "disk": 40,
        "storage_type": "local",
        "deprecated": False,
        "deprecation": None,
        "locations": [
            {"id": place["id"], "name": place["name"], "deprecation": None, "available": True, "recommended": True}
            for place in LOCATIONS.values()
        ],
        "prices": [
            {
                "location": place,
                "included_traffic": 20 * 2**40,
                "price_hourly": {"net": "0.0060000000", "gross": "0.0071400000000000"},
                "price_monthly": {"net": "3.7900000000", "gross": "4.5101000000000000"},
                "price_per_tb_traffic": {"net": "1.0000000000", "gross": "1.1900000000000000"},
            }
            for place in LOCATIONS
        ],
    }
    for name in ["cx21", "cx22", "cx23", "cpx21", "cpx22", "cpx31", "cax11", "ccx13"]
)


def image(id: int, name: str | None, os_flavor: str, *, description: str | None = None, arch: str = "x86") -> Record:
    """A system image or, with no name, a snapshot."""
    return {
        "id": id,
        "name": name,
        "description": description or name or "",
        "type": "system" if name else "snapshot",
        "status": "available",
        "architecture": arch,
        "os_flavor": os_flavor,
        "os_version": name.partition("-")[2] if name else None,
        "rapid_deploy": bool(name),
        "disk_size": 5,
        "image_size": None,
        "bound_to": None,
        "created": CREATED,
        "created_from": None,
        "deleted": None,
        "deprecated": None,
        "labels": {},
        "protection": {"delete": False},
    }


IMAGES = [
    image(base + number, name, name.partition("-")[0], arch=arch)
    for base, arch in [(100, "x86"), (200, "arm")]
    for number, name in enumerate(["debian-12", "debian-13", "ubuntu-22.04", "ubuntu-24.04", "rocky-9"])
]


def network(id: int, name: str, ip_range: str = "10.0.0.0/16", subnets: Iterable[str] | None = None) -> Record:
    """A network; by default one subnet fills it. The API derives `servers` when it answers."""
    return {
        "id": id,
        "name": name,
        "ip_range": ip_range,
        "subnets": [
            {
                "type": "cloud",
                "ip_range": subnet,
                "network_zone": "eu-central",
                "gateway": str(ip_network(ip_range)[1]),
                "vswitch_id": None,
            }
            for subnet in ([ip_range] if subnets is None else subnets)
        ],
        "routes": [],
        "servers": [],
        "load_balancers": [],
        "labels": {},
        "protection": {"delete": False},
        "expose_routes_to_vswitch": False,
        "created": CREATED,
    }


def attachment(network: int, ip: str, mac_address: str | None = None, alias_ips: Iterable[str] = ()) -> Record:
    """One entry of a server's `private_net`."""
    derived = "86:00:00:" + (int(ip_address(ip)) % 2**24).to_bytes(3).hex(":")
    return {"network": network, "ip": ip, "alias_ips": list(alias_ips), "mac_address": mac_address or derived}


def server(
    id: int,
    name: str,
    *,
    ipv4: str | None = None,
    ipv6: str | None = None,
    private_net: Iterable[Record] = (),
    server_type: str = "cx22",
    location: str = "fsn1",
    image: Record | None = IMAGES[0],
    labels: Mapping[str, str] | None = None,
    status: str = "running",
) -> Record:
    """A server. `ipv6` is its /64. The API derives `public_net.floating_ips` when it answers."""
    return {
        "id": id,
        "name": name,
        "status": status,
        "created": CREATED,
        "public_net": {
            "ipv4": ipv4 and {"id": 2 * id, "ip": ipv4, "blocked": False, "dns_ptr": f"static.{ipv4}.example.net"},
            "ipv6": ipv6 and {"id": 2 * id + 1, "ip": ipv6, "blocked": False, "dns_ptr": []},
            "floating_ips": [],
            "firewalls": [],
        },
        "private_net": list(private_net),
        "server_type": SERVER_TYPES[server_type],
        "location": LOCATIONS[location],
        "image": image,
        "iso": None,
        "placement_group": None,
        "labels": dict(labels or {}),
        "locked": False,
        "rescue_enabled": False,
        "protection": {"delete": False, "rebuild": False},
        "primary_disk_size": 40,
        "backup_window": None,
        "included_traffic": 20 * 2**40,
        "ingoing_traffic": 0,
        "outgoing_traffic": 0,
        "volumes": [],
        "load_balancers": [],
    }


def floating_ip(id: int, ip: str, server: int | None = None) -> Record:
    """A floating IPv4 address or IPv6 /64, assigned to the server with that ID."""
    return {
        "id": id,
        "name": f"floating-{id}",
        "description": None,
        "ip": ip,
        "type": "ipv6" if ":" in ip else "ipv4",
        "server": server,
        "home_location": LOCATIONS["fsn1"],
        "dns_ptr": [],
        "blocked": False,
        "labels": {},
        "protection": {"delete": False},
        "created": CREATED,
    }


def ssh_key(id: int, name: str, public_key: str = "ssh-ed25519 AAAA") -> Record:
    fingerprint = id.to_bytes(16).hex(":")
    return {
        "id": id,
        "name": name,
        "public_key": public_key,
        "fingerprint": fingerprint,
        "labels": {},
        "created": CREATED,
    }


def action(id: int, command: str, server: int) -> Record:
    """An action that has already succeeded."""
    return {
        "id": id,
        "command": command,
        "status": "success",
        "progress": 100,
        "started": CREATED,
        "finished": CREATED,
        "resources": [{"id": server, "type": "server"}],
        "error": None,
    }
