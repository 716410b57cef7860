"""The benchmarks at tiny sizes: they run, their checks can fail, and the page is written."""

import shutil

import msgspec
import pytest

from tests.benchmarks import events as make
from tests.benchmarks import page, pool_trees
from tests.benchmarks.figures import Figure
from tests.benchmarks.kueue import in_virtual_time
from tests.benchmarks.kueue_scenarios import BASELINE, Stream
from tests.benchmarks.lab import Lab
from tests.benchmarks.recount import check_gangs
from tests.benchmarks.results import Outcome, Row, figures_table
from tests.benchmarks.suite import measure
from tests.support.broker import broker

__all__ = ["broker"]


@pytest.mark.parametrize("name", ["1", "5", "6"])
def test_a_benchmark_runs_and_passes_its_checks(broker, name):
    with Lab(scale=0.01, address=broker.address) as lab:
        first = measure(lab, name, runs=1).rows[0].figure
    assert min(first.value, first.baseline, first.cpu_s, first.peak_mib) > 0


def test_a_lone_gang_waits_for_nothing_and_runs_for_its_time():
    streams = tuple(Stream(1, every_ms, runs_ms=250) for every_ms in (1000, 2000, 3000))
    played = in_virtual_time(BASELINE._replace(streams=streams))
    assert (played.wall_s, played.evictions) == (2.25, 0)
    assert played.mean_waits_s() == {"small": 0, "medium": 0, "large": 0}


def test_the_recount_notices_an_admission_that_was_changed():
    events, decide = pool_trees.events_of(2, 50, "lightly used"), make.decider()
    outputs = [msgspec.to_builtins(output) for event in events for output in decide(event)]
    check_gangs(events, outputs)
    admitted = [output for output in outputs if output["type"] == "gang.admitted"]
    admitted[-1]["gang"] = "another"
    with pytest.raises(AssertionError):
        check_gangs(events, outputs)


def test_the_ratio_is_the_median_of_the_runs_own_ratios():
    runs = [Figure("work", v, "s", b, at_most=2.5) for v, b in [(4, 1), (6, 2), (8, 4)]]
    assert "| 6 s | 2 | 3× (2–4) | ≤ 2.5× | **missed** |" in figures_table([Row.of("1", runs)])


def test_writing_one_benchmark_keeps_the_figures_of_the_others(tmp_path):
    shutil.copy(page.DOCS / "performance.md", tmp_path)
    kept = tmp_path / "results.json"
    for name, what in (("5", "old"), ("6", "kept"), ("5", "new")):
        slow = Figure(f"{what} work", 9, "s", 1, at_most=2, profile={"slow.py": 3, "fast.py": 1})
        page.publish([Outcome(name, [Row.of(name, [slow])], 1, 1.0, 0.0)], tmp_path, kept)
    text = (tmp_path / "performance.md").read_text()
    assert "kept work" in text and "old work" not in text
    assert "| 5 | new work | `slow.py` 75%, `fast.py` 25% |" in text
    assert "new work" in (tmp_path / "images" / "performance-targets.svg").read_text()
