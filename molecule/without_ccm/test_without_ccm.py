"""One control plane serves every story here, and each brings its own workers."""

import pytest

from tests.lab import cloud, faults, promises, workload
from tests.lab.cluster import UNINITIALIZED
from tests.lab.commands import holds_for, in_parallel, wait_until
from tests.lab.host import Host
from tests.lab.machine import PRIVATE_NETWORK, SUDO_USER, Link, Machine

OWN_FLAGS = "--max-pods=77 --node-labels=team=storage"
STATUS_PERIOD = 10


@pytest.fixture(scope="module")
def cluster(lab):
    lab.start(Machine("cp1", 5, role="control-plane", nic="enp7s0", kubeadm_kubelet_args={"node-ip": "10.0.0.5"}))
    workload.deploy(lab.cluster)
    return lab.cluster


def test_bad_input_is_named_and_changes_nothing(lab, cluster, join, tmp_path, subtests):
    join(Machine("w1", 11))
    repairable = {"nodeanchor_network": PRIVATE_NETWORK}
    garbled = tmp_path / "garbled.kubeconfig"
    garbled.write_text("clusters: [\n")
    wrong_token = "x" * 64
    cases = {
        "no hosts": ({"inventory": lab.static_inventory([])}, {}, ["no hosts"]),
        "bad token": ({"inventory": lab.hcloud_inventory(), "env": {"HCLOUD_TOKEN": wrong_token}}, {}, ["token"]),
        "absent kubeconfig": ({}, {"nodeanchor_kubeconfig": str(tmp_path / "absent")}, ["kubeconfig", "absent"]),
        "garbled kubeconfig": ({"env": {"KUBECONFIG": str(garbled)}}, {}, ["garbled.kubeconfig"]),
        "malformed network": ({}, {"nodeanchor_network": "10.0.0.0/33"}, ["nodeanchor_network", "10.0.0.0/33"]),
        "unknown opt-in": ({}, {"nodeanchor_allow": "everything"}, ["nodeanchor_allow", "everything"]),
    }
    for name, (options, variables, cause) in cases.items():
        for playbook in ("audit", "repair"):
            with subtests.test(f"{playbook}: {name}"):
                with promises.nothing_changes(lab):
                    result = lab.playbook(playbook, vars={**repairable, **variables}, **options)
                said = " ".join(result.output.lower().split())
                assert result.status != 0
                assert [word for word in cause if word not in said] == []
                assert "traceback" not in said
                assert wrong_token not in said


def assert_public_addresses_move(lab, workers, diff_shows, **options):
    for host in workers:
        assert lab.cluster.addresses(host.name) == [host.machine.public_ip]

    audit = promises.audit(lab, **options)
    assert {(each["code"], each["node"]) for each in audit.findings(severity="error")} == {
        ("address-unexpected", host.name) for host in workers
    }
    for host in workers:
        [finding] = audit.findings(code="address-unexpected", node=host.name)
        assert (finding["found"], finding["expected"]) == (host.machine.public_ip, host.machine.private_ip)
        assert finding["repair"] == "auto"

    repair = promises.repair(lab, diff_shows=diff_shows, **options)
    interfaces = {row["node"]: row["interface"] for row in repair.report["nodes"]}
    pods = workload.pods(lab.cluster)
    for host in workers:
        assert lab.cluster.addresses(host.name) == [host.machine.private_ip]
        assert f"--node-ip={host.machine.private_ip}" in host.kubelet_arguments
        assert interfaces[host.name] == host.machine.nic
        assert "serving" in lab.cluster.kubectl("logs", pods[host.name]["metadata"]["name"])
    return audit


def test_public_addresses_move_to_the_nic_with_the_clouds_mac(lab, cluster, join):
    # Its address is in the network too, so only the MAC tells the two links apart.
    vpn = Link("ens9", "02:00:00:00:00:09", ["10.0.200.1/32"])
    workers = join(
        Machine("w2", 12, nic="ens10", links=[vpn], kubelet_args=OWN_FLAGS),
        Machine("w3", 13, nic="enp7s0", nic_setup="dhcp"),
    )
    assert_public_addresses_move(
        lab,
        workers,
        ["--node-ip=10.0.0.12", "--node-ip=10.0.0.13"],
        inventory=lab.hcloud_inventory(),
        vars={"nodeanchor_network": cloud.NETWORK_NAME},
    )


