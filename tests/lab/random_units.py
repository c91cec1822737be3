"""Seeded random unit and environment files: as people write them, and as nobody should."""

from random import Random

from tests.lab import layouts
from tests.lab.layouts import Files

VALUES = {
    "hostname-override": ("w1", "w2.example.test"),
    "node-ip": ("10.0.0.11", "203.0.113.11", "10.0.0.11,fd00::11"),
    "cloud-provider": ("external",),
    "provider-id": ("hcloud://1", "hcloud://1011"),
}
_OTHER_FLAGS = ("--v=2", "--max-pods 50", "--fail-swap-on", "--node-labels=a=b,node-ip=c", "--eviction-hard=x<5%")
_COMMENTS = ("# --node-ip=192.0.2.1", "; don't", "", '  # KUBELET_EXTRA_ARGS="--node-ip=192.0.2.2"')
_SCRAPS = ("a", "--b=c", " ", " ", "\t", '"', "'", "\\", "\\\n", "\\\\", "#", ";x", "$", "=", "é", "\\s", "\\x41", "%%")


def _flags(random: Random, quote: str) -> list[str]:
    """`quote` is the one that is free to use inside the value."""
    flags = random.sample(_OTHER_FLAGS, random.randint(0, 2))
    for name in random.choices(list(VALUES), k=random.randint(0, 3)):
        value = random.choice(VALUES[name])
        spellings = (f"--{name}={value}", f"--{name} {value}", f"--{name}={quote}{value}{quote}")
        flags.append(random.choice((*spellings, f"{quote}--{name}={value}{quote}", f"--{name}=")))
    random.shuffle(flags)
    return flags


def _environment_file(random: Random, variable: str) -> str:
    newline = random.choice(("\n", "\n", "\r\n"))
    lines = random.sample(_COMMENTS, 2)
    for _ in range(random.randint(0, 2)):
        outer, inner = random.choice((('"', "'"), ("'", '"'), ("", "")))
        continued = {'"': " \\\n  ", "'": "\n", "": " \\\n"}[outer] if newline == "\n" else "  "
        value = random.choice((" ", " ", continued)).join(_flags(random, inner))
        lines.append(f"{random.choice(('', ' '))}{variable}={outer}{value}{outer}{random.choice(('', ' '))}")
    lines.append("HTTP_PROXY=http://proxy.example.test")
    random.shuffle(lines)
    return newline.join(lines) + random.choice((newline, ""))


def random_kubeadm(random: Random) -> Files:
    files = layouts.kubeadm()
    files[layouts.KUBEADM_FLAGS] = _environment_file(random, "KUBELET_KUBEADM_ARGS")
    files["/etc/default/kubelet"] = _environment_file(random, "KUBELET_EXTRA_ARGS")
    if random.random() < 0.3:
        del files["/etc/default/kubelet"]
    lines = ["[Service]", random.choice(_COMMENTS)]
    if random.random() < 0.5:
        arguments = random.choice((" ", " \\\n  ")).join(_flags(random, "'")).replace("%", "%%")
        lines.append(f'Environment="A=b c" "KUBELET_EXTRA_ARGS={arguments}"')
    if random.random() < 0.3:
        words = ["$KUBELET_KUBEADM_ARGS", "$KUBELET_EXTRA_ARGS", *_flags(random, '"')]
        random.shuffle(words)
        command = random.choice((" ", " \\\n  ", " \\\n# --v=9\n\t")).join(["/usr/bin/kubelet", *words])
        lines += ["ExecStart=", f"ExecStart={command.replace('%', '%%')}"]
    newline = random.choice(("\n", "\r\n"))
    files[f"{layouts.LOCAL_UNIT}.d/30-own.conf"] = "\n".join([*lines, ""]).replace("\n", newline)
    return files


def random_syntax(random: Random) -> Files:
    """Quotes, backslashes and dollars in any order."""

    def scraps(*more: str) -> str:
        return "".join(random.choices(_SCRAPS + more, k=random.randint(0, 7)))

    assignments = "".join(f"{random.choice('ABC')}={scraps(chr(13), chr(10))}\n" for _ in range(4))
    return {
        "/etc/default/kubelet": assignments,
        layouts.PACKAGED_UNIT: f"[Service]\nEnvironment=C={scraps()} D={scraps()}\n\n"
        "EnvironmentFile=-/etc/default/kubelet\n"
        f'ExecStart=/usr/bin/kubelet $A "$B" x${{B}}y $C ${{D}} $D $$A z{scraps("${A}")}\n\n',
    }
