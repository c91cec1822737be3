import json

import pytest

from ansible_collections.nodeanchor.identity.plugins.module_utils._host.first_boot import await_cloud_init
from ansible_collections.nodeanchor.identity.plugins.module_utils._host.hostname import observe_hostname
from ansible_collections.nodeanchor.identity.plugins.module_utils._host.hostname_guard import (
    check_kubelet_keeps_its_name,
    hold_hostname,
    wanted_hostname,
)
from ansible_collections.nodeanchor.identity.plugins.module_utils._host.transaction import transaction
from ansible_collections.nodeanchor.identity.plugins.module_utils._model.errors import IdentityError
from ansible_collections.nodeanchor.identity.plugins.module_utils._model.host import Identity, Kubelet
from tests.unit.provisioning.fakes import FakeSystem

USER_DATA = "/var/lib/cloud/instance/cloud-config.txt"
VENDOR_DATA = "/var/lib/cloud/instance/vendor-cloud-config.txt"
DROP_IN = "/etc/cloud/cloud.cfg.d/50-own.cfg"


@pytest.fixture
def system(tmp_path):
    files = {
        "/etc/hostname": "# A comment.\nw1\r\n",
        "/etc/hosts": "127.0.0.1 localhost # w2\n10.0.0.2 w2.other",
        "/etc/cloud/cloud.cfg": "preserve_hostname: false\nsystem_info:\n  distro: debian\n",
        "/usr/lib/systemd/system/cloud-final.service": "",
        "/run/cloud-init/instance-data.json": json.dumps({"ds": {"meta_data": {"local-hostname": "w1.example.com"}}}),
    }
    return FakeSystem(tmp_path, files)


def hold(system, name, check_mode=False):
    with transaction(system, check_mode=check_mode) as change:
        hold_hostname(change, name)
    return "".join(change.diff)


WRITERS = {
    "Debian takes the short name": ({}, []),
    "RHEL takes the FQDN": (
        {"/etc/cloud/cloud.cfg": "system_info:\n  distro: rocky\n"},
        [("cloud-init", "w1.example.com")],
    ),
    "asked for the FQDN": ({USER_DATA: "prefer_fqdn_over_hostname: true\n"}, [("cloud-init", "w1.example.com")]),
    "vendor-data's fqdn": ({VENDOR_DATA: "fqdn: old.example.com\n"}, [("cloud-init", "old")]),
    "a dotted hostname": ({USER_DATA: "hostname: 'old.example.com' # why\r\n"}, [("cloud-init", "old")]),
    "a nested key": ({USER_DATA: "write_files:\n- content: |\n    hostname: secret\n"}, []),
    "preserved": ({VENDOR_DATA: "fqdn: old\n", DROP_IN: "preserve_hostname: True\n"}, []),
    "saved on Windows": ({VENDOR_DATA: "fqdn: old\n", DROP_IN: '\ufeff"preserve_hostname": yes\r\n'}, []),
    "user-data beats a drop-in": (
        {USER_DATA: "hostname: old\npreserve_hostname: false\n", DROP_IN: "preserve_hostname: true\n"},
        [("cloud-init", "old")],
    ),
    "disabled": ({VENDOR_DATA: "fqdn: old\n", "/etc/cloud/cloud-init.disabled": ""}, []),
    "a transient name": ({"/etc/hostname": "old\n"}, [("/etc/hostname", "old")]),
    "another case is the same Node": ({"/etc/hostname": "W1\n"}, []),
    "no static name": ({"/etc/hostname": "\n"}, [("DHCP", None)]),
    "dhcpcd": ({"/etc/dhcpcd.conf": "env force_hostname=YES\n"}, [("DHCP", None)]),
    "wicked": ({"/etc/sysconfig/network/dhcp": 'DHCLIENT_SET_HOSTNAME="yes"\n'}, [("DHCP", None)]),
}


@pytest.mark.parametrize(("files", "writers"), WRITERS.values(), ids=WRITERS)
def test_writers_are_listed_until_the_hostname_is_held(system, files, writers):
    system.put(files)
    assert [(each.writer, each.would_set) for each in observe_hostname(system).writers] == writers
    hold(system, "w1")
    assert observe_hostname(system).writers == ()
    assert hold(system, "w1") == ""


def test_the_kernel_command_line_cannot_be_held(system):
    system.put({"/proc/cmdline": "ro systemd.hostname=old quiet\n"})
    hold(system, "w1")
    assert [(each.would_set, each.preventable) for each in observe_hostname(system).writers] == [("old", False)]


def test_unreadable_user_data_is_noted_and_not_guessed_at(system, monkeypatch):
    system.put({VENDOR_DATA: "fqdn: old\n"})
    read = system.read

    def read_without_root(path):
        if path == USER_DATA:
            raise PermissionError(13, "Permission denied", path)
        return read(path)

    monkeypatch.setattr(system, "read", read_without_root)
    unchecked = []
    assert observe_hostname(system, unchecked).writers == ()
    assert unchecked == [f"whether cloud-init would rename the host: {USER_DATA} needs root"]


def test_a_rename_is_predicted_and_then_made(system):
    predicted = hold(system, "w2", check_mode=True)
    assert observe_hostname(system).running == "w1"
    assert hold(system, "w2") == predicted
    assert (observe_hostname(system).running, system.read("/etc/hostname")) == ("w2", "w2\n")
    assert system.read("/etc/hosts").endswith("10.0.0.2 w2.other\n127.0.1.1 w2\n")


def test_a_name_in_dns_keeps_steering_the_kubelets_address(system):
    system.statuses["getent"] = 0
    hold(system, "w1")
    assert "127.0.1.1" not in system.read("/etc/hosts")


@pytest.mark.parametrize("name", ["", "w_1", "w1\n10.0.0.1 api", "-w", "w" * 64])
def test_bad_names(system, name):
    with pytest.raises(IdentityError, match="cannot be set"):
        wanted_hostname(system, name)


def test_localhost_is_not_kept(system):
    system.put({"/proc/sys/kernel/hostname": "localhost.localdomain\n"})
    with pytest.raises(IdentityError, match="Give a name"):
        wanted_hostname(system, None)


@pytest.mark.parametrize(
    ("kubelet", "refused"),
    [
        (Kubelet(registered_name="w1", next_start=Identity()), True),
        (Kubelet(registered_name="w1"), True),
        (Kubelet(active=True, write_refusal="Unknown layout."), True),
        (Kubelet(registered_name="w1", next_start=Identity(node_name="w1")), False),
        (Kubelet(registered_name="w2", next_start=Identity()), False),
        (Kubelet(next_start=Identity()), False),
    ],
)
def test_a_rename_never_cuts_off_a_registered_kubelet(kubelet, refused):
    if refused:
        with pytest.raises(IdentityError, match="registered as w1"):
            check_kubelet_keeps_its_name(kubelet, "w1", "w2")
    else:
        assert check_kubelet_keeps_its_name(kubelet, "w1", "w2") is None


@pytest.mark.parametrize(
    ("status", "problem"),
    [(0, None), (2, None), (127, None), (1, "cloud-init failed"), (124, "cloud-init has not finished after 30 s")],
)
def test_cloud_inits_exit_status(system, status, problem):
    system.statuses["cloud-init status --wait"] = status
    assert await_cloud_init(system, 30) == problem
