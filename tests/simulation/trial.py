"""One engine under watch: each record is applied, booked, and then put to every check."""

from contextlib import contextmanager

import orjson

from streams.events.decode import decode
from streams.events.outputs import encode_output
from tests.simulation.books import Books, Fact
from tests.simulation.checks import limits, outputs, recounts, settled  # noqa: F401, they register
from tests.simulation.step import CHECKS, History, Moment, Step
from tests.simulation.store import Store

# The checks judge outputs by the state after the event, so timers that are due before an event
# which changes that state are fired by a tick of their own.
_HARMLESS = ("tick", "snapshot.requested", "gang.submitted")


class Violation(AssertionError):
    def __init__(self, check, detail):
        super().__init__(f"{check}: {detail}")
        self.check = check


@contextmanager
def blaming(check):
    try:
        yield
    except Violation:
        raise
    except Exception as error:
        raise Violation(check, repr(error)) from error


class Trial:
    """With `only`, every other check is off."""

    def __init__(self, only=None):
        self.books, self.store = Books(), Store(on_gang=self._gang_saved)
        self.records, self.answers = [], []  # each record, and its encoded outputs
        self.inputs = []  # the records before the ending
        self.looped = False  # The ending met a loop that the rules allow.
        self._checks = {name: c for name, c in CHECKS.items() if only in (None, name)}
        self._history, self._facts, self._last_seen = History(), {}, {}

    def send(self, event):
        """Take an event or a record's bytes, and return the outputs as a consumer reads them."""
        record = event if isinstance(event, bytes) else orjson.dumps(event)
        event = orjson.loads(record) if decode(record).event else None
        due_ms = self.store.engine.next_timer_ms
        harmless = event is None or event["type"] in _HARMLESS or event.get("id") in self.books.ids
        if not harmless and due_ms is not None and due_ms <= round(event.get("time", 0) * 1000):
            return self.send({"type": "tick", "time": event["time"]}) + self.send(record)
        self.records.append(record)
        self._reservations, self._admissions = [], []
        with blaming("engine_survives"):
            self.answers.append([encode_output(output) for output in self.store.apply(record)])
        heard = [orjson.loads(output) for output in self.answers[-1]]
        with blaming("outputs_name_live_gangs"):
            step = self._book(event, heard)
        for name, check in self._checks.items():
            try:
                check(step)
            except Exception as error:
                raise Violation(name, f"{error!r} after {record.decode()}") from error
        return heard

    def _book(self, event, heard):
        books, before = self.books, self._facts
        books.position += 1
        rejected = any(output["type"] == "event.rejected" for output in heard)
        if rejected or event.get("id") in books.ids:
            event = None
        else:
            books.take(event)
        running = {name for name, gang in books.gangs.items() if gang.running}
        attempts = {name: gang.attempt for name, gang in books.gangs.items()}
        for output in heard:
            books.hear(output)
        self._facts = facts = self._read_facts()
        books.forget_drained_queues(facts)
        return Step(
            *(books, self._history, self.store, event, heard, before, running, attempts, facts),
            *(self._reservations, self._admissions),
        )

    def _read_facts(self):
        return {name: Fact.of(row) for name, row in self.store.tables["gangs"].items()}

    def _gang_saved(self, row):
        reservation, attempt = self._last_seen.get(row.id, (None, 0))
        self._last_seen[row.id] = (row.reservation, row.attempt)
        reserves = row.reservation is not None and row.reservation is not reservation
        if reserves or row.attempt > attempt:
            moment = Moment(row.id, self._read_facts(), dict(self.store.tables["entitlements"]))
            self._reservations += [moment] * reserves
            self._admissions += [moment] * (row.attempt > attempt)
