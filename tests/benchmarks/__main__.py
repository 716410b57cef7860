"""Run the benchmarks, each beside its baseline, and print the medians."""

import argparse
import sys
import time
from importlib import import_module
from pathlib import Path

from streams.memory import collect_less_often
from tests.benchmarks.lab import Lab
from tests.benchmarks.results import Row, details_table, figures_table

BENCHMARKS = {"5": "recorded", "6": "pool_trees", "7": "growth"}


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(BENCHMARKS))
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--scale", type=float, default=1.0, help="a fraction of the stated sizes")
    parser.add_argument("--inputs", type=Path, metavar="DIR", help="only write the inputs there")
    options = parser.parse_args()
    collect_less_often()
    rows = []
    with Lab(options.scale) as lab:
        for name in options.names or BENCHMARKS:
            module = import_module(f"tests.benchmarks.{BENCHMARKS[name]}")
            if options.inputs:
                options.inputs.mkdir(parents=True, exist_ok=True)
                for stem, lines in module.inputs(lab):
                    (options.inputs / f"{stem}.jsonl").write_bytes(lines)
                continue
            began = time.monotonic()
            runs = [list(module.run(lab)) for _ in range(options.runs)]
            rows += [Row.of(name, figures) for figures in zip(*runs, strict=True)]
            print(f"{name}: {time.monotonic() - began:.0f} s", file=sys.stderr)
    print(figures_table(rows), details_table(rows), sep="\n\n")


if __name__ == "__main__":
    main()
