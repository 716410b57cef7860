"""Benchmarks 1 and 2: Kueue's scenarios through Kafka, against the same in virtual time."""

import time

from tests.benchmarks import events as make
from tests.benchmarks.driver import PATIENCE_S
from tests.benchmarks.figures import Figure, Reading
from tests.benchmarks.kueue_scenarios import BASELINE, LARGE_SCALE, Executor
from tests.benchmarks.recount import check_gangs


def baseline(lab):
    streams = tuple(s._replace(gangs=lab.sized(s.gangs)) for s in BASELINE.streams)
    figure = _compare(lab, BASELINE._replace(streams=streams), target=1.1)
    yield figure
    yield Figure("Kueue's baseline, the worker's peak memory", figure.peak_mib, "MiB", at_most=200)


def large_scale(lab):
    yield _compare(lab, _sized_large_scale(lab), target=12)


def inputs(lab):
    virtual = in_virtual_time(_sized_large_scale(lab))
    yield "large-scale", make.as_lines(virtual.setup + virtual.sent)


def _sized_large_scale(lab):
    return LARGE_SCALE._replace(cohorts=lab.sized(LARGE_SCALE.cohorts), queues=_queues(lab))


def _queues(lab):
    """Cohorts go first, because the size of a cohort is what makes this scenario hard."""
    return min(LARGE_SCALE.queues, lab.sized(LARGE_SCALE.cohorts * LARGE_SCALE.queues))


def in_virtual_time(scenario):
    """Deciding takes no time, and neither does the way there and back."""
    executor, decide = Executor(scenario), make.decider()
    for event in executor.setup:
        decide(event)
    while executor.unfinished:
        now_ms = executor.next_ms
        for event in executor.due(now_ms):
            for output in decide(event | {"time": now_ms / 1000}):
                _act(executor, output.type, output.gang, getattr(output, "attempt", None), now_ms)
    return executor


def _in_real_time(executor, driver):
    began = heard = time.perf_counter()
    while executor.unfinished:
        for event in executor.due(1000 * (time.perf_counter() - began)):
            driver.send("tasks", event)
        next_s = began + (executor.next_ms or 0) / 1000 - time.perf_counter()
        for output in driver.read_outputs(max(next_s, 0.001) if executor.next_ms else 0.1):
            heard = time.perf_counter()
            now_ms = 1000 * (heard - began)
            _act(executor, output["type"], output.get("gang"), output.get("attempt"), now_ms)
        assert time.perf_counter() < heard + PATIENCE_S, "the worker has gone quiet"


def _act(executor, kind, gang, attempt, now_ms):
    if kind == "gang.admitted":
        executor.admitted(gang, attempt, now_ms)
    elif kind == "evict.gang":
        executor.evicted(gang, attempt, now_ms)


def _compare(lab, scenario, target):
    virtual, real = lab.once(in_virtual_time, scenario), Executor(scenario)
    connection = lab.new_topics()
    with lab.driver(connection) as driver, lab.worker(connection) as worker:
        driver.publish("config", real.setup)
        driver.snapshot("config")
        with lab.profile(worker.pid) as profile:
            before = Reading.of(worker.pid)
            _in_real_time(real, driver)
            driver.snapshot("tasks")
            cost = Reading.of(worker.pid) - before
    check_gangs(real.sent, driver.outputs["default"])
    details = {"events": len(real.sent), "evictions": real.evictions}
    details |= {"evictions in virtual time": virtual.evictions}
    details |= {f"mean wait of {kind} gangs, s": s for kind, s in real.mean_waits_s().items()}
    return Figure(
        f"Kueue's {scenario.name}",
        real.wall_s,
        "s",
        virtual.wall_s,
        at_most=target,
        details=details,
        curves={"through Kafka": real.usage, "in virtual time": virtual.usage},
        profile=profile,
        **cost.costs,
    )
