from random import Random

import pytest

from ansible_collections.nodeanchor.identity.plugins.module_utils._model.host import Identity
from tests.lab import layouts
from tests.lab.random_units import VALUES, random_kubeadm
from tests.unit.layouts.fake_host import JOINED, PRIVATE, PRIVATE_V6, PUBLIC

DEFAULTS = "/etc/default/kubelet"
SETTINGS = dict(zip(VALUES, ("node_name", "node_ip", "cloud_provider", "provider_id"), strict=True))


def split(argv):
    """The identity and the other words, worked out apart from the collection."""
    identity, others, words = {}, [], iter(argv)
    for word in words:
        name, equals, value = word.removeprefix("--").partition("=")
        if name in SETTINGS:
            identity[SETTINGS[name]] = (value if equals else next(words)) or None
        else:
            others.append(word)
    return Identity(**identity), others


@pytest.mark.parametrize("name", layouts.standalone("", ""))
def test_every_layout_takes_changes_and_removals_and_a_second_run_does_nothing(host, name):
    host.put({**JOINED, **layouts.standalone("w1", PUBLIC)[name]}).start()
    others = split(host.argv())[1]
    wanted = {"node_name": "w1", "node_ip": f"{PRIVATE},{PRIVATE_V6}", "cloud_provider": "external"}
    for settings in (wanted, {**wanted, "node_ip": PRIVATE, "cloud_provider": ""}, {"node_name": "", "node_ip": ""}):
        before = host.files()
        predicted = host.apply(check=True, **settings)
        assert host.files() == before
        assert host.apply(**settings) == predicted
        assert predicted["restarted"]
        identity = Identity(**{key: value or None for key, value in settings.items()})
        assert split(host.argv()) == (identity, others)
        assert (host.kubelet.running, host.kubelet.shadowed) == (identity, ())
        assert not host.apply(**settings)["changed"]
    assert host.restarts == 3


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("KUBELET_EXTRA_ARGS=\n", 'KUBELET_EXTRA_ARGS="--node-ip=10.0.0.11"\n'),
        ("KUBELET_EXTRA_ARGS=''\r\n", "KUBELET_EXTRA_ARGS='--node-ip=10.0.0.11'\r\n"),
        ("# \udce9\r\nA=b", '# \udce9\r\nA=b\r\nKUBELET_EXTRA_ARGS="--node-ip=10.0.0.11"\r\n'),
        ('KUBELET_EXTRA_ARGS="--v=2 \\\n --a=b"\n', 'KUBELET_EXTRA_ARGS="--v=2 \\\n --a=b --node-ip=10.0.0.11"\n'),
        ("KUBELET_EXTRA_ARGS=--node-ip  '1.1.1.1' --v=2 ", "KUBELET_EXTRA_ARGS=--node-ip  '10.0.0.11' --v=2 "),
        ("KUBELET_EXTRA_ARGS=--node-ip= --v=2", "KUBELET_EXTRA_ARGS=--node-ip=10.0.0.11 --v=2"),
    ],
)
def test_every_other_byte_and_the_mode_stay(worker, before, after):
    files = worker.put({DEFAULTS: before}).files()
    worker.path(DEFAULTS).chmod(0o640)
    worker.apply(node_ip=PRIVATE)
    assert worker.files() == {**files, DEFAULTS: after}
    assert worker.path(DEFAULTS).stat().st_mode & 0o777 == 0o640


def test_another_spelling_of_the_same_address_is_left_alone(worker):
    worker.put({DEFAULTS: "KUBELET_EXTRA_ARGS=--node-ip=FD00:0::11\n"}).start()
    assert not worker.apply(node_ip=PRIVATE_V6)["changed"]


def test_a_variable_that_another_flag_shares_is_not_changed(worker):
    command = "/usr/bin/kubelet $KUBELET_KUBEADM_ARGS --node-ip=${IP} --address=${IP}"
    drop_in = f"[Service]\nEnvironment=IP={PUBLIC}\nExecStart=\nExecStart={command}\n"
    worker.put({f"{layouts.LOCAL_UNIT}.d/20-own.conf": drop_in}).apply(node_ip=PRIVATE)
    identity, others = split(worker.argv())
    assert (identity.node_ip, others[-1]) == (PRIVATE, f"--address={PUBLIC}")


