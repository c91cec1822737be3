"""The private link on hosts that have not joined: real networkd, NetworkManager and ifupdown, and real DHCP."""

import json

import pytest

from tests.lab.commands import in_parallel, wait_until
from tests.lab.machine import PRIVATE_GATEWAY, PUBLIC_GATEWAY, Link, Machine

ALLOW = {"nodeanchor_allow": "configure_interface"}
RESOLV_CONF = "nameserver 203.0.113.53\n"


def unconfigured(name, number, nic):
    return Machine(name, number, role=None, nic=nic, nic_setup="unconfigured", files={"/etc/resolv.conf": RESOLV_CONF})


NETWORKD = unconfigured("networkd", 11, "ens10")
NETWORK_MANAGER = unconfigured("nm", 12, "enp7s0")
DHCLIENT = unconfigured("dhclient", 13, "ens11")
DHCPCD = unconfigured("dhcpcd", 14, "enp8s0")
MACHINES = (NETWORKD, NETWORK_MANAGER, DHCLIENT, DHCPCD)


def leave_networkd(host, service, files):
    for path, text in files.items():
        host.write(path, text, 0o600)
    host.run(f"systemctl mask systemd-networkd systemd-networkd.socket; systemctl enable {service}")
    host.reboot()


def use_netplan(host):
    public = {"addresses": [f"{host.machine.public_ip}/24"], "routes": [{"to": "default", "via": PUBLIC_GATEWAY}]}
    host.write(
        "/etc/netplan/50-public.yaml", json.dumps({"network": {"version": 2, "ethernets": {"eth0": public}}}), 0o600
    )
    host.run("rm /etc/systemd/network/10-public.network")
    host.reboot()


def use_network_manager(host):
    public = (
        "[connection]\nid=public\ntype=ethernet\ninterface-name=eth0\n"
        f"[ipv4]\nmethod=manual\naddress1={host.machine.public_ip}/24,{PUBLIC_GATEWAY}\ndns=203.0.113.53\n"
    )
    settings = "[main]\nno-auto-default=*\n[device]\nmatch-device=interface-name:e*\nmanaged=1\n"
    files = {"system-connections/public.nmconnection": public, "conf.d/lab.conf": settings}
    leave_networkd(host, "NetworkManager", {f"/etc/NetworkManager/{path}": text for path, text in files.items()})


def use_ifupdown(host):
    public = f"auto eth0\niface eth0 inet static\n address {host.machine.public_ip}/24\n gateway {PUBLIC_GATEWAY}\n"
    if host.name == "dhcpcd":
        host.run("rm /usr/sbin/dhclient")
    else:
        public += "source /etc/network/interfaces.d/*\n"
    leave_networkd(host, "networking", {"/etc/network/interfaces": public})


@pytest.fixture(scope="module")
def hosts(lab):
    hosts = lab.add(*MACHINES)
    setups = dict(zip(hosts, (use_netplan, use_network_manager, use_ifupdown, use_ifupdown), strict=True))
    in_parallel(lambda host: setups[host](host), hosts)
    offer_a_router_and_dns(lab)
    return hosts


def offer_a_router_and_dns(lab):
    """A DHCP server less polite than Hetzner's: a plain client would take its gateway, resolver and hostname."""
    jail = 'mount --rbind /dev "$0/dev" && exec chroot "$0" "$@"'
    lab.gateway.serve(
        "dhcp",
        *("unshare", "--mount", "sh", "-c", jail, lab.directory / "rootfs"),
        *("dnsmasq", "--no-daemon", "--port=0", "--interface=private", "--leasefile-ro", "--dhcp-authoritative"),
        "--dhcp-range=10.0.0.0,static,255.255.0.0,12h",
        "--dhcp-option=option:netmask,255.255.255.255",
        f"--dhcp-option-force=option:router,{PRIVATE_GATEWAY}",
        f"--dhcp-option-force=option:dns-server,{PRIVATE_GATEWAY}",
        f"--dhcp-option=121,{PRIVATE_GATEWAY}/32,0.0.0.0,10.0.0.0/16,{PRIVATE_GATEWAY}",
        *(f"--dhcp-host={each.private_mac},{each.private_ip},from-dhcp-{each.number}" for each in MACHINES),
    )


