"""Benchmark 3: pod churn from a backlog, against a stock Faust agent that only counts."""

import json
import time

from tests.benchmarks.baselines import REPORT_EVERY
from tests.benchmarks.driver import logged_at
from tests.benchmarks.events import SNAPSHOT, as_lines
from tests.benchmarks.figures import Figure, Reading
from tests.benchmarks.pods import pod_churn
from tests.benchmarks.recount import check_pods
from tests.benchmarks.running import SluiceRun
from tests.support.broker import wait_for

NODES, PODS, CHURN = 5_000, 150_000, 50_000
_STOCK_EVENTS = 12_000  # Its rate is steady, and all of them would take it minutes.


def _work(lab):
    setup, arrivals, churn = pod_churn(lab.sized(NODES, 20), lab.sized(PODS, 600), lab.sized(CHURN))
    return setup, arrivals + churn


def inputs(lab):
    yield "pod-churn", b"".join(map(as_lines, _work(lab)))


def _work_and_outputs(lab):
    setup, pods = _work(lab)
    with SluiceRun() as sluice:
        sluice.feed(as_lines([*setup, *pods, SNAPSHOT]))
    outputs = sluice.outputs()["default"]
    assert check_pods(setup + pods, outputs), "no pod was evicted"
    return setup, pods, outputs


def run(lab):
    setup, pods, expected = lab.once(_work_and_outputs, lab)
    connection, events = lab.new_topics(), len(setup) + len(pods)
    with lab.driver(connection) as driver:
        driver.publish("config", setup[:1])
        driver.publish("nodes", setup[1:])
        driver.publish("pods", [*pods, SNAPSHOT])
        with lab.worker(connection) as worker:
            began, before = logged_at(worker, "shard restored"), Reading.of(worker.pid)
            with lab.profile(worker.pid) as profile:
                driver.await_outputs("snapshot")
                wall_s, cost = time.time() - began, Reading.of(worker.pid) - before
        assert driver.outputs["default"] == expected
    stock_rate, stock_cpu_s = _stock(lab, connection)
    details = {
        "events": events,
        "evictions": len(expected) - 1,
        "CPU µs/event": 1e6 * cost.cpu_s / events,
        "stock CPU µs/event": 1e6 * stock_cpu_s,
    }
    rates = [events / wall_s, "events/s", stock_rate]
    yield Figure("Pod churn", *rates, at_least=5, details=details, profile=profile, **cost.costs)


def _stock(lab, connection):
    """Its events per second and CPU time per event, from its first report on."""

    def enough():
        assert stock.running, stock.log.read_text()
        reports = reports_of(stock)
        return reports if len(reports) >= lab.sized(_STOCK_EVENTS / REPORT_EVERY, 2) else None

    with lab.baseline("count_with_faust", connection) as stock:
        first, *_, last = wait_for(enough, "the stock agent to count")
    assert last["counted"] == last["seen"]
    events = last["seen"] - first["seen"]
    return events / (last["at"] - first["at"]), (last["cpu_s"] - first["cpu_s"]) / events


def reports_of(baseline):
    lines = baseline.log.read_text().split("\n")[:-1]
    return [json.loads(line) for line in lines if line.startswith("{")]
