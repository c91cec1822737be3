"""Finding and replacing an address, and reading etcd's members from its database."""

import struct

import pytest

from ansible_collections.nodeanchor.identity.plugins.module_utils._host.control_plane.addresses import (
    addresses_in,
    replace_address,
)
from ansible_collections.nodeanchor.identity.plugins.module_utils._host.control_plane.bolt import read_bucket
from ansible_collections.nodeanchor.identity.plugins.module_utils._host.control_plane.manifests import flags_in
from ansible_collections.nodeanchor.identity.plugins.module_utils._host.control_plane.observe import (
    observe_control_plane,
)
from ansible_collections.nodeanchor.identity.plugins.module_utils._host.system import System
from ansible_collections.nodeanchor.identity.plugins.module_utils._host.transaction import transaction
from ansible_collections.nodeanchor.identity.plugins.module_utils._model.errors import IdentityError
from tests.unit.control_plane import fake_plane
from tests.unit.control_plane.fake_plane import API_MANIFEST, ETCD_MANIFEST, NEW, OLD, PKI, Plane, database, leaf_page


@pytest.mark.parametrize(
    "text",
    ["{}", "https://{}:6443", "--a={}\r\n", '"{}"', "a=https://{}:2380,b=https://10.0.0.50:2380", "host: {}", "x,{},y"],
)
def test_a_whole_address_is_replaced(text):
    assert replace_address(text.format(OLD), OLD, NEW) == text.format(NEW)


@pytest.mark.parametrize(
    "text",
    [
        "10.0.0.50 110.0.0.5 10.0.0.5.nip.io 1.10.0.0.5 10a0b0c5 etcd:v10.0.0.5",
        f"- --service-account-issuer=https://{OLD}:6443",
        f"- --api-audiences\n- https://{OLD}",
        f"- name: service-account-issuer\n  value: https://{OLD}:6443",
    ],
)
def test_look_alikes_and_token_issuers_stay(text):
    assert replace_address(text, OLD, NEW) == text


def test_ipv6_is_matched_by_value():
    text = "https://[fd00:0::5]:2380 --a=FD00::5 fd00::50 fd00::5:1 [::1]"
    assert replace_address(text, "fd00::5", "fd00::4") == "https://[fd00::4]:2380 --a=fd00::4 fd00::50 fd00::5:1 [::1]"
    assert addresses_in(text) == ("fd00::5", "fd00::50", "fd00::5:1")


def test_a_listener_on_both_addresses_ends_with_one():
    assert replace_address(f"--l=https://{OLD}:2379,https://{NEW}:2379", OLD, NEW) == f"--l=https://{NEW}:2379"


@pytest.mark.parametrize(
    "text",
    [
        "- --name=cp1\r\n",
        '- "--name=cp1"',
        "- --name\n    - 'cp1'",
        '["etcd", "--name=cp1"]',
        "- --name=cp1 # --name=x",
    ],
)
def test_a_flag_is_read_however_it_is_written(text):
    assert flags_in(text) == {"name": "cp1"}


def test_a_worker_has_no_control_plane(tmp_path):
    assert observe_control_plane(System(str(tmp_path))) is None
    (tmp_path / "etc/kubernetes/manifests").mkdir(parents=True)
    (tmp_path / "etc/kubernetes/manifests/nginx-proxy.yml").touch()
    assert observe_control_plane(System(str(tmp_path))) is None


def test_every_holder_is_listed_and_only_its_own_address_must_be_on_the_host(tmp_path):
    plane = Plane(tmp_path)
    plane.put("/var/lib/kubelet/config.yaml", f"address: {OLD}\nclusterDNS:\n- 10.96.0.10\n")
    seen = observe_control_plane(plane)
    assert (seen.advertise_address, seen.etcd_peer_address) == (OLD, OLD)
    assert (seen.has_ca_key, seen.external_etcd) == (True, False)
    assert {holder.path for holder in seen.holders if OLD in holder.addresses} == {
        API_MANIFEST,
        ETCD_MANIFEST,
        *(f"{PKI}/{name}.crt" for name in ("apiserver", "etcd/server", "etcd/peer")),
        "/etc/kubernetes/scheduler.conf",
        "/var/lib/kubelet/config.yaml",
    }
    assert {address for holder in seen.holders if holder.own for address in holder.addresses} == {OLD}
    assert fake_plane.SECRET not in repr(seen)


def test_an_advertised_vip_is_not_its_own_address(tmp_path):
    plane = Plane(tmp_path)
    plane.put(API_MANIFEST, fake_plane.API_SERVER.replace(f"--advertise-address={OLD}", "--advertise-address=10.0.0.9"))
    holders = observe_control_plane(plane).holders
    assert [holder.own for holder in holders if "10.0.0.9" in holder.addresses] == [False]


def test_a_missing_etcd_ca_key_and_an_interrupted_move_are_seen(tmp_path):
    plane = Plane(tmp_path)
    plane.path(f"{PKI}/etcd/ca.key").unlink()
    with transaction(plane, "run") as opened:
        opened.note("readdress", {"old": OLD, "new": NEW})
    seen = observe_control_plane(plane)
    assert (seen.has_ca_key, seen.unfinished_move) == (False, (OLD, NEW))


def test_a_bucket_of_several_pages_is_read_whole(tmp_path):
    branch = struct.pack("=QHHIIIQIIQ", 3, 1, 2, 0, 0, 0, 4, 0, 0, 5)
    root = leaf_page(2, [(b"members", struct.pack("=QQ", 3, 0))])
    (tmp_path / "db").write_bytes(database(root, branch, leaf_page(4, [(b"a", b"1")]), leaf_page(5, [(b"b", b"2")])))
    assert read_bucket(tmp_path / "db", b"members") == [b"1", b"2"]


@pytest.mark.parametrize("content", [b"", b"x" * 9000, database(), database(leaf_page(2, []))], ids=len)
def test_a_damaged_database_is_named(tmp_path, content):
    (tmp_path / "db").write_bytes(content)
    with pytest.raises(IdentityError, match="db cannot be read as an etcd database"):
        read_bucket(tmp_path / "db", b"members")
