"""Builders of the events that several benchmarks need."""

import orjson

from streams.engine import Engine
from streams.events.decode import decode
from tests.support import workload

KUEUE = "kueue.x-k8s.io/v1beta2"
SNAPSHOT = {"type": "snapshot.requested"}
# Kueue's three classes of workload: cpu and priority.
CLASSES = {"small": (1, 50), "medium": (5, 100), "large": (20, 200)}


def applied(kind, name, spec, api="sluicegate/v1"):
    return {"type": "config.applied", "object": workload.applied(kind, name, spec, api)["object"]}


def settings(**spec):
    return applied("Settings", "settings", spec)


def flavor():
    return applied("ResourceFlavor", "default", {}, KUEUE)


def cluster_queue(name, cohort, quota=20):
    cpu = {"name": "cpu", "nominalQuota": quota, "borrowingLimit": 100}
    flavors = [{"name": "default", "resources": [cpu]}]
    spec = {
        "cohortName": cohort,
        "namespaceSelector": {},
        "preemption": {"reclaimWithinCohort": "Any", "withinClusterQueue": "LowerPriority"},
        "resourceGroups": [{"coveredResources": ["cpu"], "flavors": flavors}],
    }
    return applied("ClusterQueue", name, spec, KUEUE)


def node(name, cpu=64, reclaim_pool=16):
    size = {"allocatable": {"cpu": cpu, "memory": f"{4 * cpu}Gi"}, "reclaimPool": reclaim_pool}
    return {"type": "node.updated", "name": name, **size}


def submitted(gang, requests, count=1, **where):
    task = {"requests": requests} | ({"count": count} if count > 1 else {})
    return {"type": "gang.submitted", "gang": gang, **where, "tasks": [task]}


def submitted_of_class(gang, queue, kind):
    cpu, priority = CLASSES[kind]
    return submitted(gang, {"cpu": cpu}, queue=queue, priority=priority)


def finished(gang):
    return {"type": "gang.finished", "gang": gang}


def stopped(gang, attempt):
    return {"type": "gang.stopped", "gang": gang, "attempt": attempt}


def timed(events, step_ms, start_ms=0):
    for number, event in enumerate(events):
        yield event | {"time": (start_ms + number * step_ms) / 1000}


def as_lines(events):
    return b"".join([orjson.dumps(event, option=orjson.OPT_APPEND_NEWLINE) for event in events])


def decider(cluster="default"):
    """A function from an event to its outputs, for generators that must react to decisions."""
    engine = Engine(cluster)
    return lambda event: engine.apply(decode(orjson.dumps(event)))
