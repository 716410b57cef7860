"""Nodes by suppression rate, with the timers of their reclaimed pods."""

from streams.console.query import Answer, Query
from streams.console.replica import Replica
from streams.engine import Engine
from streams.engine.rows import Pod
from streams.engine.views import Squeeze
from streams.events.quantities import CPU, to_number, to_numbers
from streams.events.times import format_time, parse_duration

_PODS_PER_NODE = 20


def nodes(replica: Replica, query: Query) -> Answer:
    found = [each for each in replica.derived(_by_rate) if query.finds(each.node)]
    return {"total": len(found), "rows": [_row(replica.engine, each) for each in query.page(found)]}


def _by_rate(engine: Engine) -> list[Squeeze]:
    squeezes = {each.node: each for each in engine.view.squeezes()}
    every = (squeezes.get(name) or Squeeze(name, None, []) for name in engine.tables.nodes)
    return sorted(every, key=lambda each: (-(each.rate or 0), each.node))


def _row(engine: Engine, squeeze: Squeeze) -> Answer:
    node = engine.tables.nodes[squeeze.node]
    wait_ms = parse_duration(engine.settings.suppression.min_duration)
    timed = [(pod, tolerance) for pod, tolerance in squeeze.pods if pod.over_since_ms is not None]
    return {
        "node": node.name,
        "schedulable": node.schedulable,
        "allocatable": to_numbers(node.allocatable),
        "reclaimPool": None if node.reclaim_pool is None else to_number(CPU, node.reclaim_pool),
        "reclaimedPods": len(squeeze.pods),
        "requested": to_number(CPU, sum(pod.requests[CPU] for pod, _ in squeeze.pods)),
        "rate": (squeeze.rate or 0) if node.reclaim_pool else None,
        "lowestTolerance": min((tolerance for _, tolerance in squeeze.pods), default=None),
        "timerCount": len(timed),
        "timers": [_timer(pod, tolerance, wait_ms) for pod, tolerance in timed[:_PODS_PER_NODE]],
    }


def _timer(pod: Pod, tolerance: float, wait_ms: int) -> Answer:
    since_ms = pod.over_since_ms or 0
    return {
        "uid": pod.uid,
        "name": f"{pod.namespace}/{pod.name}",
        "cpu": to_number(CPU, pod.requests[CPU]),
        "tolerance": tolerance,
        "since": format_time(since_ms),
        "due": format_time(since_ms + wait_ms),
    }