def run_tasks(lab, hosts, *tasks, **options):
    options.setdefault("inventory", lab.static_inventory(hosts, host_vars={host.name: facts(host) for host in hosts}))
    return lab.playbook(lab.play(tasks=list(tasks)), **options)


def facts(host):
    return {"mac": host.machine.private_mac, "ip": host.machine.private_ip}


def configure(**options):
    return {
        "nodeanchor.identity._private_link": {
            "state": "configured",
            "mac": "{{ mac }}",
            "address": "{{ ip }}",
            **options,
        }
    }


def private_addresses(host):
    return host.run(f"ip -4 -brief address show dev {host.machine.nic}").split()[2:3]


def has_lease(host):
    return private_addresses(host) == [f"{host.machine.private_ip}/32"]


def network_state(host):
    return host.run(
        f"ip -4 route; grep nameserver /etc/resolv.conf; hostname; ip -brief link show {host.machine.nic} | tr -s ' ';"
        "find /etc/network /etc/systemd/network /etc/NetworkManager /etc/dhcp -type f -exec md5sum {} + | sort"
    )


def assert_up_and_nothing_else_moved(host):
    wait_until(lambda: has_lease(host), f"{host.name} has its lease")
    assert f"via {PRIVATE_GATEWAY} dev {host.machine.nic}" in host.run("ip route get 10.0.200.1")
    assert [route.split()[2] for route in host.run("ip -4 route show default").splitlines()] == [PUBLIC_GATEWAY]
    assert host.run("grep nameserver /etc/resolv.conf") == RESOLV_CONF.strip()
    assert host.hostname == host.name


def test_without_the_opt_in_prepare_refuses_and_pins_nothing(lab, hosts):
    result = lab.playbook("prepare", inventory=lab.hcloud_inventory(), vars={"nodeanchor_wait": 1})
    assert result.status != 0
    assert result.changed == 0
    assert result.output.count("set nodeanchor_allow=configure_interface") >= len(hosts)
    assert not any(host.attempt("grep -r node-ip /etc/default /etc/systemd/system").stdout for host in hosts)


def test_check_mode_shows_the_profile_and_changes_nothing(lab, hosts):
    before = in_parallel(network_state, hosts)
    variables = {**ALLOW, "nodeanchor_wait": 0}
    result = lab.playbook("prepare", inventory=lab.hcloud_inventory(), vars=variables, flags=["--check", "--diff"])
    assert result.status == 0
    assert f"+MACAddress={NETWORKD.private_mac}" in result.output
    assert f"--node-ip={NETWORKD.private_ip}" in result.output
    assert in_parallel(network_state, hosts) == before


def test_the_host_undoes_a_change_that_nobody_confirms(lab, hosts):
    before = in_parallel(network_state, hosts)
    result = run_tasks(lab, hosts, configure(confirm_within=3600))
    assert result.status == 0
    for host in hosts:
        assert_up_and_nothing_else_moved(host)
        assert host.run("systemctl is-active nodeanchor-undo-link.timer") == "active"
        # The same timer, an hour later.
        host.write("/run/systemd/system/nodeanchor-undo-link.timer.d/now.conf", "[Timer]\nOnActiveSec=1\n")
        host.run("systemctl daemon-reload")
    wait_until(lambda: not any(host.exists("/run/nodeanchor/undo-link") for host in hosts), "the timers have fired")
    for host in hosts:
        host.run("rm -r /run/systemd/system/nodeanchor-undo-link.timer.d; systemctl daemon-reload")
    assert in_parallel(network_state, hosts) == before


