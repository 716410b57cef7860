"""Run the benchmarks, each beside its baseline, and print the medians."""

import argparse
import sys
from pathlib import Path

from streams.memory import collect_less_often
from tests.benchmarks.lab import Lab
from tests.benchmarks.page import publish
from tests.benchmarks.results import details_table, figures_table, profiles_table
from tests.benchmarks.suite import BENCHMARKS, INPUTS, measure_all


def parse_options():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(BENCHMARKS))
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--scale", type=float, default=1.0, help="a fraction of the stated sizes")
    parser.add_argument("--profile", action="store_true", help="show where the time goes")
    parser.add_argument("--write", action="store_true", help="update docs/performance.md")
    parser.add_argument("--inputs", type=Path, metavar="DIR", help="only write the inputs there")
    options = parser.parse_args()
    known = INPUTS if options.inputs else BENCHMARKS
    options.names = options.names or list(known)
    if unknown := [name for name in options.names if name not in known]:
        parser.error(f"{unknown[0]} is not one of {', '.join(known)}")
    if options.runs < 1 or options.scale <= 0:
        parser.error("--runs and --scale must be above 0")
    if options.write and options.scale != 1:
        parser.error("--write takes only the stated sizes")
    return options


def write_inputs(lab, names, directory):
    directory.mkdir(parents=True, exist_ok=True)
    for name in names:
        for stem, lines in INPUTS[name](lab):
            (directory / f"{stem}.jsonl").write_bytes(lines)


def main():
    options, outcomes = parse_options(), []
    collect_less_often()
    with Lab(options.scale) as lab:
        if options.inputs:
            return write_inputs(lab, options.names, options.inputs)
        for outcome in measure_all(
            lab, options.names, options.runs, options.profile or options.write
        ):
            outcomes.append(outcome)
            if outcome and options.write:
                publish([outcome])
    rows = [row for outcome in outcomes if outcome for row in outcome.rows]
    print(figures_table(rows), details_table(rows), sep="\n\n")
    if options.profile:
        print(f"\n{profiles_table(rows)}")
    failed = outcomes.count(None)
    return f"{failed} of the benchmarks failed, and gave no figures" if failed else None


if __name__ == "__main__":
    sys.exit(main())
