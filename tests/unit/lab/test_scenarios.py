import os

import pytest

from tests.lab import scenarios
from tests.lab.commands import LabError
from tests.lab.lab import Lab


@pytest.mark.parametrize(("ci", "status"), [("", 0), ("true", 1)])
def test_without_root_it_says_that_nothing_ran_and_fails_only_in_ci(monkeypatch, capsys, ci, status):
    monkeypatch.setattr("sys.platform", "linux")
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    monkeypatch.setenv("CI", ci)
    assert scenarios.run_all([], jobs=1) == status
    assert "NO SCENARIO RAN. The lab cannot run here: it needs root." in capsys.readouterr().err


def test_an_unknown_scenario_is_refused():
    with pytest.raises(LabError, match=r"No scenario is named nonesuch\. There are: .*lab"):
        scenarios.run_all(["nonesuch"], jobs=1)


def test_every_story_has_a_scenario_and_every_scenario_a_story():
    """Molecule passes a scenario in which it finds no test, and never sees a directory without molecule.yml."""
    assert {path.parent.name for path in scenarios.SCENARIOS.glob("*/test_*.py")} == set(scenarios.names())


@pytest.mark.parametrize("name", ["..", "a/b", "/", "a b"])
def test_a_name_cannot_point_down_at_another_directory(name):
    with pytest.raises(LabError, match="A lab's name is"):
        Lab(name)