def test_a_packaged_file_is_overridden_and_never_edited(worker):
    packaged = worker.read(layouts.KUBEADM_DROP_IN).replace("config.yaml", f"config.yaml --node-ip={PUBLIC}")
    worker.put({layouts.KUBEADM_DROP_IN: packaged}).apply(node_ip=PRIVATE)
    assert (worker.read(layouts.KUBEADM_DROP_IN), worker.kubelet.sources) == (packaged, {"node_ip": DEFAULTS})


@pytest.mark.parametrize("flatcar", [False, True])
def test_a_kubeone_workers_pin_outlives_the_regenerated_file(host, flatcar):
    files = layouts.kubeone_worker("w1", PRIVATE)
    generated = f"{layouts.LOCAL_UNIT}.d/nodeip.conf"
    if flatcar:
        del files[generated]
        generated = "/etc/kubernetes/nodeip.conf"
        files[generated] = f"KUBELET_NODE_IP={PRIVATE}\nKUBELET_HOSTNAME=w1\n"
        files[layouts.LOCAL_UNIT] = files[layouts.LOCAL_UNIT].replace("/etc/environment", generated)
    result = host.put({**JOINED, **files}).start().apply(node_ip=PRIVATE, node_name="w1")
    assert (result["changed"], result["restarted"]) == (True, False)
    host.put({generated: files[generated].replace(PRIVATE, PUBLIC).replace("w1", "other")})
    assert (host.kubelet.next_start, host.kubelet.shadowed) == (Identity("w1", PRIVATE), ())


def test_a_name_from_the_hostname_specifier_is_replaced_by_the_name(worker):
    drop_in = f"{layouts.LOCAL_UNIT}.d/20-own.conf"
    worker.put({drop_in: "[Service]\nEnvironment=KUBELET_CONFIG_ARGS=--hostname-override=%H\n"}).apply(node_name="w1")
    assert worker.put({"/proc/sys/kernel/hostname": "renamed"}).kubelet.next_start.node_name == "w1"


def test_a_pin_before_the_install_leaves_the_packages_files_alone_and_then_counts(host):
    before = host.files()
    host.apply(installer="kubeadm", node_name="w1", node_ip=PUBLIC)
    host.apply(installer="kubeadm", node_ip=PRIVATE)
    assert set(host.files()) - set(before) == {f"{layouts.LOCAL_UNIT}.d/20-nodeanchor.conf"}
    host.put({**layouts.kubeadm(), DEFAULTS: "KUBELET_EXTRA_ARGS=--v=2\n"})
    identity, others = split(host.argv())
    assert identity == Identity("w1", PRIVATE)
    assert {"--config=/var/lib/kubelet/config.yaml", "--v=2"} <= set(others)
    assert not host.apply(installer="kubeadm", node_name="w1", node_ip=PRIVATE)["changed"]


def test_the_diff_hides_a_proxy_password_on_the_changed_line(worker):
    line = f'Environment=HTTP_PROXY=http://me:s3cret@proxy "KUBELET_CONFIG_ARGS=--node-ip={PUBLIC}"'
    diff = worker.put({f"{layouts.LOCAL_UNIT}.d/20-own.conf": f"[Service]\n{line}\n"}).apply(node_ip=PRIVATE)["diff"]
    assert f"--node-ip={PRIVATE}" in diff
    assert "s3cret" not in diff


@pytest.mark.parametrize("seed", range(100))
def test_after_any_edit_all_other_settings_resolve_as_before(host, seed):
    random = Random(seed)
    host.put(random_kubeadm(random))
    identity, others = split(host.argv())
    for _ in range(3):
        flag = random.choice(list(VALUES))
        value = random.choice((*VALUES[flag], ""))
        host.apply(**{SETTINGS[flag]: value})
        identity = Identity(**{**vars(identity), SETTINGS[flag]: value or None})
        assert split(host.argv()) == (identity, others)
        assert not host.apply(**{SETTINGS[flag]: value})["changed"]
