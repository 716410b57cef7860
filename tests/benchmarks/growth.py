"""Benchmark 7: the time per event, and the memory, when one thing grows tenfold.

Each input builds a state, which is not timed, and then churns whatever has grown.
"""

import random
from collections import deque
from itertools import count, islice

from tests.benchmarks import events as make
from tests.benchmarks.figures import Figure
from tests.benchmarks.pods import Fleet, pod_churn
from tests.benchmarks.recount import check_gangs, check_pods
from tests.benchmarks.running import SluiceRun


def with_nodes(nodes, churn):
    """Nodes change size, pods come and go, and gangs in a pool are packed onto free room."""
    fleet, rng, gangs = Fleet(nodes), random.Random(0), deque()
    pool = make.applied("ResourcePool", "/all", {"resources": {"cpu": {}, "memory": {}}})
    setup = [make.settings(nodeFit="free"), pool, *fleet.nodes()]
    setup += [fleet.new_pod() for _ in range(churn // 4)]

    def changes():
        for number in count():
            yield fleet.node(rng.randrange(nodes), cpu=rng.choice([62, 64]))
            yield from islice(fleet.churn(), 2)
            gangs.append(f"g{number}")
            requests = {"cpu": rng.choice([1, 4, 16]), "memory": "4Gi"}
            yield make.submitted(gangs[-1], requests, rng.randint(1, 4), pool="/all")
            if len(gangs) > 200:
                yield make.finished(gangs.popleft())

    return [], setup, list(islice(changes(), churn))


def with_pods(pods, churn):
    """The nodes stay as many, so each holds ten times the pods. The larger size has 30 on each."""
    return pod_churn(max(20, churn // 8), pods, churn)


def with_cohorts(cohorts, churn):
    queues = {f"q{c}-{q}": f"c{c}" for c in range(cohorts) for q in range(6)}
    return _contended(queues, quota=20, gangs=12 * len(queues), churn=churn)


def with_waiting_gangs(gangs, churn):
    return _contended({"q": "c"}, quota=100, gangs=gangs, churn=churn)


def _contended(queues, quota, gangs, churn):
    """Gangs of Kueue's classes. One that runs is finished, and a new one takes its place."""
    rng, numbers, names = random.Random(0), count(), list(queues)
    decide, running, events = make.decider(), {}, []

    def send(event):
        due = deque([event])
        while due:
            events.append(due.popleft())
            for output in decide(events[-1]):
                if output.type == "gang.admitted":
                    running[output.gang] = output.queue
                elif output.type == "evict.gang":
                    del running[output.gang]
                    due.append(make.stopped(output.gang, output.attempt))

    def submit(queue):
        [kind] = rng.choices(list(make.CLASSES), weights=[7, 2, 1])
        send(make.submitted_of_class(f"g{next(numbers)}", queue, kind))

    send(make.flavor())
    for queue, cohort in queues.items():
        send(make.cluster_queue(queue, cohort, quota))
    configured = len(events)
    for number in range(gangs):
        submit(names[number % len(names)])
    filled = len(events)
    while len(events) < filled + churn:
        oldest = next(iter(running))
        queue = running.pop(oldest)
        send(make.finished(oldest))
        submit(queue)
    return events[:configured], events[configured:filled], events[filled:]


# The generator, the smaller size, the events of churn, and whether memory has a target.
DIMENSIONS = {
    "nodes": (with_nodes, 500, 15_000, False),
    "pods": (with_pods, 15_000, 40_000, True),
    "cohorts": (with_cohorts, 10, 8_000, False),
    "waiting gangs": (with_waiting_gangs, 5_000, 10_000, True),
}


def _sizes(lab, name):
    generate, small, churn, _ = DIMENSIONS[name]
    for size in (lab.sized(small), 10 * lab.sized(small)):
        yield size, lab.once(generate, size, lab.sized(churn))


def inputs(lab):
    for name in DIMENSIONS:
        for size, parts in _sizes(lab, name):
            yield f"{name.split()[0]}-{size}", b"".join(map(make.as_lines, parts))


def run(lab):
    for name, (*_, weighed) in DIMENSIONS.items():
        (few, small), (many, large) = (
            (n, _measure(lab, name, parts)) for n, parts in _sizes(lab, name)
        )
        what = f"{many:,} {name}, against {few:,}"
        yield Figure(what, large["µs"], "µs/event", small["µs"], at_most=2, **large["costs"])
        if weighed:
            each_kib = 1024 * large["filling MiB"] / many
            yield Figure(f"memory for each of {many:,} {name}", each_kib, "KiB", at_most=2)


def _measure(lab, name, parts):
    with SluiceRun() as sluice:
        configured, filled = [sluice.feed(make.as_lines(part)) for part in parts[:2]]
        with lab.profile(sluice.pid) as profile:
            churned = sluice.feed(make.as_lines(parts[2]))
        sluice.feed(make.as_lines([make.SNAPSHOT]))
    check = check_pods if name == "pods" else check_gangs
    check([event for part in parts for event in part], sluice.outputs()["default"])
    return {
        "µs": 1e6 * churned.cpu_s / len(parts[-1]),
        "filling MiB": filled.resident_mib - configured.resident_mib,
        "costs": churned.costs | {"profile": profile},
    }
