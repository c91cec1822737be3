from tests.lab import cgroups
from tests.lab.cgroups import Hierarchy


def test_on_v1_the_lab_nests_in_the_callers_groups(tmp_path):
    for name in ("cpu,cpuacct", "memory", "systemd", "unified"):
        (tmp_path / name).mkdir()
    (tmp_path / "cpu").symlink_to("cpu,cpuacct")
    membership = "4:rdma:/\n3:cpu,cpuacct:/\n2:memory:/ci/job:7\n1:name=systemd:/user.slice\n0::/user.slice\n"
    assert cgroups.hierarchies(membership, tmp_path) == [
        Hierarchy("cpu,cpuacct", "cgroup", "cpu,cpuacct", ""),
        Hierarchy("memory", "cgroup", "memory", "ci/job:7"),
        Hierarchy("systemd", "cgroup", "none,name=systemd", "user.slice"),
        Hierarchy("unified", "cgroup2", "", "user.slice"),
    ]
    assert cgroups.missing_controllers(tmp_path) == {"cpuset", "pids"}


def test_on_v2_the_lab_sits_at_the_root_and_needs_controllers_handed_down(tmp_path):
    (tmp_path / "cgroup.controllers").write_text("cpuset cpu io memory pids\n")
    (tmp_path / "cgroup.subtree_control").write_text("cpu memory pids\n")
    assert cgroups.hierarchies("0::/user.slice/session-1.scope\n", tmp_path) == [Hierarchy("", "cgroup2", "", "")]
    assert cgroups.missing_controllers(tmp_path) == {"cpuset"}
