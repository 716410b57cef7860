"""Benchmark 4: from `gang.submitted` sent to `gang.admitted` read, against a bare echo."""

import time
from statistics import quantiles

from tests.benchmarks import events as make
from tests.benchmarks.driver import PATIENCE_S
from tests.benchmarks.figures import Figure, Reading
from tests.benchmarks.recount import check_gangs

RATE = 1_000
_GANGS, _WARM_UP = 2_500, 0.2
_QUEUES, _RUNNING = 10, 100


def _events(gangs):
    """Each submission is followed by the end of an earlier gang. There is always room."""
    for number in range(gangs):
        yield make.submitted_of_class(f"g{number}", f"q{number % _QUEUES}", "small")
        yield make.finished(f"g{number - _RUNNING}" if number >= _RUNNING else f"old{number}")


def run(lab):
    events = list(_events(lab.sized(_GANGS, 100)))
    ours, cost, profile = _through_the_worker(lab, events)
    bare, tuned = (_through_an_echo(lab, name, events) for name in ("echo", "tuned_echo"))
    curves = {"worker": ours, "bare echo": bare, "tuned echo": tuned}
    curves = {
        name: [(round(ms, 2), n) for n, ms in enumerate(waits, 1)] for name, waits in curves.items()
    }
    for what, index, target in (("median", 49, 1.5), ("p99", 98, 2)):
        yield Figure(
            f"Latency at {RATE:,} events/s, {what}",
            ours[index],
            "ms",
            bare[index],
            at_most=target,
            details={"tuned echo, ms": tuned[index]},
            curves=curves,
            profile=profile,
            **cost.costs,
        )


def _through_the_worker(lab, events):
    connection = lab.new_topics()
    with lab.driver(connection) as driver, lab.worker(connection) as worker:
        queues = [make.cluster_queue(f"q{number}", "all") for number in range(_QUEUES)]
        driver.publish("config", [make.flavor(), *queues])
        driver.snapshot("config")
        with lab.profile(worker.pid) as profile:
            before = Reading.of(worker.pid)
            waits = _percentiles_ms(driver, events, driver.read_outputs, "gang.admitted")
            cost = Reading.of(worker.pid) - before
        driver.snapshot("tasks")
        check_gangs(events, driver.outputs["default"])
    return waits, cost, profile


def _through_an_echo(lab, name, events):
    connection = lab.new_topics()
    with lab.driver(connection) as driver, lab.baseline(name, connection) as echo:
        driver.publish("tasks", [make.SNAPSHOT])
        assert driver.read(PATIENCE_S), echo.log.read_text()
        return _percentiles_ms(driver, events, driver.read, "gang.submitted")


def _percentiles_ms(driver, events, read, answer):
    """A wait counts from when the event was due, so a driver that falls behind hides nothing."""
    began, sent, due_at, waits = time.perf_counter(), 0, {}, []
    while sent < len(events) or due_at:
        assert time.perf_counter() < began + PATIENCE_S, f"{len(due_at)} got no answer"
        while sent < len(events) and (due := began + sent / RATE) <= time.perf_counter():
            driver.send("tasks", events[sent])
            if events[sent]["type"] == "gang.submitted":
                due_at[events[sent]["gang"]] = due
            sent += 1
        for record in read(0.001):
            if record["type"] == answer:
                waits.append(1000 * (time.perf_counter() - due_at.pop(record["gang"])))
    return quantiles(waits[int(_WARM_UP * len(waits)) :], n=100, method="inclusive")
