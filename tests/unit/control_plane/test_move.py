"""The steps on the host: what they change, what they refuse, and that each can be interrupted."""

import contextlib
import itertools
import os
import subprocess
import sys
from types import SimpleNamespace

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import serialization

from ansible_collections.nodeanchor.identity.plugins.module_utils._host.certificates import read_certificates
from ansible_collections.nodeanchor.identity.plugins.module_utils._host.control_plane import (
    backup,
    etcd,
    kubeconfigs,
    move,
    processes,
)
from ansible_collections.nodeanchor.identity.plugins.module_utils._host.control_plane.manifests import read_manifests
from ansible_collections.nodeanchor.identity.plugins.module_utils._host.transaction import Transaction, transaction
from ansible_collections.nodeanchor.identity.plugins.module_utils._model.errors import IdentityError
from ansible_collections.nodeanchor.identity.plugins.module_utils._model.host import Address, HostNetwork, Link
from tests.unit.control_plane import fake_plane
from tests.unit.control_plane.fake_plane import API_MANIFEST, ETCD_MANIFEST, LOCAL, NEW, OLD, PKI, Plane

TWO_OTHERS = ("10.0.0.6", "10.0.0.7")
CP2, CP3 = (f"https://{address}:2379" for address in TWO_OTHERS)


@pytest.fixture(autouse=True)
def _stand_ins(monkeypatch):
    def network(plane):
        return HostNetwork((Link("ens10", addresses=tuple(Address(ip, 32) for ip in plane.held)),))

    monkeypatch.setattr(move, "observe_network", network)
    monkeypatch.setattr(move, "stop_service", lambda plane, unit: None)
    monkeypatch.setattr(move, "stop_components", lambda plane, manifests: plane.stop())
    monkeypatch.setattr(move, "start_service", lambda plane, unit: plane.start())
    monkeypatch.setattr(move, "POLL_SECONDS", 0)
    monkeypatch.setattr(move, "ELECTION_SECONDS", 0)
    for module in (move, etcd):
        monkeypatch.setattr(module, "Client", lambda plane, *files: plane)


def run(plane, *steps, check_mode=False, **options):
    """Returns the diff."""
    defaults = {"old": OLD, "new": NEW, "unit": "kubelet", "peers": [], "node_ip_file": None, "restart": True}
    with transaction(plane, "run", check_mode) as opened:
        for step in steps or ("save", "mend", "start"):
            move.run_step(opened, {"step": step, "wait": 5, **defaults, **options})
    return "".join(opened.diff)


def saved(plane, name):
    (path,) = plane.glob(f"/var/lib/nodeanchor/backups/*/{name}")
    return plane.path(path)


def assert_moved(plane):
    issuer = f"--service-account-issuer=https://{OLD}"
    expected = fake_plane.API_SERVER.replace(f"{OLD}\n", f"{NEW}\n").replace(f"endpoint: {OLD}", f"endpoint: {NEW}")
    assert issuer in expected
    assert plane.read(API_MANIFEST) == expected
    assert plane.read(ETCD_MANIFEST) == fake_plane.ETCD.replace(OLD, NEW)
    assert plane.read("/etc/kubernetes/scheduler.conf") == fake_plane.kubeconfig(OLD).replace(f"//{OLD}", f"//{NEW}")
    assert plane.read("/etc/kubernetes/admin.conf") == fake_plane.kubeconfig("10.0.0.1")
    assert NEW in plane.read("/var/lib/kubelet/kubeadm-flags.env")
    assert plane.members[0]["peerURLs"] == [f"https://{NEW}:2380"]
    assert set(read_certificates(plane, f"{PKI}/apiserver.crt")[0].ips) == {"10.96.0.1", "10.0.0.50", NEW}
    for name in ("apiserver", "etcd/server", "etcd/peer"):
        certificate = x509.load_pem_x509_certificate(plane.path(f"{PKI}/{name}.crt").read_bytes())
        key = serialization.load_pem_private_key(plane.path(f"{PKI}/{name}.key").read_bytes(), None)
        assert certificate.public_key() == key.public_key()


