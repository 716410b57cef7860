"""Nominating a gang: a flavor for each of its resources, and the victims that this would take."""

from collections.abc import Sequence, Set
from enum import IntEnum

from streams.engine.quota.assignment import Assignment, as_fitting, as_found, in_first_flavors
from streams.engine.quota.cells import Cell, Pair, Usage
from streams.engine.quota.classical import classical_victims
from streams.engine.quota.draft import Draft
from streams.engine.quota.fair import fair_victims
from streams.engine.quota.holders import Holder
from streams.engine.quota.members import Loans, Queue
from streams.engine.quota.plan import Choice, Option, Plan
from streams.engine.quota.search import OWN, Found, Search
from streams.engine.quota.tally import tallied_victims
from streams.engine.rows import Gang
from streams.events.manifests.settings import QueueSettings


class Outcome(IntEnum):
    """How one resource could be had from one flavor, best first."""

    FIT = 0
    RECLAIM = 1
    PREEMPT = 2
    NO_CANDIDATES = 3
    NO_FIT = 4


# An outcome, and the height of the cohort that it would borrow from.
_Score = tuple[Outcome, int]
_FREE: _Score = (Outcome.FIT, 0)
_NO_FIT: _Score = (Outcome.NO_FIT, 0)
_NONE: Set[Holder] = frozenset()


def nominate(
    queue: Queue,
    gang: Gang,
    plan: Plan,
    settings: QueueSettings,
    draft: Draft | None = None,
    before: Assignment | None = None,
) -> Assignment:
    """Against the tree as it stands.

    Within a cycle, the draft's victims are no candidates, and it keeps the flavors it had `before`.
    """
    claimed, loans = (draft.claimed.keys(), draft.loans) if draft else (_NONE, queue.tree.loans)
    # With one cell and no choice, its simulation is the nomination. An amount within the queue's
    # own quota may always preempt; any other takes the longer way.
    if plan.only and not settings.fair_sharing:
        cell, amount = plan.only
        if cell.available() < amount <= cell.nominal and (
            found := tallied_victims(queue, gang, cell, amount, claimed, loans)
        ):
            return as_found(plan, found.level, [cell.pair], found)
    nomination = _Nomination(queue, gang, plan, settings, claimed, loans)
    if plan.fixed:
        return nomination.without_choice()
    return nomination.again(before) if before else nomination.best()


