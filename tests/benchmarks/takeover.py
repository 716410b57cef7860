"""Benchmark 8: from the assignment of a large shard to its first decision."""

import time
import uuid

from tests.benchmarks import events as make
from tests.benchmarks.driver import Driver, logged_at
from tests.benchmarks.figures import Figure, Reading
from tests.benchmarks.pods import pod_churn
from tests.benchmarks.throughput import NODES, PODS, reports_of
from tests.support.broker import wait_for

GANGS = 50_000
_QUEUES, _POOLS = 40, 10


def _gangs(count):
    """They are spread evenly over queues and pools, and half of each one's gangs wait."""
    room = max(1, count // (_QUEUES + _POOLS) // 2)
    homes = [{"queue": f"q{n}"} for n in range(_QUEUES)] + [
        {"pool": f"/p{n}"} for n in range(_POOLS)
    ]
    yield make.flavor()
    yield make.cluster_queue("probes", "probes")
    yield from (make.cluster_queue(f"q{n}", f"c{n // 5}", room) for n in range(_QUEUES))
    limited = {"resources": {"cpu": {"limit": room}}}
    yield from (make.applied("ResourcePool", f"/p{n}", limited) for n in range(_POOLS))
    yield from (make.submitted(f"g{n}", {"cpu": 1}, **homes[n % len(homes)]) for n in range(count))


def _abandoned_shard(lab):
    """Topics in which a worker has built the state, the driver, and the last snapshot."""
    connection = lab.new_topics()
    driver = Driver(connection)
    lab.callback(driver.close)
    setup, pods, _ = pod_churn(lab.sized(NODES, 20), lab.sized(PODS), churn=0)
    with lab.worker(connection):
        driver.publish("pods", [*setup, *pods, *_gangs(lab.sized(GANGS))])
        return connection, driver, driver.snapshot("pods")


def _read_plainly(lab, connection):
    with lab.baseline("read_changelogs", connection) as reader:
        wait_for(lambda: not reader.running, "the changelogs to be read")
    [baseline] = reports_of(reader)
    assert baseline["rows"] >= lab.sized(PODS) + lab.sized(GANGS)
    return baseline


def run(lab):
    """The baseline is short, and the machine's speed drifts, so it is taken before and after."""
    connection, driver, snapshot = lab.once(_abandoned_shard, lab)
    baseline = _read_plainly(lab, connection)
    probe = f"probe-{uuid.uuid4()}"
    driver.publish("tasks", [make.submitted_of_class(probe, "probes", "small")])
    with lab.worker(connection) as worker:
        began, before = logged_at(worker, "shards assigned"), Reading.of(worker.pid)
        with lab.profile(worker.pid) as profile:
            [first] = driver.await_outputs("gang.admitted")
            wall_s, cost = time.time() - began, Reading.of(worker.pid) - before
        driver.publish("tasks", [make.finished(probe)])
        restored = driver.snapshot("tasks")
    baseline_s = (baseline["wall_s"] + _read_plainly(lab, connection)["wall_s"]) / 2
    assert first["gang"] == probe
    assert all(restored[part] == snapshot[part] for part in ("pools", "queues", "cohorts", "nodes"))
    what = f"Takeover of {lab.sized(PODS):,} pods and {lab.sized(GANGS):,} gangs"
    extras = {"details": {"changelog records": baseline["rows"]}, "profile": profile}
    yield Figure(what, wall_s, "s", baseline_s, at_most=3, **extras, **cost.costs)