def test_the_only_member_has_its_data_saved_and_is_updated_once_it_runs(tmp_path):
    plane = Plane(tmp_path)
    run(plane, "save", "mend")
    assert plane.events == ["stop"]
    assert saved(plane, "etcd-member/snap/db").read_bytes() == plane.path(fake_plane.DATABASE).read_bytes()
    assert saved(plane, "kubernetes/manifests/etcd.yaml").read_text() == fake_plane.ETCD
    run(plane, "start")
    assert_moved(plane)


def test_one_of_three_takes_its_snapshot_from_another_member(tmp_path):
    plane = Plane(tmp_path, TWO_OTHERS)
    plane.start()
    run(plane, "save", "mend")
    assert plane.events == ["stop", "update"]
    assert saved(plane, "etcd-snapshot.db").read_bytes().startswith(f"data of {CP2}".encode())
    assert_moved(plane)


def test_a_finished_move_is_not_repeated(tmp_path):
    plane = Plane(tmp_path, TWO_OTHERS)
    run(plane)
    assert run(plane, "mend", "start") == ""
    assert plane.events == ["stop", "update"]


@pytest.mark.parametrize("others", [(), TWO_OTHERS])
def test_check_mode_changes_nothing_and_shows_what_a_run_does(tmp_path, others):
    plane = Plane(tmp_path, others)
    before = plane.files()
    predicted = run(plane, check_mode=True)
    assert (plane.files(), plane.events, plane.glob("/var/lib/nodeanchor")) == (before, [], [])
    done = run(plane)
    assert sorted(line for line in predicted.splitlines() if not line.startswith("save")) == sorted(
        line for line in done.splitlines() if not line.startswith("save")
    )
    assert fake_plane.SECRET not in done
    assert "BEGIN" not in done


@pytest.mark.parametrize("others", [(), TWO_OTHERS])
def test_it_can_be_killed_before_any_write(tmp_path, monkeypatch, others):
    write = Transaction.write
    for survived in itertools.count():
        plane, calls = Plane(tmp_path / str(survived), others), itertools.count()

        def dying(*arguments, limit=survived, calls=calls, **options):
            if next(calls) == limit:
                raise KeyboardInterrupt
            write(*arguments, **options)

        monkeypatch.setattr(Transaction, "write", dying)
        with contextlib.suppress(KeyboardInterrupt):
            run(plane)
            break
        run(plane, "mend", "start")
        assert_moved(plane)
    assert survived == 10


def test_an_old_address_that_the_host_still_has_stays_where_it_is_still_used(tmp_path):
    plane = Plane(tmp_path)
    plane.held.add(OLD)
    run(plane)
    assert {OLD, NEW} <= set(read_certificates(plane, f"{PKI}/apiserver.crt")[0].ips)
    assert {OLD, NEW} <= set(read_certificates(plane, f"{PKI}/etcd/peer.crt")[0].ips)
    assert OLD not in read_certificates(plane, f"{PKI}/etcd/server.crt")[0].ips


@pytest.mark.parametrize("others", [(), TWO_OTHERS])
def test_undo_brings_back_the_files_and_the_peer_url(tmp_path, others):
    plane = Plane(tmp_path, others)
    plane.held.add(OLD)
    before = plane.files()
    run(plane, "save", "mend", "start", "undo")
    run(plane, "start", old=NEW, new=OLD)
    assert plane.files() == before
    assert plane.members[0]["peerURLs"] == [f"https://{OLD}:2380"]
    assert plane.events.count("stop") == 2


