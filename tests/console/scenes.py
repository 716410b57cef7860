"""Clusters to look at: an ordinary one, one with hostile names, and a large one."""

import json
from datetime import UTC, datetime

from tests.support.workload import applied

START = 1_772_442_000  # 2026-03-02T09:00:00Z
KUEUE = "kueue.x-k8s.io/v1beta2"
HOSTILE = [
    "<img src=x onerror=alert(1)>",
    "</td></table><script>alert(2)</script>",
    "\"'`&amp; #?%zz+/../=\\",
    "javascript:alert(3)",
    "__proto__",
    "\u202egnp.東京🙂",
    "w" * 400,
]


def at(second):
    return datetime.fromtimestamp(START + second, UTC).strftime("%Y-%m-%dT%H:%M:%S.000Z")


def flavor(name):
    return applied("ResourceFlavor", name, {}, KUEUE)


def queue(name, cohort, quotas, flavor="a100", **spec):
    """A quota is a quantity, or a mapping with its limits."""
    resources = [
        {"name": resource, **(quota if isinstance(quota, dict) else {"nominalQuota": quota})}
        for resource, quota in quotas.items()
    ]
    group = {"coveredResources": [*quotas], "flavors": [{"name": flavor, "resources": resources}]}
    spec |= {"cohortName": cohort, "namespaceSelector": {}, "resourceGroups": [group]}
    return applied("ClusterQueue", name, spec, KUEUE)


def pool(path, **cpu):
    return applied("ResourcePool", path, {"resources": {"cpu": cpu}})


def node(name, spare):
    size = {"cpu": 64, "memory": "256Gi"}
    return {"type": "node.updated", "name": name, "allocatable": size, "reclaimPool": spare}


def pod(name, on, cpu, **fields):
    fields |= {"node": on, "reclaimed": True, "requests": {"cpu": cpu}}
    return {"type": "pod.updated", "uid": f"uid-{name}", "name": name, **fields}


def gang(name, requests, count=1, **fields):
    tasks = [{"count": count, "requests": requests}]
    return {"type": "gang.submitted", "gang": name, "tasks": tasks, **fields}


def in_cluster(name, events):
    return [event | {"cluster": name} for event in events]


def timed(script):
    """`script` has the events of each second."""
    return [event | {"time": at(second)} for second, events in script.items() for event in events]


def ordinary():
    gpu, cores = {"gpu": 8}, {"cpu": 16}
    reclaims = {"preemption": {"reclaimWithinCohort": "Any"}}
    setup = [
        applied("Settings", "settings", {"clock": "events"}),
        flavor("a100"),
        *(applied("Cohort", c, {"parentName": "company"}, KUEUE) for c in ("research", "product")),
        queue(
            "vision", "research", {"gpu": {"nominalQuota": 32, "borrowingLimit": 24}}, **reclaims
        ),
        queue("speech", "research", {"gpu": 32}, **reclaims),
        queue("ranking", "product", {"gpu": {"nominalQuota": 24, "lendingLimit": 0}}),
        queue("search", "product", {"gpu": {"nominalQuota": 16, "lendingLimit": 0}}),
        pool("/ci", reservation=64, limit=96),
        pool("/data", reservation=128),
        pool("/data/etl", reservation=64, share=2),
        pool("/data/reports", reservation=64, limit=96),
        pool("/web", reservation=64, static=True),
        *(node(f"node-{number}", 8) for number in range(1, 5)),
        pod("indexer", "node-1", 6, suppressionTolerance=2),
        pod("thumbnailer", "node-1", 4),
        pod("crawler", "node-2", 6, suppressionTolerance=2),
        pod("scanner", "node-3", 2),
    ]
    script = {
        0: setup,
        60: [gang("train", gpu, 4, queue="vision"), gang("nightly", cores, 5, pool="/data/etl")],
        120: [gang("distill", gpu, queue="vision"), gang("api", cores, 3, pool="/web")],
        180: [gang("sweep", gpu, 2, queue="vision"), gang("backfill", cores, 2, pool="/data/etl")],
        240: [gang("retrain", gpu, 3, queue="ranking"), gang("embed", gpu, queue="search")],
        300: [node("node-2", 2), gang("lint", cores, pool="/ci")],
        360: [{"type": "gang.finished", "gang": "lint"}, gang("release", cores, 3, pool="/ci")],
        420: [gang("finetune", gpu, 2, queue="speech")],
        450: [{"type": "gang.stopped", "gang": "sweep"}],
        480: [gang("ablation", gpu, 4, queue="vision"), gang("abtest", gpu, 5, queue="ranking")],
        540: [node("node-1", 3), gang("revenue", cores, pool="/data/reports")],
        570: [gang("soak", cores, 8, pool="/ci"), gang("oops", {"cpu": "-1"}, pool="/ci")],
        660: [gang("hotfix", gpu, 2, queue="ranking", priority=100)],
    }
    return in_cluster("prod", timed(script))


def hostile(cluster=HOSTILE[2]):
    """Each name is that of a flavor, cohort, queue, resource, gang, node and pod."""
    events = [applied("Settings", "settings", {"clock": "events"})]
    for name in HOSTILE:
        events += [
            flavor(name),
            queue(name, name, {name: 1}, flavor=name),
            gang(f"holds {name}", {name: 1}, queue=name),
            gang(name, {name: 1}, queue=name, namespace=name),
            node(name, 1),
            pod(name, name, 8, namespace=name),
            {"type": name},
        ]
    return in_cluster(cluster, timed({0: events, 10: [{"type": "tick"}]}))


def large(queues=1_000, waiting=50_000):
    """Each queue is full, in a cohort of 20."""
    quotas, task = {"cpu": 8, "memory": "32Gi"}, {"cpu": 8, "memory": "4Gi"}
    setup = [applied("Settings", "settings", {"clock": "events"}), flavor("a100")]
    setup += [queue(f"team-{n:04}", f"org-{n // 20:02}", quotas) for n in range(queues)]
    gangs = [
        gang(f"job-{n}", task, queue=f"team-{n % queues:04}", priority=n % 3)
        for n in range(queues + waiting)
    ]
    return in_cluster("large", timed({0: setup, 60: gangs[:queues], 120: gangs[queues:]}))


def write(path, events):
    path.write_text("".join(json.dumps(event) + "\n" for event in events))
    return path
