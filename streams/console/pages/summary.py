"""A cluster in a few counts."""

from streams.console.query import Answer, Query
from streams.console.replica import Replica
from streams.engine import Engine
from streams.engine.rows import Stage
from streams.events.times import format_time


def summary(replica: Replica, query: Query) -> Answer:
    return {
        "start": format_time(replica.start_ms),
        "dryRun": replica.engine.settings.dry_run,
        **replica.derived(_counts),
    }


def _counts(engine: Engine) -> dict[str, int]:
    gangs, pods = engine.tables.gangs.values(), engine.tables.pods.values()
    admitted = [gang.stage for gang in gangs].count(Stage.ADMITTED)
    evictions = [gang.eviction.retry for gang in gangs if gang.eviction]
    evictions += [pod.eviction.retry for pod in pods if pod.eviction and not pod.ended]
    return {
        "admitted": admitted,
        "waiting": len(gangs) - admitted,
        "leaving": len(evictions),
        "overdue": sum(map(bool, evictions)),
        "queues": sum(queue.exists for queue in engine.view.forest().queues.values()),
        "pools": len(engine.view.pools()) - 1,
        "nodes": len(engine.tables.nodes),
        "suppressedNodes": len({pod.node for pod in pods if pod.over_since_ms is not None}),
    }
