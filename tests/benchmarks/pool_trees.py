"""Benchmark 6: `sluice run` on pool trees in which half of the leaves have gangs waiting.

The other leaves are either idle or lightly used. Light use is the harder case: each of its events
changes what is left for all the others, and so every entitlement in the tree.
"""

import random
from collections import deque
from functools import partial
from itertools import count, product

from tests.benchmarks.events import (
    SNAPSHOT,
    applied,
    as_lines,
    finished,
    node,
    settings,
    submitted,
    timed,
)
from tests.benchmarks.recorded import against_the_floor
from tests.benchmarks.recount import check_gangs

FAN_OUT = 10
TREES = {2: (20, 12_000), 3: (60, 6_000)}  # By depth: the target, and the events of churn.
_CPU_PER_LEAF = 8
_BUSY_GANGS = 12  # They ask for about twice what a busy leaf gets.


def events_of(depth, churn, others):
    rng, numbers = random.Random(depth), count()
    paths = [
        "".join(f"/p{step}" for step in steps)
        for level in range(1, depth + 1)
        for steps in product(range(FAN_OUT), repeat=level)
    ]
    leaves = paths[-(FAN_OUT**depth) :]
    busy = rng.sample(leaves, len(leaves) // 2)
    used = leaves if others == "lightly used" else busy
    gangs = {leaf: deque() for leaf in leaves}

    def submit(leaf):
        gangs[leaf].append(f"g{next(numbers)}")
        cpu = rng.randint(1, 3)
        requests = {"cpu": cpu, "memory": f"{cpu * rng.randint(1, 4)}Gi"}
        return submitted(gangs[leaf][-1], requests, rng.choice([1, 1, 2]), pool=leaf)

    events = [settings(clock="events", pools={"entitlementPeriod": "0s"})]
    events += [node(f"n{n}", _CPU_PER_LEAF * FAN_OUT) for n in range(len(leaves) // FAN_OUT)]
    events += [_pool(rng, path, FAN_OUT ** (depth - path.count("/"))) for path in paths]
    events += [submit(leaf) for _ in range(_BUSY_GANGS) for leaf in busy]
    usual = dict.fromkeys(leaves, 1) | dict.fromkeys(busy, _BUSY_GANGS)
    for leaf in rng.choices(used, k=churn):
        full = len(gangs[leaf]) >= usual[leaf]
        events.append(finished(gangs[leaf].popleft()) if full else submit(leaf))
    return list(timed([*events, SNAPSHOT], step_ms=10))


def _pool(rng, path, leaves):
    share = rng.randint(2, 3)
    cpu = {"reservation": 6 * leaves, "share": share}
    memory = {"reservation": f"{24 * leaves}Gi", "share": share}
    return applied("ResourcePool", path, {"resources": {"cpu": cpu, "memory": memory}})


def _cases(lab):
    for (depth, (target, churn)), others in product(TREES.items(), ("idle", "lightly used")):
        if depth == min(TREES) or lab.scale >= 0.1:
            yield depth, others, target, lab.once(events_of, depth, lab.sized(churn), others)


def inputs(lab):
    for depth, others, _, events in _cases(lab):
        yield f"pools-{FAN_OUT**depth}-{others.split()[-1]}", as_lines(events)


def run(lab):
    for depth, others, target, events in _cases(lab):
        what, check = (
            f"{FAN_OUT**depth:,} leaves, the others {others}",
            partial(_check, events, depth),
        )
        yield against_the_floor(lab, what, as_lines(events), target, check)


def _check(events, depth, outputs):
    check_gangs(events, outputs)
    waiting = sum(any(pool["lanes"].values()) for pool in outputs[-1]["pools"].values())
    assert 0.4 <= waiting / FAN_OUT**depth <= 0.55, f"{waiting} leaves have gangs waiting"
