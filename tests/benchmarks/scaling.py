"""How evenly two workers share many clusters."""

import time

from tests.benchmarks.events import SNAPSHOT
from tests.benchmarks.figures import Figure, Reading
from tests.benchmarks.pods import pod_churn
from tests.benchmarks.recount import check_pods
from tests.support.broker import wait_for

CLUSTERS, PARTITIONS = 200, 8
_MOST_UNEVEN = 1.2


def run(lab):
    clusters = [f"cluster-{number}" for number in range(lab.sized(CLUSTERS, PARTITIONS))]
    events = [event for part in pod_churn(nodes=8, pods=240, churn=100) for event in part]
    connection = lab.new_topics(PARTITIONS)
    with (
        lab.driver(connection, PARTITIONS) as driver,
        lab.worker(connection) as first,
        lab.worker(connection) as second,
    ):
        workers = (first, second)
        shards = wait_for(lambda: _settled_shards(workers), "the workers to share the shards")
        began, before = time.perf_counter(), [Reading.of(worker.pid) for worker in workers]
        every = (event | {"cluster": name} for event in [*events, SNAPSHOT] for name in clusters)
        driver.publish("pods", every)
        driver.await_outputs("snapshot", len(clusters))
        wall_s = time.perf_counter() - began
        costs = [Reading.of(w.pid) - then for w, then in zip(workers, before, strict=True)]
    [evictions] = {check_pods(events, driver.outputs[name]) for name in clusters}
    assert evictions
    busier, cpu_s = max(costs, key=lambda cost: cost.cpu_s), sum(cost.cpu_s for cost in costs)
    count = len(events) * len(clusters)
    details = {"events": count, "events/s": count / wall_s, "CPU µs/event": 1e6 * cpu_s / count}
    what = f"{len(clusters)} clusters on two workers: the larger share"
    yield Figure(f"{what} of the shards", max(map(len, shards)), "shards", PARTITIONS / 2, 1)
    shares = [busier.cpu_s, "s", cpu_s / 2, _MOST_UNEVEN]
    yield Figure(f"{what} of the CPU time", *shares, details=details, **busier.costs)


def _settled_shards(workers):
    shards = [worker.shards() for worker in workers]
    whole = sorted(shard for owned in shards for shard in owned) == list(range(PARTITIONS))
    return shards if whole and all(shards) else None
