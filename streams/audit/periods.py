"""A period of a cluster's history: the state at its start, and the events in it."""

from collections.abc import Iterator
from itertools import chain, takewhile

from streams.audit.history import Journal, Moment, NotFound, marks_before, tick
from streams.audit.ledger import Ledger
from streams.audit.series import Period
from streams.engine import Engine
from streams.events.decode import Envelope
from streams.events.times import format_time


def is_work(envelope: Envelope) -> bool:
    """Whether it is about a gang or a pod, and so no part of setting a cluster up."""
    return envelope.event is not None and envelope.event.stream in ("pods", "tasks")


def period_in(journal: Journal, cluster: str, start_ms: int | None, end_ms: int | None) -> Period:
    """The part of this period that history covers. It begins, at the earliest, with the work."""
    if start_ms is not None:
        marks_before(journal, cluster, Moment(start_ms))
    marks = journal.marks(cluster)
    first_ms, last_ms = marks[0].clock_ms, marks[-1].clock_ms
    for envelope in () if marks[0].position else journal.events(cluster, marks[0]):
        first_ms = max(first_ms, _time_of(envelope))
        if is_work(envelope):
            break
    last_ms = max(chain([last_ms], map(_time_of, journal.events(cluster, marks[-1]))))
    period = Period(
        max(first_ms, start_ms or 0), last_ms if end_ms is None else min(end_ms, last_ms)
    )
    if period.start_ms > period.end_ms:
        covered = f"{format_time(first_ms)} to {format_time(last_ms)}"
        side = "before the journal starts" if period.end_ms < first_ms else "after the journal ends"
        raise NotFound(f"that period is {side}: its work runs from {covered}")
    return period


def open_period(
    journal: Journal, cluster: str, period: Period
) -> tuple[Engine, Iterator[Envelope]]:
    """The engine just before the period, and the events that take it to the period's end."""
    marks = journal.marks(cluster)
    mark = ([mark for mark in marks if mark.clock_ms < period.start_ms] or marks[:1])[-1]
    engine, events = journal.engine(cluster, mark), journal.events(cluster, mark)
    for envelope in events:
        if _time_of(envelope) >= period.start_ms:
            events = chain([envelope], events)
            break
        engine.apply(envelope)
    if engine.clock_ms < period.start_ms:
        engine.apply(tick(cluster, period.start_ms - 1))
    within = takewhile(lambda envelope: _time_of(envelope) <= period.end_ms, events)
    return engine, chain(within, [tick(cluster, period.end_ms)])


def ledger_of(journal: Journal, cluster: str, period: Period) -> Ledger:
    engine, events = open_period(journal, cluster, period)
    ledger = Ledger(engine, period)
    for envelope in events:
        ledger.apply(envelope)
    ledger.close()
    return ledger


def _time_of(envelope: Envelope) -> int:
    return (envelope.event and envelope.time_ms) or 0
