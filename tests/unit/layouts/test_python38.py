"""Nodes may have Python 3.8, and nothing but its standard library."""

import json
import os
import subprocess
from pathlib import Path

from tests.unit.layouts.fake_host import PRIVATE

CHECKOUT = Path(__file__).parents[3]
# ansible-core lends modules its own module_utils, so those that import it are only compiled.
PROGRAM = """
import dataclasses, importlib, json, pathlib, subprocess, sys

checkout, root, address = sys.argv[1:]
sys.path.insert(0, checkout)
for path in pathlib.Path(checkout).glob("plugins/module*/**/*.py"):
    source = path.read_text(encoding="utf-8")
    compile(source, str(path), "exec")
    if path.relative_to(checkout).parts[2] in ("_host", "_model") and "from ansible." not in source:
        importlib.import_module(".".join(path.relative_to(checkout).with_suffix("").parts))

from plugins.module_utils._host import observe, system, transaction
from plugins.module_utils._host.layouts import apply, request

class Host(system.System):
    def attempt(self, *argv, **options):
        return subprocess.CompletedProcess(argv, 0, "", "")

with transaction.transaction(Host(root)) as opened:
    apply.apply_identity(opened, request.Request({"node_ip": address}, restart="never", assume_addresses=(address,)))
print(json.dumps([sys.version_info[:2], dataclasses.asdict(observe.observe_host(Host(root)))]))
"""


def test_node_side_code_imports_edits_and_observes_on_python_38(worker):
    command = [os.environ["NODEANCHOR_PYTHON38"], "-I", "-S", "-B", "-c", PROGRAM, CHECKOUT, worker.root, PRIVATE]
    version, view = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    assert (version, view["unchecked"]) == ([3, 8], [])
    assert (view["kubelet"]["next_start"]["node_ip"], view["kubelet"]["registered_name"]) == (PRIVATE, "w1")
