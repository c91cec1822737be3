"""A host in a directory, with fakes of `ip` and `systemctl`."""

import datetime
import json
import subprocess
import time
from ipaddress import ip_address

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from ansible_collections.nodeanchor.identity.plugins.module_utils._host.disk import Disk
from ansible_collections.nodeanchor.identity.plugins.module_utils._host.layouts.apply import apply_identity
from ansible_collections.nodeanchor.identity.plugins.module_utils._host.layouts.request import parse_request
from ansible_collections.nodeanchor.identity.plugins.module_utils._host.observe import observe_host
from ansible_collections.nodeanchor.identity.plugins.module_utils._host.system import System
from ansible_collections.nodeanchor.identity.plugins.module_utils._host.systemd.unit import Unit
from ansible_collections.nodeanchor.identity.plugins.module_utils._host.transaction import transaction

PUBLIC, PRIVATE, PRIVATE_V6 = "203.0.113.11", "10.0.0.11", "fd00::11"


def certificate(common_name, *alternative_names):
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string(f"CN={common_name},O=system:nodes")
    day = datetime.datetime(2026, 1, 1)
    builder = x509.CertificateBuilder(x509.Name.from_rfc4514_string("CN=ca"), name, key.public_key(), 1, day, day)
    if alternative_names:
        names = [
            x509.DNSName(each) if each[-1].isalpha() else x509.IPAddress(ip_address(each)) for each in alternative_names
        ]
        builder = builder.add_extension(x509.SubjectAlternativeName(names), critical=len(names) > 2)
    return builder.sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM).decode()


CLIENT, CA = certificate("system:node:w1"), certificate("ca")
JOINED = {
    "/var/lib/kubelet/config.yaml": "kind: KubeletConfiguration\n",
    "/etc/kubernetes/kubelet.conf": "clusters:\n- cluster:\n    certificate-authority: pki/ca.crt\n"
    "    server: https://10.0.0.2:6443\n",
    "/etc/kubernetes/pki/ca.crt": CA,
    "/var/lib/kubelet/pki/kubelet-client-current.pem": CLIENT,
}


class FakeHost(System):
    def __init__(self, root):
        super().__init__(str(root))
        self.links = {"eth0": [PUBLIC], "ens10": [PRIVATE, PRIVATE_V6]}
        self.services = {}
        self.restarts = 0
        self.reloads = 0
        self.systemd_version = 257
        self.forbidden = set()
        self.put({"/proc/sys/kernel/hostname": "w1\n", "/run/systemd/system/.keep": "", "/etc/debian_version": "13\n"})

    def put(self, files):
        for path, text in files.items():
            self.path(path).parent.mkdir(parents=True, exist_ok=True)
            self.path(path).write_bytes(text.encode("utf-8", "surrogateescape"))
        return self

    def files(self):
        paths = (path for path in self.glob("**/*") if not path.startswith(("/var/lib/nodeanchor", "/proc")))
        return {path: self.read(path) for path in paths if self.path(path).is_file()}

    def read(self, path):
        if path in self.forbidden:
            raise PermissionError(13, "Permission denied", path)
        return super().read(path)

    def argv(self, unit="kubelet.service"):
        return [word.text.value for word in Unit(Disk(self), unit).argv]

    def start(self, unit="kubelet.service"):
        pid = 100 + len(self.glob("/proc/*"))
        self.put({f"/proc/{pid}/cmdline": "".join(f"{word}\0" for word in self.argv(unit))})
        self.put({f"/proc/{pid}/stat": f"{pid} (x) {'0 ' * 19}{int(time.clock_gettime(time.CLOCK_BOOTTIME) * 100)}"})
        started = int(time.monotonic() * 1e6)
        self.services[unit] = {"ActiveState": "active", "MainPID": pid, "ExecMainStartTimestampMonotonic": started}
        # File times come from a coarser clock: wait until it has passed the start.
        moment, probe = time.time() + 0.011, self.path(f"/proc/{pid}/stat")
        while probe.stat().st_ctime < moment:
            probe.touch()
        return self

    def attempt(self, *argv, timeout=60, stdin=""):
        answer = {"ip": self._ip, "systemctl": self._systemctl}.get(argv[0])
        return subprocess.CompletedProcess(argv, 0 if answer else 127, answer(*argv[1:]) if answer else "", "")

    def _ip(self, *words):
        if "route" in words:
            return json.dumps([{"dst": "default", "dev": "eth0", "flags": []}] if "-4" in words else [])
        return json.dumps(
            [
                {
                    "ifindex": index,
                    "ifname": name,
                    "mtu": 1500,
                    "flags": ["UP"] if addresses else [],
                    "addr_info": [{"local": ip, "prefixlen": 32, "scope": "global"} for ip in addresses],
                }
                for index, (name, addresses) in enumerate(self.links.items(), 2)
            ]
        )

    def _systemctl(self, verb, *words):
        if verb == "show":
            shown = [self.services.get(unit, {"ActiveState": "inactive"}) for unit in words[words.index("--") + 1 :]]
            return "\n".join("".join(f"{name}={value}\n" for name, value in each.items()) for each in shown)
        self.reloads += verb == "daemon-reload"
        if verb == "restart":
            self.restarts += 1
            self.start(words[-1])
        return f"systemd {self.systemd_version} (test)\n"

    def observe(self, installer=None):
        return observe_host(self, installer)

    @property
    def kubelet(self):
        return self.observe().kubelet

    def apply(self, check=False, owner=None, **params):
        with transaction(self, owner, check) as opened:
            result = apply_identity(opened, parse_request(params))
        return {**result, "changed": opened.changed, "diff": "".join(opened.diff)}