def test_public_addresses_move_into_the_cidr_with_a_static_inventory(lab, cluster, join):
    workers = join(
        Machine("w4", 14, nic="ens10", hetzner=False, kubelet_args=OWN_FLAGS),
        Machine("w5", 15, nic="enp7s0", hetzner=False, kubeadm_kubelet_args={"node-ip": "203.0.113.15"}),
    )
    # Crossed, so that matching hosts to Nodes by name would give each the other's address.
    inventory = lab.static_inventory(aliases={"cp1": "first", "w4": "w5", "w5": "w4"}, user=SUDO_USER)
    audit = assert_public_addresses_move(
        lab,
        workers,
        ["--node-ip=10.0.0.14", "--node-ip=10.0.0.15"],
        inventory=inventory,
        vars={"nodeanchor_network": PRIVATE_NETWORK},
    )
    assert {row["node"]: row["host"] for row in audit.report["nodes"]} == {"cp1": "first", "w4": "w5", "w5": "w4"}


def test_renamed_host_keeps_its_registered_name_through_a_reboot(lab, cluster, join):
    [host] = join(Machine("w6", 16, kubelet_args=f"--node-ip=10.0.0.16 {OWN_FLAGS}"))
    uid, kubelet = cluster.node("w6")["metadata"]["uid"], host.kubelet_pid
    faults.rename(host, "w6.staging.example.com")

    audit = promises.audit(lab)
    assert host.kubelet_pid == kubelet
    [finding] = audit.findings(severity="error")
    assert (finding["code"], finding["node"], finding["repair"]) == ("name-drift", "w6", "auto")
    assert (finding["expected"], finding["found"]) == ("w6", "w6.staging.example.com")

    promises.repair(lab, diff_shows=["--hostname-override=w6"])
    host.reboot()
    cluster.wait_until_ready(host)
    assert set(cluster.nodes()) == {"cp1", "w6"}
    assert cluster.node("w6")["metadata"]["uid"] == uid
    assert lab.playbook("audit").findings(severity="error") == []


def test_declared_external_ips_appear_and_last(lab, cluster, join):
    [worker] = join(Machine("w7", 17, hetzner=False, kubelet_args=f"--node-ip=10.0.0.17 {OWN_FLAGS}"))
    # The control plane's is on no NIC, as behind 1:1 NAT.
    declared = {"cp1": "198.51.100.5", "w7": worker.machine.public_ip}
    inventory = lab.static_inventory(host_vars={name: {"nodeanchor_external_ip": ip} for name, ip in declared.items()})

    def addresses_are_right():
        return all(
            cluster.addresses(name, "ExternalIP") == [ip] and cluster.addresses(name) == [lab[name].machine.private_ip]
            for name, ip in declared.items()
        )

    audit = promises.audit(lab, inventory=inventory)
    assert {(each["code"], each["node"], each["repair"]) for each in audit.findings(severity="error")} == {
        ("external-ip-missing", name, "own_addresses") for name in declared
    }
    assert lab.playbook("repair", inventory=inventory).codes(severity="error") == {"external-ip-missing"}
    assert "--cloud-provider=external" not in worker.kubelet_arguments

    allowed = {"nodeanchor_allow": "own_addresses"}
    promises.repair(
        lab, diff_shows=["--cloud-provider=external", *declared.values()], inventory=inventory, vars=allowed
    )
    assert holds_for(addresses_are_right, 60)

    in_parallel(Host.reboot, lab.hosts)
    cluster.wait_until_ready(*lab.hosts)
    assert holds_for(addresses_are_right, 2 * STATUS_PERIOD)
    assert [name for name in declared if UNINITIALIZED in cluster.taints(name)] == []
    pod = workload.pods(cluster)["w7"]["metadata"]["name"]
    wait_until(lambda: "serving" in cluster.kubectl("logs", pod), "the workload runs again")
