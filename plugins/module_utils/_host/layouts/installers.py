"""What differs between installers, as data."""

from __future__ import annotations

from typing import Callable, NamedTuple

from ..disk import Disk
from ..systemd.unit import Unit

UNIT = "kubelet.service"
DROP_INS = f"/etc/systemd/system/{UNIT}.d"


class Installer(NamedTuple):
    layout: str
    recognizes: Callable[[Disk, Unit], bool]
    variable: str | None = None  # The one that takes new flags; with none, they go at the end of ExecStart=.
    generated: tuple[str, ...] = ()  # Files that are rewritten at every start.
    lasting_setting: str | None = None


KUBEADM = Installer("kubeadm", lambda _, unit: "KUBELET_KUBEADM_ARGS" in unit.referenced, "KUBELET_EXTRA_ARGS")
INSTALLERS = (
    Installer(
        "kubespray",
        lambda _, unit: "/etc/kubernetes/kubelet.env" in unit.environment_files and "KUBELET_ARGS" in unit.referenced,
        "KUBELET_ARGS",
        lasting_setting="Kubespray rewrites /etc/kubernetes/kubelet.env at its next run. In its inventory, set "
        "kubelet_address for the address, kube_override_hostname for the name and kubelet_custom_flags for the rest.",
    ),
    Installer(
        "kops",
        lambda _, unit: "DAEMON_ARGS" in unit.referenced and "/etc/sysconfig/kubelet" in unit.environment_files,
        "DAEMON_ARGS",
        lasting_setting="kOps rewrites /etc/sysconfig/kubelet at the next boot. Correct the server's networks or the "
        "InstanceGroup's spec.kubelet, then replace the machine with `kops rolling-update cluster`.",
    ),
    Installer(
        "kubeone-worker",
        lambda _, unit: any("setup_net_env.sh" in line for line in unit.values("ExecStartPre")),
        generated=(f"{DROP_INS}/nodeip.conf", "/etc/kubernetes/nodeip.conf"),
        lasting_setting="machine-controller builds this machine's successor without the change. Make it in "
        "/opt/bin/setup_net_env.sh or kubelet.service in the MachineDeployment's OperatingSystemProfile.",
    ),
    KUBEADM._replace(
        layout="kubeone",
        recognizes=lambda disk, unit: KUBEADM.recognizes(disk, unit) and disk.exists("/etc/kubeone"),
        lasting_setting="KubeOne takes the address and the name from its manifest when it next joins this host. Set "
        "the host's privateAddress and hostname there.",
    ),
    KUBEADM,
)


def rancher_drop_in(distribution: str) -> str:
    return f"/etc/rancher/{distribution}/config.yaml.d/50-rancher.yaml"


def with_kubeadm_installed(disk: Disk) -> Disk:
    """The disk as kubeadm's packages will leave it, as far as the command line goes."""
    defaults = "/etc/default/kubelet" if disk.exists("/etc/debian_version") else "/etc/sysconfig/kubelet"
    settings = (
        "[Service]",
        "Environment=KUBELET_KUBECONFIG_ARGS=--kubeconfig=/etc/kubernetes/kubelet.conf",
        "Environment=KUBELET_CONFIG_ARGS=--config=/var/lib/kubelet/config.yaml",
        "EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env",
        f"EnvironmentFile=-{defaults}",
        "ExecStart=",
        "ExecStart=kubelet $KUBELET_KUBECONFIG_ARGS $KUBELET_CONFIG_ARGS $KUBELET_KUBEADM_ARGS $KUBELET_EXTRA_ARGS",
    )
    packaged = f"/usr/lib/systemd/system/{UNIT}"
    return disk.with_file(packaged, "[Service]\n").with_file(f"{packaged}.d/10-kubeadm.conf", "\n".join(settings))