class _Nomination:
    """One gang's questions to the tree. `claimed` holders cannot be victims."""

    __slots__ = ("_claimed", "_gang", "_loans", "_plan", "_queue", "_settings", "_simulated")

    def __init__(
        self,
        queue: Queue,
        gang: Gang,
        plan: Plan,
        settings: QueueSettings,
        claimed: Set[Holder],
        loans: Loans,
    ) -> None:
        self._queue, self._gang, self._plan, self._settings = queue, gang, plan, settings
        self._claimed, self._loans = claimed, loans
        self._simulated: dict[tuple[Cell, int], Found] = {}

    def best(self) -> Assignment:
        """If the first flavors lead nowhere, the first task set takes a second look further on."""
        if plain := in_first_flavors(self._queue, self._plan):
            return plain
        first, full = self._sized(None, None)
        if first.succeeds:
            return first
        starts = [0] * len(self._plan.asks[0].choices)
        while full.picks:
            choices = self._plan.asks[0].choices
            early = [n for n, stop in enumerate(full.stops) if stop < choices[n].last]
            if not early:
                break
            for number in early:
                starts[number] = full.stops[number] + 1
            result, full = self._sized(starts, None)
            if result.succeeds:
                return result
        return first

    def again(self, before: Assignment) -> Assignment:
        return self._sized(None, before.picks)[0]

    def without_choice(self) -> Assignment:
        """With one flavor for each resource, scores need no ranking."""
        plan, level, contested = self._plan, 0, []
        for cell, amount in plan.usage.items():
            if amount <= cell.available():
                height = cell.source(amount).height
            elif self._may_preempt(cell, amount):
                height = self._simulate(cell, amount).level
                contested.append(cell.pair)
            else:
                return Assignment(plan.counts, succeeds=False, possible=False)
            if height > level:
                level = height
        if not contested:
            return as_fitting(plan, level)
        return as_found(plan, level, contested, self._victims(plan.usage, contested))

    def _sized(
        self, starts: list[int] | None, only: list[list[Option]] | None
    ) -> tuple[Assignment, Assignment]:
        """The largest size that bisection finds to succeed, else the full size; and the latter."""
        plan = self._plan
        best = full = self._assign(plan.counts, starts, only)
        if plan.elastic is not None and not full.succeeds:
            ask = plan.asks[plan.elastic]
            low, high = 0, ask.full - ask.least + 1
            while low < high:
                fewer, counts = (low + high) // 2, list(plan.counts)
                counts[plan.elastic] -= fewer
                if (trial := self._assign(counts, starts, only)).succeeds:
                    best, high = trial, fewer
                else:
                    low = fewer + 1
        return best, full

    def _assign(
        self, counts: list[int], starts: list[int] | None, only: list[list[Option]] | None
    ) -> Assignment:
        result = Assignment(counts)
        for task, ask in enumerate(self._plan.asks):
            chosen = []
            for number, choice in enumerate(ask.choices):
                options = choice.options
                if only is not None:
                    options = [only[task][number]]
                elif starts is not None and task == 0:
                    options = [option for option in options if option.number >= starts[number]]
                if scanned := self._scan(choice, options, counts[task], result.usage):
                    chosen.append(scanned)
            if ask.uncovered is not None or len(chosen) < len(ask.choices):
                result.possible = result.succeeds = False
                return result
            _record(result, chosen, counts[task])
        if result.contested:
            found = self._victims(result.usage, result.contested)
            result.victims, result.freed = found.victims, found.freed
            result.succeeds = bool(result.victims)
        return result

    def _scan(
        self, choice: Choice, options: Sequence[Option], count: int, taken: Usage
    ) -> tuple[Option, list[_Score], int] | None:
        """The flavor that wins, its resources' scores, and the flavor at which the scan ended."""
        best: tuple[Option, list[_Score], int] | None = None
        best_score = _NO_FIT
        for option in options:
            scores = []
            for cell, each in option.takes:
                score = (
                    self._score(cell, each * count + taken.get(cell, 0)) if each * count else _FREE
                )
                if score is _NO_FIT:
                    break
                scores.append(score)
            else:
                worst = scores[0] if len(scores) == 1 else max(scores, key=self._badness)
                if worst is _FREE or self._is_good_enough(worst):
                    return option, scores, option.number
                if best is None or self._badness(worst) < self._badness(best_score):
                    best, best_score = (option, scores, choice.last), worst
        return best

    def _score(self, cell: Cell, amount: int) -> _Score:
        if amount <= cell.available():
            height = cell.source(amount).height
            return (Outcome.FIT, height) if height else _FREE
        if not self._may_preempt(cell, amount):
            return _NO_FIT
        found = self._simulate(cell, amount)
        if not found.victims:
            return Outcome.NO_CANDIDATES, found.level
        return Outcome.PREEMPT if OWN in found.victims.values() else Outcome.RECLAIM, found.level

    def _may_preempt(self, cell: Cell, amount: int) -> bool:
        policy = self._queue.spec.preemption
        return amount <= cell.potential and (
            amount <= cell.nominal
            or cell.source(amount).parent is not None
            or policy.borrow_within_cohort.policy != "Never"
            or (self._settings.fair_sharing and policy.reclaim_within_cohort != "Never")
        )

    def _simulate(self, cell: Cell, amount: int) -> Found:
        """Preempt for this one pair alone."""
        if (found := self._simulated.get(question := (cell, amount))) is None:
            if not self._settings.fair_sharing:
                queue, gang = self._queue, self._gang
                found = tallied_victims(queue, gang, cell, amount, self._claimed, self._loans)
            found = self._simulated[question] = found or self._search({cell: amount}, [cell.pair])
        return found

    def _victims(self, usage: Usage, contested: list[Pair]) -> Found:
        cell = self._queue.cells[contested[0]]
        if len(contested) == 1 and self._decides_alone(cell, usage):
            return self._simulate(cell, usage[cell])
        return self._search(usage, contested)

    def _decides_alone(self, contested: Cell, usage: Usage) -> bool:
        """Whether the search for all of `usage` is the very one that was simulated for this cell.

        The other pairs fit already. A classical search in one cohort asks only one more thing of
        them: whether they are within the queue's quota.
        """
        if len(usage) == 1:
            return True
        if self._settings.fair_sharing or len(self._queue.tree.cohorts) > 1:
            return False
        return all(c is contested or c.usage + amount <= c.nominal for c, amount in usage.items())

    def _search(self, usage: Usage, contested: list[Pair]) -> Found:
        search = Search(self._queue, self._gang, usage, contested, self._claimed)
        if self._settings.fair_sharing:
            return fair_victims(search, self._settings.fair_strategies)
        return classical_victims(search)

    def _badness(self, score: _Score) -> tuple[int, int, int]:
        outcome, level = score
        if outcome is Outcome.NO_CANDIDATES:
            return 1, level, 0
        if self._queue.spec.flavor_fungibility.preference == "PreemptionOverBorrowing":
            return 0, level, outcome
        return 0, outcome, level

    def _is_good_enough(self, score: _Score) -> bool:
        outcome, level = score
        fungibility = self._queue.spec.flavor_fungibility
        return not (
            outcome is Outcome.NO_CANDIDATES
            or (outcome is not Outcome.FIT and fungibility.when_can_preempt == "TryNextFlavor")
            or (level > 0 and fungibility.when_can_borrow == "TryNextFlavor")
        )


def _record(result: Assignment, chosen: list[tuple[Option, list[_Score], int]], count: int) -> None:
    if not result.picks:
        result.stops = tuple(stop for _, _, stop in chosen)
    result.picks.append([option for option, _, _ in chosen])
    for option, scores, _ in chosen:
        for (cell, each), (outcome, level) in zip(option.takes, scores, strict=True):
            if each * count:
                result.usage[cell] = result.usage.get(cell, 0) + each * count
            if outcome is not Outcome.FIT and cell.pair not in result.contested:
                result.contested.append(cell.pair)
            if level > result.level:
                result.level = level
