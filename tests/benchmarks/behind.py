"""A worker far behind on one shard: its memory, and the wait of a cluster on another shard."""

import time
from itertools import count
from statistics import median

from tests.benchmarks import events as make
from tests.benchmarks.figures import Figure, Reading
from tests.benchmarks.pods import Fleet
from tests.benchmarks.recount import check_sequence
from tests.worker.stories import gang, one_cluster_each, room

BACKLOG, _PODS = 500_000, 5_000
_MOST_GROWTH = 1.25


def run(lab):
    few, many = lab.sized(BACKLOG) // 10, lab.sized(BACKLOG)
    (small, _), (large, waits_ms) = _catch_up(lab, few), _catch_up(lab, many)
    yield Figure(
        f"Peak memory {many:,} events behind, against {few:,}",
        large.peak_mib,
        "MiB",
        small.peak_mib,
        at_most=_MOST_GROWTH,
        **large.costs,
    )
    what = "Meanwhile on another shard, the {} wait for admission"
    details = {"gangs": len(waits_ms)}
    yield Figure(what.format("median"), median(waits_ms), "ms", at_most=250, details=details)
    yield Figure(what.format("longest"), max(waits_ms), "ms", at_most=1000)


def _backlog(cluster, events):
    """The same pods change again and again, so the state is no larger after a longer backlog."""
    fleet = Fleet(nodes=200)
    yield from (node | {"cluster": cluster} for node in fleet.nodes())
    pods = [fleet.new_pod() | {"cluster": cluster, "reclaimed": False} for _ in range(_PODS)]
    yield from (pods[n % _PODS] | {"priority": n // _PODS} for n in range(events))
    yield make.SNAPSHOT | {"cluster": cluster}


def _catch_up(lab, events):
    """The quiet cluster submits one gang after another until the busy one has caught up."""
    (busy, quiet), connection, waits_ms = one_cluster_each(), lab.new_topics(2), []
    with lab.driver(connection, 2) as driver:
        driver.publish("pods", _backlog(busy, events))
        driver.publish("tasks", room(quiet))
        with lab.worker(connection) as worker:
            before = Reading.of(worker.wait_until_ready().pid)
            for number in count():
                began = time.perf_counter()
                driver.send("tasks", gang(f"g{number}", quiet))
                driver.await_outputs("gang.admitted")
                waits_ms.append(1000 * (time.perf_counter() - began))
                if driver.outputs[busy]:
                    break
            cost = Reading.of(worker.pid) - before
            assert len(worker.logged("shards assigned")) == 1, "the worker lost its membership"
    check_sequence(driver.outputs[quiet])
    assert [output["type"] for output in driver.outputs[busy]] == ["snapshot"]
    return cost, waits_ms
