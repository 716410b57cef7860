"""Writes the results into docs/performance.md, between its markers, and draws its plots.

They are also kept in a file, so that running one benchmark leaves the others' figures in place.
"""

import platform
import re
from importlib.metadata import version
from pathlib import Path

import msgspec
import psutil

from streams.dev.broker import KAFKA_VERSION
from tests.benchmarks import plots
from tests.benchmarks.capacity import capacity_tables
from tests.benchmarks.results import Outcome, details_table, figures_table, profiles_table, table
from tests.benchmarks.suite import BENCHMARKS

DOCS = Path(__file__).parents[2] / "docs"
KEPT = Path(__file__).with_name("results.json")


def publish(fresh, docs=DOCS, kept=KEPT):
    known = msgspec.json.decode(kept.read_bytes(), type=list[Outcome]) if kept.exists() else []
    latest = {outcome.name: outcome for outcome in [*known, *fresh]}
    outcomes = {name: latest[name] for name in BENCHMARKS if name in latest}
    kept.write_bytes(b"[" + b",\n".join(map(msgspec.json.encode, outcomes.values())) + b"]\n")
    page = docs / "performance.md"
    text = page.read_text()
    for name, content in _sections(outcomes).items():
        before, _, after = re.split(f"<!-- (?:begin|end) {name} -->", text)
        text = f"{before}<!-- begin {name} -->\n{content}\n<!-- end {name} -->{after}"
    page.write_text(text)
    (docs / "images").mkdir(exist_ok=True)
    plots.draw(outcomes, docs / "images")


def _sections(outcomes):
    rows = [row for outcome in outcomes.values() for row in outcome.rows]
    missed = [row for row in rows if row.share_of_allowance > 1]
    priced = set("1378") <= outcomes.keys()
    return {
        "figures": figures_table(rows),
        "details": details_table(rows),
        "profiles": profiles_table(missed)
        if missed
        else "None of the figures above misses its target.",
        "capacity": capacity_tables(outcomes) if priced else "Run benchmarks 1, 3, 7 and 8.",
        "machine": f"{_machine()}\n\n{_conditions(outcomes.values())}",
    }


def _machine():
    models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    libraries = (f"{name} {version(name)}" for name in ("faust-streaming", "aiokafka"))
    return (
        f"{psutil.cpu_count()} cores ({next(iter(models), platform.machine())}) and "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB, on {platform.system()}, with Python "
        f"{platform.python_version()}, Kafka {KAFKA_VERSION}, {' and '.join(libraries)}."
    )


def _conditions(outcomes):
    header = ["Benchmark", "Runs", "Took, s", "Load average"]
    lines = [[o.name, str(o.runs), f"{o.took_s:.0f}", f"{o.load_average:.1f}"] for o in outcomes]
    return table(header, lines)
