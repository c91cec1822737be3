"""The gateway: the namespaces that hold the lab's two networks, its services and Ansible. No link leaves them."""

import subprocess
import zlib
from collections.abc import Sequence
from pathlib import Path

from tests.lab.cgroups import Group
from tests.lab.commands import LabError, Word, run, wait_until
from tests.lab.machine import PRIVATE_GATEWAY, PRIVATE_NETWORK, PUBLIC_GATEWAY, Link, Machine
from tests.lab.paths import CHECKOUT

SETUP = f"""
mount -t tmpfs tmpfs /run
mkdir /run/ssh
cd /proc/sys/net/ipv4
echo 1 > ip_forward
for link in all default; do echo 0 > conf/$link/send_redirects; echo 0 > conf/$link/rp_filter; done
ip link set lo up
ip link add public address d2:00:00:00:00:01 up type bridge
ip link add private address d2:00:00:00:00:02 up type bridge
ip address add {PUBLIC_GATEWAY}/24 dev public
ip address add {PRIVATE_GATEWAY}/16 dev private
echo $$ > "$0"
exec sleep infinity
"""


def live_pid(pid_file: Path, group: Group) -> int | None:
    """The process that the file names, unless it has ended and its number has perhaps gone to a stranger."""
    try:
        pid = int(pid_file.read_text())
        membership = Path(f"/proc/{pid}/cgroup").read_text()
        Path(f"/proc/{pid}/ns/net").readlink()  # A zombie has none.
    except (OSError, ValueError):
        return None
    return pid if "/".join(group.directories[0].parts[-2:]) in membership else None


class Gateway:
    def __init__(self, directory: Path, cgroup: Group) -> None:
        self.directory = directory
        self.cgroup = cgroup

    @property
    def pid(self) -> int | None:
        return live_pid(self.directory / "gateway.pid", self.cgroup)

    def start(self) -> None:
        holder: list[Word] = ["unshare", "--net", "--mount", "--uts", "sh", "-ec", SETUP]
        self._detach("gateway", [*(self.cgroup / "holder").enter(), *holder, self.directory / "gateway.pid"])
        wait_until(lambda: self.pid, f"the gateway is up (see {self.directory}/gateway.log)", timeout=120)

    def enter(self, directory: Path = CHECKOUT) -> list[str]:
        """Words that, put before a command, run it on the gateway."""
        if not (pid := self.pid):
            raise LabError(f"The lab {self.directory.name} is down")
        return ["nsenter", f"--target={pid}", "--net", "--mount", "--uts", "env", f"--chdir={directory}"]

    def run(self, *command: Word, stdin: str = "", check: bool = True) -> subprocess.CompletedProcess[str]:
        return run(*self.enter(), *command, stdin=stdin, check=check)

    def serve(self, name: str, *command: Word, cgroup: Group | None = None) -> None:
        """Start a service, in place of any of that name. It logs to NAME.log, and runs until the lab goes down."""
        cgroup = cgroup or self.cgroup / name
        cgroup.destroy()
        self._detach(name, [*cgroup.enter(), *self.enter(), *command])

    def serve_dhcp(self, machines: Sequence[Machine]) -> None:
        """Answer on the private network as Hetzner does: a /32, a route through the gateway, and no default route."""
        jail = 'mount --rbind /dev "$0/dev" && exec chroot "$0" "$@"'
        self.serve(
            "dhcp",
            *("unshare", "--mount", "sh", "-c", jail, self.directory / "rootfs"),
            *("dnsmasq", "--no-daemon", "--port=0", "--interface=private", "--leasefile-ro", "--dhcp-authoritative"),
            "--dhcp-range=10.0.0.0,static,255.255.0.0,12h",
            "--dhcp-option=option:netmask,255.255.255.255",
            "--dhcp-option=option:router",
            f"--dhcp-option=121,{PRIVATE_GATEWAY}/32,0.0.0.0,{PRIVATE_NETWORK},{PRIVATE_GATEWAY}",
            # Of machines that claim one address, only one can be running; dnsmasq refuses to start with both.
            *{each.private_ip: f"--dhcp-host={each.private_mac},{each.private_ip}" for each in machines}.values(),
        )

    def plug(self, machine: Machine, link: Link) -> None:
        """Give a machine's network namespace a NIC. Its other end, on the gateway, is named mNUMBER-something."""
        port = f"m{machine.number}-{zlib.crc32(link.name.encode()):x}"
        peer = f"name {link.name} address {link.mac} mtu {link.mtu} netns {machine.name}"
        bridge = f"master {link.bridge}" if link.bridge else ""
        steps = f"link add {port} mtu {link.mtu} type veth peer {peer}\nlink set {port} up {bridge}\n"
        self.run("ip", "-batch", "-", stdin=steps)

    def forget_ssh_sessions(self, address: str) -> None:
        """A shared connection to a machine that lost power would hang the next playbook."""
        self.run("find", "/run/ssh", "-name", f"*@{address}", "-delete")

    def _detach(self, name: str, command: list[Word]) -> None:
        with (self.directory / f"{name}.log").open("a") as log:
            subprocess.run(["setsid", "--fork", *command], stdin=subprocess.DEVNULL, stdout=log, stderr=log, check=True)
