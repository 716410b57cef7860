"""Where a waiting gang stands: its place, the limit that binds, and who holds what it needs."""

import msgspec

from streams.engine import Engine
from streams.engine.rows import Gang
from streams.events.outputs import GangWaiting
from streams.events.quantities import Number, parse_amount, show_amount, to_number
from streams.events.times import format_time

_NAMED = 10


class Holder(msgspec.Struct, rename="camel"):
    gang: str
    queue: str | None
    pool: str | None
    priority: int
    since: str
    amount: Number | None = None  # Of the resource in question.
    is_leaving: bool = False


class Standing(msgspec.Struct, rename="camel", kw_only=True):
    """The numbers are there when one resource is short, and are for the worst."""

    reason: str
    message: str
    place: int | None = None  # From 1. A gang that waits aside has none.
    line_length: int = 0
    ahead: list[str] = []  # The first few.
    limit: str | None = None
    resource: str | None = None
    flavor: str | None = None
    requested: Number | None = None
    available: Number | None = None
    shortfall: Number | None = None  # To be freed or added.
    holders: list[Holder] = []  # The largest few.
    holder_count: int = 0


def standing_of(engine: Engine, gang: Gang) -> Standing | None:
    """None for a gang that is admitted."""
    if (why := engine.view.why(gang)) is None:
        return None
    line = engine.view.line_of(gang)
    place = next((number for number, each in enumerate(line) if each is gang), None)
    holders = engine.view.holding_what_it_needs(gang)
    return Standing(
        reason=str(why.reason),
        message=why.message,
        place=None if place is None else place + 1,
        line_length=len(line),
        ahead=[each.id for each in line[: min(place or 0, _NAMED)]],
        limit=why.limit,
        resource=why.resource,
        flavor=why.flavor,
        requested=why.requested,
        available=why.available,
        shortfall=_shortfall(why),
        holders=[holder_of(each, to_number(why.resource or "", n)) for each, n in holders[:_NAMED]],
        holder_count=len(holders),
    )


def holder_of(gang: Gang, amount: Number | None = None) -> Holder:
    since_ms = gang.reservation.at_ms if gang.reservation else gang.admitted_ms
    is_leaving = gang.eviction is not None
    return Holder(
        gang.id, gang.queue, gang.pool, gang.rank, format_time(since_ms), amount, is_leaving
    )


def show_quantity(resource: str, number: Number) -> str:
    """A number of an output, such as 1610612736, as `1.5Gi`."""
    return show_amount(resource, _amount(resource, number))


def _shortfall(why: GangWaiting) -> Number | None:
    if why.resource is None or why.requested is None or why.available is None:
        return None
    missing = _amount(why.resource, why.requested) - _amount(why.resource, why.available)
    return to_number(why.resource, max(missing, 0))


def _amount(resource: str, number: Number) -> int:
    return round(number * parse_amount(resource, 1))
