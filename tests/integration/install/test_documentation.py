"""What `ansible-doc` shows is what the code does."""

import importlib
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator

from ansible_collections.nodeanchor.identity.plugins.plugin_utils._audit.settings import VARIABLES

pytestmark = pytest.mark.xdist_group("documentation")

CHECKOUT = Path(__file__).resolve().parents[3]
COLLECTION = "nodeanchor.identity"
MODULES = sorted(path.stem for path in CHECKOUT.glob("plugins/modules/*.py"))
ROLES = sorted(path.name for path in CHECKOUT.glob("roles/*"))
ASPECTS = {"type": "str", "elements": None, "required": False, "default": None, "choices": None}


def ansible_doc(kind, names, *flags):
    command = [
        Path(sys.executable).with_name("ansible-doc"),
        "-t",
        kind,
        *flags,
        *(f"{COLLECTION}.{name}" for name in names),
    ]
    return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=True).stdout


@pytest.fixture(scope="module")
def documented():
    return json.loads(ansible_doc("module", MODULES, "--json"))


def declared_by(name, monkeypatch):
    """What the module passes to AnsibleModule."""
    module = importlib.import_module(f"ansible_collections.{COLLECTION}.plugins.modules.{name}")

    def capture(argument_spec, **arguments):
        raise SystemExit({"argument_spec": argument_spec, **arguments})

    monkeypatch.setattr(module, "AnsibleModule", capture)
    with pytest.raises(SystemExit) as caught:
        module.main()
    return caught.value.code


def aspects(options):
    def plain(value):
        return sorted(value) if isinstance(value, list | tuple | dict) else value

    return {
        name: {key: plain(option.get(key, default)) for key, default in ASPECTS.items()}
        for name, option in options.items()
    }


@pytest.mark.parametrize("name", MODULES)
def test_a_modules_options_and_examples_match_its_argument_spec(name, documented, monkeypatch):
    page, declared = documented[f"{COLLECTION}.{name}"], declared_by(name, monkeypatch)
    assert declared.pop("supports_check_mode")
    assert aspects(page["doc"].get("options", {})) == aspects(declared["argument_spec"])

    calls = [
        task[f"{COLLECTION}.{name}"] or {}
        for task in yaml.safe_load(page["examples"])
        if f"{COLLECTION}.{name}" in task
    ]
    assert calls
    for call in calls:
        assert ArgumentSpecValidator(**declared).validate(call).error_messages == []


@pytest.mark.parametrize(("kind", "names"), [("module", MODULES), ("role", ROLES), ("inventory", ["hcloud"])])
def test_ansible_doc_renders_everything(kind, names):
    text = ansible_doc(kind, names)
    assert [name for name in names if f"{COLLECTION}.{name}" not in text] == []


def test_the_roles_and_the_manual_list_exactly_the_variables_that_are_read():
    specs = [yaml.safe_load(path.read_text()) for path in CHECKOUT.glob("roles/*/meta/argument_specs.yml")]
    assert len(specs) == len(ROLES)
    in_roles = {name for spec in specs for name in spec["argument_specs"]["main"].get("options", {})}
    assert {name for name in in_roles if not name.startswith("_")} == set(VARIABLES)
    assert set(re.findall(r"^\| `(nodeanchor_\w+)`", (CHECKOUT / "docs/variables.md").read_text(), re.M)) == set(
        VARIABLES
    )


def test_every_link_between_the_pages_leads_somewhere():
    pages = [*CHECKOUT.glob("*.md"), *CHECKOUT.glob("docs/*.md")]
    links = [(page, target) for page in pages for target in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text())]
    assert links
    assert [(page.name, target) for page, target in links if not (page.parent / target).exists()] == []
