"""Runs a period under its own policy and under a changed one, and compares the two."""

import multiprocessing
import signal
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

import msgspec

from streams.audit.accounts import Account, accounts_of
from streams.audit.history import Journal
from streams.audit.ledger import Ledger, Life
from streams.audit.periods import open_period
from streams.audit.series import Period
from streams.audit.state import engine_from
from streams.audit.whatif.changes import Change, require_known
from streams.audit.whatif.recording import Recording
from streams.audit.whatif.simulation import simulate
from streams.events.times import format_time, show_duration
from streams.memory import collect_less_often

_GANGS_NAMED = 10
_EVENTS_WORTH_A_PROCESS = 5_000


class Sides(msgspec.Struct):
    baseline: Account
    changed: Account


class Affected(msgspec.Struct, rename="camel"):
    gang: str
    queue: str | None
    pool: str | None
    baseline_wait_seconds: float
    changed_wait_seconds: float
    baseline_evictions: int
    changed_evictions: int

    @property
    def harm(self) -> tuple[float, int]:
        wait_s = self.changed_wait_seconds - self.baseline_wait_seconds
        return wait_s, self.changed_evictions - self.baseline_evictions


class Comparison(msgspec.Struct, rename="camel"):
    cluster: str
    start: str
    end: str
    changes: list[str]
    differs: bool
    accounts: list[Sides]  # The cluster's first.
    gangs_helped: int
    gangs_hurt: int
    most_helped: list[Affected]
    most_hurt: list[Affected]
    assumptions: list[str]


class WhatIf(NamedTuple):
    comparison: Comparison
    baseline: Ledger
    changed: Ledger


def what_if(journal: Journal, cluster: str, period: Period, changes: list[Change]) -> WhatIf:
    advance = journal.on_progress
    journal.on_progress = lambda done: advance(done / 2)
    recording = Recording(cluster, *open_period(journal, cluster, period))
    journal.on_progress = advance
    history = (given.envelope for given in recording.given)
    require_known(changes, engine_from(cluster, recording.first_rows), history)
    with _baseline(recording, period) as finish_baseline:
        changed = simulate(recording, changes, period, lambda done: advance((1 + done) / 2))
        baseline = finish_baseline()

    accounts = _side_by_side(baseline, changed)
    affected = sorted(_affected(baseline, changed), key=lambda each: each.harm)
    helped = [each for each in affected if each.harm < (0, 0)]
    hurt = [each for each in reversed(affected) if each.harm > (0, 0)]
    comparison = Comparison(
        cluster,
        format_time(period.start_ms),
        format_time(period.end_ms),
        changes=list(map(str, changes)),
        differs=bool(helped or hurt) or any(each.baseline != each.changed for each in accounts),
        accounts=accounts,
        gangs_helped=len(helped),
        gangs_hurt=len(hurt),
        most_helped=helped[:_GANGS_NAMED],
        most_hurt=hurt[:_GANGS_NAMED],
        assumptions=_assumptions(recording),
    )
    return WhatIf(comparison, baseline, changed)


@contextmanager
def _baseline(recording: Recording, period: Period) -> Iterator[Callable[[], Ledger]]:
    """A long one runs meanwhile, in a second process."""
    if len(recording.given) < _EVENTS_WORTH_A_PROCESS:
        yield partial(simulate, recording, [], period)
        return
    with multiprocessing.get_context("spawn").Pool(1, _prepare_process) as pool:
        yield pool.apply_async(simulate, (recording, [], period)).get


def _prepare_process() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Its parent ends it.
    collect_less_often()


def _side_by_side(baseline: Ledger, changed: Ledger) -> list[Sides]:
    before, after = accounts_of(baseline), accounts_of(changed)
    return [
        Sides(before.get(owner, Account(*owner)), after.get(owner, Account(*owner)))
        for owner in before | after
    ]


def _affected(baseline: Ledger, changed: Ledger) -> Iterator[Affected]:
    after = _by_submission(changed)
    for key, life in _by_submission(baseline).items():
        if other := after.get(key):
            owners = dict(other.owners)
            yield Affected(
                life.gang,
                owners.get("queue"),
                owners.get("pool"),
                life.waited_ms / 1000,
                other.waited_ms / 1000,
                life.evictions,
                other.evictions,
            )


def _by_submission(ledger: Ledger) -> dict[tuple[str, int], Life]:
    """An id may be used again once its gang is forgotten."""
    uses, lives = Counter[str](), {}
    for life in ledger.lives:
        uses[life.gang] += 1
        lives[life.gang, uses[life.gang]] = life
    return lives


def _assumptions(recording: Recording) -> list[str]:
    assumed = sum(script.is_run_assumed for script in recording.scripts)
    endless = sum(s.run_ms is None and not s.is_run_assumed for s in recording.scripts)
    return [
        "Both sides are simulated. A gang arrives when it really did, and runs for as long as its "
        "last real attempt, counted from its new admission.",
        f"An evicted gang stops after {show_duration(recording.stop_ms)}, queues again and starts "
        "over. What it had used is work lost.",
        f"A gang that never ran, or was last seen waiting ({assumed:,} here), runs for the median "
        "of its queue or pool. If it was cancelled, it still is, unless it runs by then.",
        f"A gang that still ran at the end ({endless:,} here) runs to the end. Waits are counted "
        "up to the end.",
        "Admission checks pass after their real delay. Pods come and go as they really did.",
    ]
