"""Benchmarks 1 and 2: Kueue's scenarios through Kafka, against the same in virtual time."""

import time

from tests.benchmarks import events as make
from tests.benchmarks.figures import Figure, Reading
from tests.benchmarks.kueue_scenarios import BASELINE, LARGE_SCALE, Executor
from tests.benchmarks.recount import check_gangs, check_sequence

GIVE_UP_S = 120  # Well past both targets.


def baseline(lab):
    streams = tuple(s._replace(gangs=lab.sized(s.gangs)) for s in BASELINE.streams)
    figure = _compare(lab, BASELINE._replace(streams=streams), target=1.1)
    yield figure
    yield Figure("Kueue's baseline, the worker's peak memory", figure.peak_mib, "MiB", at_most=200)


def large_scale(lab):
    yield _compare(lab, _sized_large_scale(lab), target=12)


def inputs(lab):
    """With a delay, as through Kafka, all of a cohort's large gangs preempt at the same time."""
    virtual = in_virtual_time(_sized_large_scale(lab), delay_ms=30)
    yield "large-scale-cohort", make.as_lines(virtual.setup + virtual.sent)


def _sized_large_scale(lab):
    """Cohorts go first, because the size of a cohort is what makes this scenario hard."""
    queues = min(LARGE_SCALE.queues, lab.sized(LARGE_SCALE.cohorts * LARGE_SCALE.queues))
    return LARGE_SCALE._replace(cohorts=lab.sized(LARGE_SCALE.cohorts), queues=queues)


def in_virtual_time(scenario, delay_ms=0):
    """Deciding takes no time. The cohorts are alike and share nothing, so one stands for all."""
    executor, decide = Executor(scenario._replace(cohorts=1)), make.decider()
    for event in executor.setup:
        decide(event)
    while executor.unfinished:
        now_ms = executor.next_ms
        for event in executor.due(now_ms):
            for output in decide(event | {"time": now_ms / 1000}):
                attempt = getattr(output, "attempt", None)
                _act(executor, output.type, output.gang, attempt, now_ms + delay_ms)
    return executor


def _in_real_time(executor, driver):
    began = time.perf_counter()

    def now_ms():
        return 1000 * (time.perf_counter() - began)

    while executor.unfinished and now_ms() < 1000 * GIVE_UP_S:
        for event in executor.due(now_ms()):
            driver.send("tasks", event)
        wait_ms = 100 if executor.next_ms is None else max(executor.next_ms - now_ms(), 1)
        for output in driver.read_outputs(wait_ms / 1000):
            _act(executor, output["type"], output.get("gang"), output.get("attempt"), now_ms())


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
            cost = Reading.of(worker.pid) - before
        if real.unfinished:
            check_sequence(driver.outputs["default"])
            details = {"gangs": real.gangs, "finished": real.gangs - real.unfinished}
        else:
            driver.snapshot("tasks")
            check_gangs(real.sent, driver.outputs["default"])
            details = {
                f"mean wait of {kind} gangs, s": s for kind, s in real.mean_waits_s().items()
            }
    details |= {"events": len(real.sent), "evictions": real.evictions}
    return Figure(
        f"Kueue's {scenario.name}",
        GIVE_UP_S if real.unfinished else real.wall_s,
        "s",
        virtual.wall_s,
        at_most=target,
        gave_up=real.unfinished > 0,
        details=details | {"evictions in virtual time": scenario.cohorts * virtual.evictions},
        curves={"through Kafka": real.usage, "in virtual time": virtual.usage},
        profile=profile,
        **cost.costs,
    )
