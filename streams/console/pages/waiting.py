"""The gangs that wait, in their order, and where one of them stands."""

import math
from bisect import bisect_left, bisect_right
from collections import Counter

from streams.audit.standing import standing_of
from streams.console.query import Answer, Query
from streams.console.replica import Replica
from streams.engine import Engine
from streams.engine.rows import Gang, Stage
from streams.events.quantities import to_numbers
from streams.events.times import format_time


def waiting(replica: Replica, query: Query) -> Answer:
    found = replica.derived(_by_owner)
    if query.queue or query.pool or query.q:
        found = [gang for gang in found if _is_wanted(gang, query)]
    reasons = Counter(gang.reason for gang in found if gang.reason)
    if query.reason:
        found = [gang for gang in found if gang.reason == query.reason]
    places = replica.derived(_Places)
    return {
        "total": len(found),
        "reasons": {str(reason): count for reason, count in reasons.most_common()},
        "rows": [
            _row(replica.engine, gang, places) for gang in _page_in_turn(found, query, places)
        ],
    }


def standing(replica: Replica, query: Query) -> Answer:
    tables = replica.engine.tables
    gang, pod = tables.gangs.get(query.name), tables.pods.get(query.name)
    return {
        "standing": gang and standing_of(replica.engine, gang),
        "podName": pod and f"{pod.namespace}/{pod.name}",
    }


def _owner_of(gang: Gang) -> str:
    return (gang.pool if gang.stage is Stage.POOL else gang.queue or gang.pool) or ""


def _by_owner(engine: Engine) -> list[Gang]:
    gangs = engine.tables.gangs.values()
    return sorted((gang for gang in gangs if gang.stage is not Stage.ADMITTED), key=_owner_of)


def _is_wanted(gang: Gang, query: Query) -> bool:
    if query.queue and gang.queue != query.queue:
        return False
    if query.pool and not f"{gang.pool}/".startswith(f"{query.pool.rstrip('/')}/"):
        return False
    return query.finds(gang.id, gang.queue, gang.pool, gang.namespace)


class _Places:
    """Numbers a line when the first of its gangs is asked about."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._known: dict[str, int] = {}

    def of(self, gang: Gang) -> int | None:
        if gang.id not in self._known:
            line = self._engine.view.line_of(gang)
            self._known.update((each.id, place) for place, each in enumerate(line, 1))
        return self._known.get(gang.id)


def _page_in_turn(by_owner: list[Gang], query: Query, places: _Places) -> list[Gang]:
    """Ordering every line is most of the cost, so only those that the page touches are ordered."""

    def turn(gang: Gang) -> tuple[object, ...]:
        place = places.of(gang) or math.inf
        return _owner_of(gang), place == math.inf, gang.lane or "", place, gang.order

    if not (page := query.page(by_owner)):
        return []
    start = bisect_left(by_owner, _owner_of(page[0]), key=_owner_of)
    end = bisect_right(by_owner, _owner_of(page[-1]), key=_owner_of)
    return sorted(by_owner[start:end], key=turn)[query.offset - start :][: query.limit]


def _row(engine: Engine, gang: Gang, places: _Places) -> Answer:
    why = engine.view.why(gang)
    return {
        "gang": gang.id,
        "namespace": gang.namespace,
        "queue": gang.queue,
        "pool": gang.pool,
        "lane": gang.lane if gang.stage is Stage.POOL else None,
        "place": places.of(gang),
        "priority": gang.priority,
        "submitted": format_time(gang.submitted_ms),
        "requests": to_numbers(gang.size),
        "reason": why.reason if why else gang.reason,
        "message": why.message if why else "",
    }
