"""Finding things by a part of their name."""

from collections.abc import Iterator
from typing import NamedTuple

from streams.console.query import Answer, Query
from streams.console.replica import Replica
from streams.engine import Engine
from streams.engine.rows import Stage


class _Hit(NamedTuple):
    kind: str
    id: str
    name: str
    state: str | None = None
    where: str | None = None


def search(replica: Replica, query: Query) -> Answer:
    """Exact names come first."""
    wanted = query.q.casefold()
    found = [*_places(replica.engine, wanted), *_work(replica.engine, wanted)] if wanted else []
    found.sort(key=lambda hit: query.q not in (hit.id, hit.name))
    return {"total": len(found), "rows": [hit._asdict() for hit in query.page(found)]}


def _places(engine: Engine, wanted: str) -> Iterator[_Hit]:
    forest = engine.view.forest()
    names = {
        "queue": [name for name, queue in forest.queues.items() if queue.exists],
        "cohort": forest.cohort_names(),
        "pool": [pool.path for pool in engine.view.pools()],
        "node": list(engine.tables.nodes),
    }
    for kind, each in names.items():
        yield from (_Hit(kind, name, name) for name in sorted(each) if wanted in name.casefold())


def _work(engine: Engine, wanted: str) -> Iterator[_Hit]:
    for gang in engine.tables.gangs.values():
        if wanted in gang.id.casefold():
            state = "admitted" if gang.stage is Stage.ADMITTED else "waiting"
            where = gang.queue or gang.pool
            yield _Hit("gang", gang.id, gang.id, "leaving" if gang.eviction else state, where)
    for pod in engine.tables.pods.values():
        name = f"{pod.namespace}/{pod.name}"
        if wanted in name.casefold() or wanted in pod.uid.casefold():
            state = "leaving" if pod.eviction and not pod.ended else pod.phase.lower()
            yield _Hit("pod", pod.uid, name, state, pod.node)
