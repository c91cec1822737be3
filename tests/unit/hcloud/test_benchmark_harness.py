import sys

import pytest

from tests.benchmarks.harness import MEMORY, BenchmarkError, Command, Comparison, Target


def python(code, **keywords):
    return Command([sys.executable, "-ISc", code], verify=lambda output: output == "done\n", **keywords)


def test_memory_is_the_commands_own_and_not_the_harnesss():
    ballast = b"x" * 100 * 2**20
    small, large = (python(f"b'x' * {size}; print('done')").measure()[MEMORY] for size in (0, len(ballast)))
    assert small < 50
    assert large > 100


@pytest.mark.parametrize("code", ["print('nothing')", "print('done'); raise SystemExit(1)"])
def test_a_command_that_did_not_do_its_work_is_not_measured(code):
    with pytest.raises(BenchmarkError):
        python(code).measure()


def test_targets_are_judged_on_medians_without_the_first_round():
    costs = iter([1000, 9, 2, 3])
    ours = python("print('done')", count=lambda: {"cost": next(costs)})
    baseline = python("print('done')", count=lambda: {"cost": 10})
    targets = [Target("cost", 0.5), Target("cost", 0.25), Target("cost", 2, absolute=True)]
    results = Comparison("work", ours, "baseline", baseline, targets).run(repeats=3)
    assert [(result.ours, result.holds) for result in results] == [(3, True), (3, False), (3, False)]
