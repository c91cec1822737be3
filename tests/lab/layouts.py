"""Each installer's files, modelled on its templates. The installers themselves do not run in the lab."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from tests.lab.host import Host

Files = dict[str, str]
LOCAL_UNIT = "/etc/systemd/system/kubelet.service"
PACKAGED_UNIT = "/usr/lib/systemd/system/kubelet.service"
KUBEADM_DROP_IN = f"{PACKAGED_UNIT}.d/10-kubeadm.conf"
KUBEADM_FLAGS = "/var/lib/kubelet/kubeadm-flags.env"
_ROOTFS = Path(__file__).with_name("rootfs")
_RESTART = "Restart=always\nRestartSec=1\n\n[Install]\nWantedBy=multi-user.target\n"
_CONFIG, _KUBECONFIG = "--config=/var/lib/kubelet/config.yaml", "--kubeconfig=/etc/kubernetes/kubelet.conf"


def kubeadm(defaults: str = "/etc/default/kubelet") -> Files:
    drop_in = (_ROOTFS / KUBEADM_DROP_IN.lstrip("/")).read_text()
    return {
        PACKAGED_UNIT: (_ROOTFS / PACKAGED_UNIT.lstrip("/")).read_text(),
        KUBEADM_DROP_IN: drop_in.replace("/etc/default/kubelet", defaults),
        KUBEADM_FLAGS: 'KUBELET_KUBEADM_ARGS="--node-labels=tier=a"\n',
        defaults: "KUBELET_EXTRA_ARGS=\n",
    }


def kubeone(name: str, ip: str) -> Files:
    flags = f'KUBELET_KUBEADM_ARGS="--hostname-override={name} --node-ip={ip} --node-labels=tier=a"\n'
    return {**kubeadm(), KUBEADM_FLAGS: flags, "/etc/kubeone/proxy-env": ""}


def kubeone_worker(name: str, ip: str) -> Files:
    generated = f"{LOCAL_UNIT}.d/nodeip.conf"
    template = '[Service]\nEnvironment="KUBELET_NODE_IP=%s"\nEnvironment="KUBELET_HOSTNAME=%s"\n'
    return {
        LOCAL_UNIT: "[Service]\nEnvironmentFile=-/etc/environment\nExecStartPre=/bin/bash /opt/bin/setup_net_env.sh\n"
        f"ExecStart=/usr/bin/kubelet \\\n  {_KUBECONFIG} \\\n  {_CONFIG} \\\n"
        "  --hostname-override=${KUBELET_HOSTNAME} \\\n  --node-labels=tier=a \\\n  --node-ip ${KUBELET_NODE_IP}\n"
        f"{_RESTART}",
        generated: template % (ip, name),
        "/etc/machine-name": name,
        "/opt/bin/setup_net_env.sh": "#!/bin/bash\naddress=$(ip -json route get 1 | jq -r '.[0].prefsrc')\n"
        f"printf '{template}' $address $(cat /etc/machine-name) > {generated}\n",
    }


def kubespray(name: str, ip: str) -> Files:
    variables = ("KUBE_LOG_LEVEL", "KUBELET_ADDRESS", "KUBELET_HOSTNAME", "KUBELET_ARGS", "KUBELET_CLOUDPROVIDER")
    command = "".join(f" \\\n\t\t${variable}" for variable in variables)
    return {
        LOCAL_UNIT: "[Service]\nEnvironmentFile=-/etc/kubernetes/kubelet.env\n"
        f"ExecStart=/usr/bin/kubelet{command}\n{_RESTART}",
        "/etc/kubernetes/kubelet.env": f'KUBE_LOG_LEVEL="--v=2"\nKUBELET_ADDRESS="--node-ip={ip}"\n'
        f'KUBELET_HOSTNAME="--hostname-override={name}"\n\n'
        f'KUBELET_ARGS="{_CONFIG} \\\n{_KUBECONFIG} \\\n--node-labels=tier=a \\\n "\n'
        'KUBELET_CLOUDPROVIDER=""\n\nPATH=/usr/local/bin:/usr/sbin:/usr/bin\n',
    }


def kops(ip: str) -> Files:
    return {
        PACKAGED_UNIT: "[Service]\nEnvironmentFile=/etc/sysconfig/kubelet\n"
        f'ExecStart=/usr/bin/kubelet "$DAEMON_ARGS"\n{_RESTART}',
        "/etc/sysconfig/kubelet": f'DAEMON_ARGS="{_CONFIG} {_KUBECONFIG} --node-labels=tier=a --node-ip={ip}"\n'
        'HOME="/root"\n',
    }


def standalone(name: str, ip: str) -> dict[str, Files]:
    """Every layout that runs a kubelet straight from a unit."""
    return {
        "kubeadm": kubeadm(),
        "kubeadm-rpm": kubeadm("/etc/sysconfig/kubelet"),
        "kubeone": kubeone(name, ip),
        "kubeone-worker": kubeone_worker(name, ip),
        "kubespray": kubespray(name, ip),
        "kops": kops(ip),
    }


def rancher_unit(distribution: str, role: str) -> str:
    return "k3s.service" if (distribution, role) == ("k3s", "server") else f"{distribution}-{role}.service"


def rancher(
    distribution: Literal["k3s", "rke2"], role: Literal["server", "agent"], config: str, arguments: Sequence[str] = ()
) -> Files:
    """A stand-in service, its unit and config.yaml. The k3s installer quotes each argument on a line of its own."""
    unit = rancher_unit(distribution, role)
    if distribution == "k3s":
        path, own_environment = f"/etc/systemd/system/{unit}", f"/etc/systemd/system/{unit}.env"
        command = f"k3s \\\n    {role} \\\n" + "".join(f"\t'{argument}' \\\n" for argument in arguments)
    else:
        path, own_environment = f"/usr/local/lib/systemd/system/{unit}", "/usr/local/lib/systemd/system/%N.env"
        command = " ".join(["rke2", role, *arguments])
    environment = "".join(
        f"EnvironmentFile=-{each}\n" for each in ("/etc/default/%N", "/etc/sysconfig/%N", own_environment)
    )
    return {
        path: f"[Service]\nType=notify\n{environment}ExecStart=/usr/local/bin/{command}\n{_RESTART}",
        f"/usr/local/bin/{distribution}": Path(__file__).with_name("rancher_service.py").read_text(),
        f"/etc/rancher/{distribution}/config.yaml": config,
    }


def install(host: "Host", files: Mapping[str, str], unit: str = "kubelet.service", start: bool = True) -> None:
    """Replace whatever layout the host has. Its credentials stay, so a joined host is still the same Node."""
    units = "{kubelet,k3s,k3s-agent,rke2-server,rke2-agent}.service"
    host.run(
        f"systemctl disable --now --quiet kubelet.service || true; systemctl stop {units} 2>/dev/null || true\n"
        f"rm -rf {{/etc,/usr/lib,/usr/local/lib}}/systemd/system/{{,multi-user.target.wants/}}{units}{{,.d,.env}}\n"
        f"rm -rf /etc/{{default,sysconfig}}/kubelet {KUBEADM_FLAGS} /etc/kubeone /etc/rancher /var/lib/rancher"
    )
    for path, text in files.items():
        host.write(path, text, 0o755 if text.startswith("#!") else 0o644)
    host.run(f"systemctl daemon-reload; systemctl enable --quiet {'--now' if start else ''} {unit}")
