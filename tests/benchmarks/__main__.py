"""Measure each row beside its baseline and print a Markdown table. Exits 1 if a target is missed."""

import argparse
import importlib
import pkgutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from . import rows
from .harness import BenchmarkError, Result

TIMES = "\N{MULTIPLICATION SIGN}"
HEADER = ("Work", "Baseline", "Measure", "Ours", "Baseline's", "Ratio", "Target", "Holds")


def measure(row: str, repeats: int) -> Iterator[Result]:
    module = importlib.import_module(f"{rows.__name__}.{row}")
    with tempfile.TemporaryDirectory() as scratch, closing(module.comparisons(Path(scratch))) as comparisons:
        for comparison in comparisons:
            yield from comparison.run(repeats)


def cells(result: Result) -> tuple[str, ...]:
    target = result.target
    return (
        result.comparison.work,
        result.comparison.baseline_name,
        target.measure,
        *(f"{value:.0f}" if value >= 100 else f"{value:.3g}" for value in (result.ours, result.baseline)),
        f"{result.ours / result.baseline:.2f}{TIMES}" if result.baseline else "",
        f"≤ {target.at_most:g}{'' if target.absolute else TIMES}",
        "yes" if result.holds else "**no**",
    )


def print_line(*columns: str) -> None:
    print("|", " | ".join(columns), "|", flush=True)


def main() -> int:
    known = [module.name for module in pkgutil.iter_modules(rows.__path__) if not module.name.startswith("_")]
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks", description=__doc__)
    parser.add_argument("rows", metavar="ROW", nargs="*", default=known, help=f"{', '.join(known)}; by default, all")
    parser.add_argument("--repeats", type=int, default=5, help="runs behind each median: at least 3, by default 5")
    arguments = parser.parse_args()
    if unknown := set(arguments.rows).difference(known):
        parser.error(f"unknown row {', '.join(sorted(unknown))}; choose from {', '.join(known)}")
    if arguments.repeats < 3:
        parser.error("a median needs at least 3 runs")

    print_line(*HEADER)
    print_line(*["---"] * len(HEADER))
    all_hold = True
    for row in arguments.rows:
        try:
            for result in measure(row, arguments.repeats):
                print_line(*cells(result))
                all_hold &= result.holds
        except BenchmarkError as error:
            print(f"{row}: {error}", file=sys.stderr)
            all_hold = False
    return 0 if all_hold else 1


if __name__ == "__main__":
    sys.exit(main())
