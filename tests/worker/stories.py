"""Small pieces that the worker's tests share."""

import threading
import time
from contextlib import contextmanager
from itertools import count, islice

from streams.kafka.topics import partition_of
from tests.support.wire import Sender
from tests.support.workload import applied, workload


def cluster_on(partition, partitions=2, skip=0):
    names = (f"c{n}" for n in count() if partition_of(f"c{n}", partitions) == partition)
    return next(islice(names, skip, None))


def one_cluster_each(partitions=2):
    return [cluster_on(partition, partitions) for partition in range(partitions)]


def room(cluster="default"):
    """Enough for any number of `gang`s."""
    return [
        {"type": "node.updated", "cluster": cluster, "name": "big", "allocatable": {"cpu": 10**6}},
        applied(
            "ResourcePool", "/a", {"resources": {"cpu": {"reservation": 10**6}}}, cluster=cluster
        ),
    ]


def gang(name, cluster="default", **fields):
    tasks = [{"requests": {"cpu": 1}}]
    event = {"type": "gang.submitted", "cluster": cluster, "gang": name, "pool": "/a"}
    return event | {"tasks": tasks} | fields


def squeeze(seconds, cluster="default"):
    """A pod that is evicted after `seconds`, unless `relief` comes first."""
    settings = {"suppression": {"minDuration": seconds}}
    pod = {"uid": "u", "name": "p", "node": "n", "reclaimed": True, "requests": {"cpu": 10}}
    return [
        applied("Settings", "settings", settings, cluster=cluster),
        relief(cluster) | {"reclaimPool": 1},
        {"type": "pod.updated", "cluster": cluster, **pod},
    ]


def relief(cluster="default"):
    node = {"name": "n", "allocatable": {"cpu": 64}, "reclaimPool": 32}
    return {"type": "node.updated", "cluster": cluster, **node}


def snapshot(cluster="default", **fields):
    return {"type": "snapshot.requested", "cluster": cluster, **fields}


@contextmanager
def under_load(connection, clusters, per_second=300, at_least=0, **config):
    """A `Sender` that keeps sending the workload until the block ends."""
    sender, done = Sender(connection, **config), threading.Event()

    def feed():
        began = time.monotonic()
        for number, event in enumerate(workload(clusters)):
            if done.is_set() and number >= at_least:
                return
            if (ahead_s := began + number / per_second - time.monotonic()) > 0.01:
                done.wait(ahead_s)
            sender.queue(event)

    feeder = threading.Thread(target=feed, daemon=True)
    feeder.start()
    try:
        yield sender
    finally:
        done.set()
        feeder.join()
