"""docs/findings.md, from the checks' docstrings. `python -m tests.unit.audit.findings_page` rewrites it."""

import inspect
import textwrap
from pathlib import Path

from ansible_collections.nodeanchor.identity.plugins.plugin_utils._audit.checks import FAMILIES

PAGE = Path(__file__).parents[3] / "docs" / "findings.md"

INTRODUCTION = """\
<!-- Generated from the checks by `python -m tests.unit.audit.findings_page`. Edit their docstrings instead. -->
# Finding codes

An **error** is broken now, or certain to break at the next restart. A **warning** can break. **Info** is worth knowing.

A finding's `repair` is `auto`, the opt-in that it needs in `nodeanchor_allow`, or `manual`. This page gives each code's
usual repair. The finding gives the one that holds for that node, since a repair that restarts the kubelet is held back:

| Where | It needs |
|---|---|
| The CCM would delete the Node during the restart | `reregister`; a stale status is patched meanwhile |
| The restart would apply an edit that moves a working address | `nodeanchor_node_ip`, or that edit undone |
| The restart would move an API server or an etcd member | `readdress`; on k3s and RKE2, a manual step |
| The next start would fail, or cannot be predicted | The cause mended by hand |
| The host is out of reach, has no root, or has an unknown layout | Access, or the setting made by hand |
| The API is down, or the Node is absent or not Ready for another reason | That mended, or a stopped kubelet |
| Hosts and Nodes are not one to one, or are of different clusters | That mended first |

A finding that needs two opt-ins names one that is not yet given, and its advice names both.
"""


def entry(check):
    paragraphs = [" ".join(paragraph.split()) for paragraph in inspect.getdoc(check.rule).split("\n\n")]
    paragraphs[0] = f"**{check.severity.capitalize()}.** {paragraphs[0]}"
    if check.unless:
        causes = ", ".join(f"[`{code}`](#{code})" for code in check.unless)
        paragraphs.append(f"Left out where the node has its cause: {causes}.")
    wrapped = (textwrap.fill(text, 120, break_on_hyphens=False, break_long_words=False) for text in paragraphs)
    return "\n\n".join([f"### {check.code}", *wrapped])


def render():
    index = ["| Family | Codes |", "|---|---|"]
    sections = []
    for family, checks in FAMILIES.items():
        index.append(f"| {family} | {', '.join(f'[`{check.code}`](#{check.code})' for check in checks)} |")
        sections += [f"## {family}", *map(entry, checks)]
    return "\n\n".join([INTRODUCTION.rstrip(), "\n".join(index), *sections]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