def test_kubeadm_is_told_the_lifetime_key_type_and_domain_of_the_old_certificate(tmp_path):
    plane = Plane(tmp_path)
    run(plane)
    api_server, etcd_server, _ = plane.kubeadm_configs
    assert (api_server["certificateValidityPeriod"], etcd_server["certificateValidityPeriod"]) == ("80000h", "8760h")
    assert (api_server["encryptionAlgorithm"], api_server["networking"]["dnsDomain"]) == ("ECDSA-P256", "corp.test")


def test_an_older_kubeadm_gets_the_configuration_that_it_knows(tmp_path):
    plane = Plane(tmp_path)
    plane.kubeadm = "v1.30.2"
    run(plane)
    assert plane.kubeadm_configs[0]["apiVersion"] == "kubeadm.k8s.io/v1beta3"
    assert "certificateValidityPeriod" not in plane.kubeadm_configs[0]


def use_external_etcd(plane, address):
    plane.path(ETCD_MANIFEST).unlink()
    plane.put(API_MANIFEST, fake_plane.API_SERVER.replace(LOCAL, f"https://{address}:2379"))


def test_an_external_etcd_elsewhere_is_left_alone(tmp_path):
    plane = Plane(tmp_path)
    use_external_etcd(plane, "10.0.0.50")
    run(plane, "save", "mend")
    assert f"--advertise-address={NEW}" in plane.read(API_MANIFEST)
    assert (plane.events, len(plane.kubeadm_configs)) == (["stop"], 1)


def forget_the_third(plane):
    plane.members.pop()
    del plane.answering[CP3]


REFUSALS = {
    "needs 2 of its 3 members, and 1 of the others": lambda plane: plane.answering.pop(CP3),
    "needs 2 of its 3 members, and 0 of the others": lambda plane: plane.answering.clear(),
    "and 1 of the others are healthy": lambda plane: plane.answering.update({CP3: plane.members[1]}),
    "Join a third control plane": forget_the_third,
    "needs 2 of its 2 members": lambda plane: plane.members[2].update(isLearner=True),
    "no longer a member": lambda plane: plane.members.pop(0),
    f"still lists {NEW} for cp2": lambda plane: plane.members[1].update(peerURLs=[f"https://{NEW}:2380"]),
    f"without {PKI}/etcd/ca.key": lambda plane: plane.path(f"{PKI}/etcd/ca.key").unlink(),
    "kubeadm is not installed": lambda plane: setattr(plane, "kubeadm", None),
    "which is not a release": lambda plane: setattr(plane, "kubeadm", "devel"),
    "peer.crt is missing": lambda plane: plane.path(f"{PKI}/etcd/peer.crt").unlink(),
    "has no --data-dir": lambda plane: plane.put(ETCD_MANIFEST, fake_plane.ETCD.replace("--data-dir", "--wal-dir")),
    "external etcd has a member": lambda plane: use_external_etcd(plane, OLD),
    f"does not have the address {NEW}": lambda plane: plane.held.clear(),
    "db does not exist": lambda plane: plane.path(fake_plane.DATABASE).unlink(),
    "no kubeadm control plane": lambda plane: plane.path(API_MANIFEST).unlink(),
}


@pytest.mark.parametrize("step", ["save", "mend"])
@pytest.mark.parametrize("message", REFUSALS)
def test_each_step_refuses_before_it_changes_anything(tmp_path, step, message):
    plane = Plane(tmp_path, TWO_OTHERS)
    REFUSALS[message](plane)
    before = plane.files()
    with pytest.raises(IdentityError, match=message):
        run(plane, step)
    assert (plane.files(), plane.events) == (before, [])


def test_a_certificate_that_would_lose_a_name_is_not_installed(tmp_path, monkeypatch):
    plane, pair = Plane(tmp_path), fake_plane.pair
    monkeypatch.setattr(fake_plane, "pair", lambda subject, names: pair(subject, set(names) - {"10.0.0.50"}))
    before = plane.files()
    with pytest.raises(IdentityError, match=r"will not put 10\.0\.0\.50 into"):
        run(plane)
    assert (plane.files(), plane.events) == (before, [])


