"""What the checks are given after each event."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from tests.simulation.books import Books, Fact
from tests.simulation.plain.pools import new_loads
from tests.simulation.store import Store

CHECKS: dict[str, Callable] = {}


def check(function):
    """Run this after every event, in the order of definition."""
    CHECKS[function.__name__] = function
    return function


class Moment(NamedTuple):
    """Every gang as it stood when one of them reserved quota, or was admitted.

    Later decisions of the same settling can lower an entitlement, so the end would be too late.
    """

    gang: str
    facts: dict[str, Fact]
    stored_entitlements: dict


@dataclass
class History:
    """What the checks of the outputs remember between events."""

    seq: int = 0
    sent_ms: list[int] = field(default_factory=list)
    commands: dict = field(default_factory=dict)  # by target: the last retry, and its time
    named: set = field(default_factory=set)


@dataclass
class Step:
    books: Books
    history: History
    store: Store
    event: dict | None  # None if it was rejected or repeated
    outputs: list[dict]
    before: dict[str, Fact]
    running: set[str]  # once the event was taken in, and before its outputs
    attempts: dict[str, int]  # likewise
    facts: dict[str, Fact]
    reservations: list[Moment]
    admissions: list[Moment]

    def of_type(self, prefix):
        return [output for output in self.outputs if output["type"].startswith(prefix)]

    def in_stage(self, stage):
        return [(self.books.gangs[n], f) for n, f in self.facts.items() if f.stage == stage]

    def is_held_back(self, key):
        return key in self.store.tables["held_back"]

    @cached_property
    def held(self):
        return self.books.held(self.facts)

    @cached_property
    def loads(self):
        return self.books.loads(self.facts)

    @cached_property
    def rooms(self):
        return self.books.rooms(self.facts)

    @cached_property
    def entitled(self):
        return self.entitled_at(self.loads, self.store.tables["entitlements"])

    def entitled_at(self, loads, stored):
        if not self.books.setting("pools.entitlementPeriod"):
            return self.books.pools.entitlements(loads)
        entitled = new_loads()
        for path, row in stored.items():
            for name, part in zip(ENTITLEMENTS, (row.total, row.non_slack, row.slack), strict=True):
                entitled[path, name].update(part)
        return entitled


ENTITLEMENTS = ("total", "nonSlack", "slack")