def test_a_wrong_lease_is_undone_at_once(lab, hosts):
    before = in_parallel(network_state, hosts)
    result = run_tasks(lab, hosts, configure(address="10.0.9.9", timeout=8))
    assert all(counts["failed"] == 1 for counts in result.recap.values())
    assert "was put back as it was" in result.output
    assert in_parallel(network_state, hosts) == before


def test_the_public_link_is_never_touched_even_through_sudo(lab, hosts):
    host = hosts[0]
    inventory = lab.static_inventory([host], user="deploy")
    result = run_tasks(lab, [], configure(mac=NETWORKD.public_mac, address="10.0.0.11"), inventory=inventory)
    assert "eth0 is left alone: Ansible came in on it" in result.output


def test_prepare_brings_the_link_up_under_each_service_and_it_survives_a_reboot(lab, hosts):
    result = lab.playbook("prepare", inventory=lab.hcloud_inventory(), vars={**ALLOW, "nodeanchor_wait": 1})
    assert result.status == 0
    for host in hosts:
        assert_up_and_nothing_else_moved(host)
        assert host.attempt("systemctl is-active nodeanchor-undo-link.timer").returncode != 0
        assert f"--node-ip={host.machine.private_ip}" in host.run("systemctl cat kubelet; cat /etc/default/kubelet")
    in_parallel(lambda host: host.reboot(), hosts)
    for host in hosts:
        assert_up_and_nothing_else_moved(host)
    again = lab.playbook("prepare", inventory=lab.hcloud_inventory(), vars=ALLOW)
    assert (again.status, again.changed) == (0, 0)


def test_a_link_that_something_else_manages_is_left_alone(lab, hosts):
    host = hosts[0]
    host.run(
        "rm /etc/systemd/network/05-nodeanchor*\n"
        "printf '[Match]\\nName=ens10\\n[Network]\\nLinkLocalAddressing=no\\n' > /etc/systemd/network/30-own.network\n"
        "networkctl reload"
    )
    wait_until(lambda: not private_addresses(host), "the lease is gone")
    assert "ens10 is left alone: networkd already manages it" in run_tasks(lab, [host], configure()).output


def test_the_role_finds_a_late_link_among_vips_other_networks_and_pod_veths(lab, hosts):
    for host in hosts:
        lab.remove(host)
    other = Link("ens9", "86:00:00:00:01:15", ["10.1.0.21/32"], mtu=1450)
    (host,) = lab.add(Machine("late", 21, role=None, nic=None, nic_setup="dhcp", links=[other]))
    pods = "".join(f"link add veth{n} master cni0 type veth peer name cali{n}\n" for n in range(150))
    host.run("ip -batch -", stdin=f"link add cni0 up type bridge\naddress add 10.0.244.1/24 dev cni0\n{pods}")
    save = {"ansible.builtin.copy": {"content": "{{ nodeanchor_interface | to_json }}", "dest": "/root/interface.json"}}
    play = lab.play(roles=["nodeanchor.identity.private_interface"], tasks=[save])
    variables = {"nodeanchor_network": "10.0.0.0/16"}
    expected = {"name": "enp7s0", "mac": host.machine.private_mac, "address": "10.0.0.21", "mtu": 1450}

    running = lab.start_playbook(play, vars=variables, flags=["-vvv"])
    wait_until(lambda: "private_interface_info" in running.output, "the role waits for the link")
    host.attach("enp7s0")
    assert running.wait().status == 0
    assert json.loads(host.read("/root/interface.json")) == expected

    host.run("rm /root/interface.json; ip address add 10.0.0.100/32 dev enp7s0")
    assert lab.playbook(play, vars=variables).status == 0
    assert json.loads(host.read("/root/interface.json")) == expected

    undecided = lab.playbook(play, vars={"nodeanchor_network": "10.0.0.0/8"})
    assert undecided.status != 0
    assert "several addresses fit: 10.1.0.21 on ens9, 10.0.0.21 on enp7s0" in undecided.output
    lab.remove(host)