def test_a_disk_from_before_the_others_joined_is_not_taken_for_the_only_member(tmp_path):
    with pytest.raises(IdentityError, match="knows no other member"):
        run(Plane(tmp_path), peers=list(TWO_OTHERS))


def test_members_that_moved_meanwhile_are_found_through_one_that_did_not(tmp_path):
    plane = Plane(tmp_path, TWO_OTHERS)
    plane.members[2].update(fake_plane.member(3, "10.0.0.8"))
    plane.answering["https://10.0.0.8:2379"] = plane.answering.pop(CP3)
    run(plane)
    assert_moved(plane)


def test_members_that_have_all_moved_are_still_found_once_its_own_has_stopped(tmp_path):
    plane = Plane(tmp_path, TWO_OTHERS)
    for number, each in enumerate(plane.members[1:], 2):
        each.update(fake_plane.member(number, f"10.0.1.{number}"))
    plane.answering = {each["clientURLs"][0]: each for each in plane.members[1:]}
    plane.start()
    run(plane, peers=list(TWO_OTHERS))
    assert_moved(plane)


@pytest.mark.parametrize("steps", [("save",), ("save", "mend", "start")])
def test_it_goes_back_without_quorum_since_its_own_member_may_complete_one(tmp_path, steps):
    plane = Plane(tmp_path, TWO_OTHERS)
    plane.held.add(OLD)
    before = plane.files()
    run(plane, *steps)
    del plane.answering[CP3]
    run(plane, "undo")
    run(plane, "start", old=NEW, new=OLD)
    assert plane.files() == before
    assert plane.members[0]["peerURLs"] == [f"https://{OLD}:2380"]


def test_quorum_lost_after_the_stop_changes_no_file(tmp_path, monkeypatch):
    plane = Plane(tmp_path, TWO_OTHERS)
    monkeypatch.setattr(plane, "stop", lambda: plane.answering.pop(CP3))
    before = plane.files()
    with pytest.raises(IdentityError, match="lost its quorum"):
        run(plane)
    assert (plane.files(), plane.events) == (before, [])


def test_a_healthy_member_with_a_stale_peer_url_does_not_pass_the_gate(tmp_path, monkeypatch):
    plane = Plane(tmp_path)
    monkeypatch.setattr(etcd.Etcd, "set_peer_urls", lambda *arguments: None)
    with pytest.raises(IdentityError, match=f"etcd still lists cp1 at {OLD}"):
        run(plane, wait=0)


def test_a_cut_off_snapshot_is_not_kept(tmp_path):
    plane = Plane(tmp_path, TWO_OTHERS)
    plane.snapshot_is_whole = False
    with pytest.raises(IdentityError, match="incomplete"):
        run(plane)
    assert [path.rpartition("/")[2] for path in plane.glob("/var/lib/nodeanchor/backups/*/*")] == ["kubernetes"]


def test_a_backup_does_not_fill_the_disk(tmp_path, monkeypatch):
    monkeypatch.setattr(backup.shutil, "disk_usage", lambda path: SimpleNamespace(free=2**20))
    with pytest.raises(IdentityError, match="1 MiB are free"):
        run(Plane(tmp_path), "save")


@pytest.mark.parametrize(("new", "message"), [("fd00::4", "one family"), (OLD, "another"), ("a;b", "not an IP")])
def test_bad_addresses_are_named(tmp_path, new, message):
    with pytest.raises(IdentityError, match=message):
        run(Plane(tmp_path), new=new)


@pytest.fixture
def restarts(monkeypatch):
    restarts = []
    state = SimpleNamespace(active=True, started=1, started_at=1000)
    monkeypatch.setattr(kubeconfigs, "service_states", lambda system, unit: [state])
    monkeypatch.setattr(kubeconfigs, "apply_identity", lambda opened, request: restarts.append(request.restart))
    monkeypatch.setattr(kubeconfigs, "_accepts", lambda url: True)
    return restarts


