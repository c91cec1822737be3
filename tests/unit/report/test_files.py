import json
from pathlib import Path
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from ansible_collections.nodeanchor.identity.plugins.module_utils._model.errors import IdentityError
from ansible_collections.nodeanchor.identity.plugins.plugin_utils._audit.findings import Action, Outcome, Verdict
from ansible_collections.nodeanchor.identity.plugins.plugin_utils._audit.report import (
    build_report,
    check_report_path,
    write_report,
)
from tests.unit.report.examples import ERROR, GAP, INFO, VERDICT, W1, W2, W3, verdict_saying

# Users' scripts read this shape.
FORMAT_1 = Path(__file__).parent / "report-format-1.json"
HELD_BACK = Action(None, None, Outcome.HELD_BACK, "patch the CCM", "patch_ccm", "Helm will undo it.")


def written(path, verdict, **options):
    write_report(path, build_report(verdict, **options))
    return path.read_text(encoding="utf-8")


def test_json_is_format_1(tmp_path):
    text = written(tmp_path / "new" / "audit.JSON", VERDICT, actions=[HELD_BACK])

    assert json.loads(text) == json.loads(FORMAT_1.read_text())


def test_markdown_holds_every_part(tmp_path):
    lines = written(tmp_path / "audit.md", VERDICT, actions=[HELD_BACK]).splitlines()

    assert {
        "**Status: findings.** 3 nodes: 1 error, 1 not checked.",
        "| w2 | w2 | kubeadm | enp7s0 | 10.0.0.12 |  | partly checked |",
        "### Error: address-unexpected on w1",
        "- **Next:** Run the repair playbook.",
        "| w2 | PyYAML is missing on the host |",
        "| cluster | held back | patch the CCM | needs nodeanchor_allow=patch_ccm | Helm will undo it. |",
    } <= set(lines)


@pytest.mark.parametrize(
    "text", ["<b>a</b> &amp; ![b](c) `d` #", r"a | b \| *c* _d_ ~~e~~ snake_case", "<http://a.example>"]
)
def test_foreign_text_stays_text_in_markdown(tmp_path, text):
    parser = MarkdownIt("commonmark").enable(["table", "strikethrough"])

    def rendered(words):
        tokens = parser.parse(written(tmp_path / "audit.md", verdict_saying(words)))
        return [(part.type, part.content.replace(words, "X")) for token in tokens for part in token.children or [token]]

    assert rendered(text) == rendered("harmless")


def test_junit_fails_findings_and_skips_what_was_not_checked(tmp_path):
    root = ElementTree.fromstring(written(tmp_path / "audit.xml", Verdict((W1, W2, W3), (ERROR, ERROR, INFO), (GAP,))))

    assert [
        (case.get("classname"), case.get("name"), [part.tag for part in case]) for case in root.iter("testcase")
    ] == [
        ("w1", "address-unexpected", ["failure"]),
        ("w1", "address-unexpected (2)", ["failure"]),
        ("w1", "name-unpinned", ["system-out"]),
        ("w3", "identity", []),
        ("w2", "not checked", ["skipped"]),
    ]
    assert [root[0].get(count) for count in ("tests", "failures", "errors", "skipped")] == ["5", "2", "0", "1"]


@pytest.mark.parametrize(("verdict", "halted"), [(Verdict((W1,)), True), (Verdict(), False)])
def test_junit_is_not_green_after_a_halt_or_an_empty_audit(tmp_path, verdict, halted):
    assert ElementTree.fromstring(written(tmp_path / "audit.xml", verdict, halted=halted)).get("errors") == "1"


def test_foreign_text_stays_text_in_xml(tmp_path):
    root = ElementTree.fromstring(written(tmp_path / "audit.xml", verdict_saying('é"/><a>]]>&\x00\ud800\uffff')))

    assert root.find(".//failure").get("message") == r'é"/><a>]]>&\x00\ud800\uffff'


@pytest.mark.parametrize(
    ("name", "cause"),
    [("audit.txt", "must end in .json, .md or .xml"), ("folder.md", "is a directory"), ("file/a.md", "not a writable")],
)
def test_a_path_that_cannot_be_written_is_refused_beforehand(tmp_path, name, cause):
    (tmp_path / "folder.md").mkdir()
    (tmp_path / "file").touch()

    with pytest.raises(IdentityError, match=cause):
        check_report_path(tmp_path / name)


def test_a_report_replaces_the_last_one_and_keeps_its_mode_and_links(tmp_path):
    (tmp_path / "kept").touch(mode=0o600)
    (tmp_path / "audit.json").symlink_to("kept")

    text = written(tmp_path / "audit.json", VERDICT)

    assert ((tmp_path / "kept").read_text(), (tmp_path / "kept").stat().st_mode & 0o777) == (text, 0o600)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["audit.json", "kept"]
