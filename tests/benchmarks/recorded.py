"""Benchmark 5: `sluice run` on the three recorded load scenarios."""

import gzip
from collections import defaultdict
from pathlib import Path

import orjson

from tests.benchmarks.events import as_lines
from tests.benchmarks.figures import Figure, Reading
from tests.benchmarks.recount import check_sequence
from tests.benchmarks.running import SluiceRun, floor_s

SCENARIOS = Path(__file__).parents[1] / "conformance"
# The target, and how many clusters repeat the scenario.
LOADS = {"load-deep": (20, 3), "load-wide": (20, 7), "load-fair": (40, 5)}
_PART, _FLOOR_S = 1_000, 0.03  # Lines, and for how long the floor is repeated over them.


def steps_of(name):
    return orjson.loads(gzip.decompress((SCENARIOS / f"{name}.jsonl.gz").read_bytes()))["steps"]


def lines_of(steps, copies):
    return as_lines(step["event"] | {"cluster": f"c{n}"} for n in range(copies) for step in steps)


def inputs(lab):
    for name, (_, copies) in LOADS.items():
        yield name, lines_of(steps_of(name), lab.sized(copies))


def run(lab):
    for name, (target, copies) in LOADS.items():
        steps = steps_of(name)
        steps = steps[: lab.sized(len(steps), least=500)]
        lines = lines_of(steps, lab.sized(copies))
        yield against_the_floor(lab, name, lines, target, lambda o, s=steps: _check(s, o))


def against_the_floor(lab, what, lines, target, check):
    """The two take turns, part by part, because a shared machine's speed drifts within seconds."""
    each, floor_sum_s = lines.splitlines(keepends=True), 0
    with SluiceRun() as sluice, lab.profile(sluice.pid) as profile:
        before = Reading.of(sluice.pid)
        for start in range(0, len(each), _PART):
            part = b"".join(each[start : start + _PART])
            floor_sum_s += floor_s(part, _FLOOR_S)
            sluice.feed(part)
        cost = Reading.of(sluice.pid) - before
    clusters, count = sluice.outputs(), len(each)
    assert clusters
    for outputs in clusters.values():
        check(outputs)
    details = {"events": count, "outputs": sum(map(len, clusters.values()))}
    per_event = [1e6 * cost.cpu_s / count, "µs/event", 1e6 * floor_sum_s / count]
    return Figure(what, *per_event, at_most=target, details=details, profile=profile, **cost.costs)


def _check(steps, outputs):
    check_sequence(outputs)
    by_step = defaultdict(dict)
    for output in outputs:
        by_step[int(output["cause"]), output["type"]][output.get("gang")] = output
    for position, step in enumerate(steps, 1):
        for key, kind in (("admitted", "gang.admitted"), ("evicted", "evict.gang")):
            expected, found = step["expect"].get(key, {}), by_step[position, kind]
            assert expected.keys() == found.keys(), (position, expected, found)
            assert all(expected[gang].items() <= found[gang].items() for gang in found), position