@pytest.mark.parametrize(("address", "written", "count"), [(OLD, 0, 1), (NEW, 1001, 1), (NEW, 999, 0)])
def test_a_follower_restarts_if_its_kubeconfig_is_newer_than_its_kubelet(tmp_path, restarts, address, written, count):
    plane, path = Plane(tmp_path), "/etc/kubernetes/scheduler.conf"
    plane.put(path, fake_plane.kubeconfig(address))
    os.utime(plane.path(path), (written, written))
    run(plane, "repoint")
    assert f"server: https://{NEW}:6443" in plane.read(path)
    assert restarts == ["always"] * count


def test_a_follower_keeps_a_way_that_works_if_the_new_one_does_not(tmp_path, restarts, monkeypatch):
    monkeypatch.setattr(kubeconfigs, "_accepts", lambda url: OLD in url)
    plane = Plane(tmp_path)
    before = plane.files()
    with pytest.raises(IdentityError, match=f"but not https://{NEW}:6443"):
        run(plane, "repoint")
    assert (plane.files(), restarts) == (before, [])


@pytest.mark.usefixtures("restarts")
@pytest.mark.parametrize("restarted", [True, False])
def test_a_followers_failed_restart_is_an_error_and_a_refused_one_is_not(tmp_path, monkeypatch, restarted):
    states = iter(SimpleNamespace(active=True, started=number, started_at=0) for number in (1, 1 + restarted))

    def fail(opened, request):
        raise IdentityError("no luck")

    monkeypatch.setattr(kubeconfigs, "service_states", lambda system, unit: [next(states)])
    monkeypatch.setattr(kubeconfigs, "apply_identity", fail)
    if restarted:
        with pytest.raises(IdentityError, match="no luck"):
            run(Plane(tmp_path), "repoint")
    else:
        assert "no restart of kubelet: no luck" in run(Plane(tmp_path), "repoint")


def test_a_process_that_survives_both_signals_is_an_error(tmp_path, monkeypatch):
    signals = []
    monkeypatch.setattr(processes, "GRACE_SECONDS", 0)
    monkeypatch.setattr(processes, "_running", lambda system, manifests: [4711])
    monkeypatch.setattr(processes, "os", SimpleNamespace(kill=lambda pid, how: signals.append(how.name)))
    with pytest.raises(IdentityError, match="process 4711 does not end"):
        processes.stop_components(Plane(tmp_path), {})
    assert signals == ["SIGTERM", "SIGKILL"]


def test_only_the_static_pods_processes_are_stopped(tmp_path):
    """Each entry of this /proc is a child of the test."""
    plane = Plane(tmp_path)
    kinds = {"static": ("/var/lib/etcd", "host"), "other data": ("/data", "host"), "in a pod": ("/var/lib/etcd", "pod")}
    plane.path("/proc/self/ns").mkdir(parents=True)
    plane.path("/proc/self/ns/net").symlink_to("host")
    with contextlib.ExitStack() as stack:
        children = {}
        for kind, (data, network) in kinds.items():
            command = ["etcd", "-c", "print(flush=True); input()", f"--data-dir={data}"]
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
            child = children[kind] = stack.enter_context(subprocess.Popen(command, executable=sys.executable, **pipes))
            child.stdout.readline()
            plane.path(f"/proc/{child.pid}/ns").mkdir(parents=True)
            plane.path(f"/proc/{child.pid}/ns/net").symlink_to(network)
            plane.path(f"/proc/{child.pid}/cmdline").symlink_to(f"/proc/{child.pid}/cmdline")
        processes.stop_components(plane, read_manifests(plane))
        assert children.pop("static").wait(60) < 0
        assert [child.poll() for child in children.values()] == [None, None]
