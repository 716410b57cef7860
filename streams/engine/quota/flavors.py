"""Nominating a gang: a flavor for each of its resources, and the victims that this would take."""

from collections.abc import Container, Sequence
from enum import IntEnum

from streams.engine.quota.cells import Cell, Pair, Usage
from streams.engine.quota.classical import classical_victims
from streams.engine.quota.fair import fair_victims
from streams.engine.quota.members import Queue
from streams.engine.quota.plan import Choice, Option, Plan
from streams.engine.quota.search import Search, Victim, restore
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


class Assignment:
    """Where it is not `possible`, it has only the task sets before the one that failed."""

    __slots__ = (
        "contested",
        "counts",
        "level",
        "picks",
        "possible",
        "stops",
        "succeeds",
        "usage",
        "victims",
    )

    def __init__(self, counts: list[int]) -> None:
        self.counts = counts
        self.possible = True
        self.succeeds = True  # It fits, or has victims.
        self.picks: list[list[Option]] = []  # for each task set, one for each of its choices
        self.stops: list[int] = []  # the flavor at which each scan of the first task set ended
        self.usage: Usage = {}
        self.contested: list[Pair] = []  # where it does not simply fit
        self.level = 0
        self.victims: list[Victim] = []

    @property
    def fits(self) -> bool:
        return self.possible and not self.contested

    @property
    def flavors(self) -> list[dict[str, str]]:
        return [
            {cell.pair[1]: option.flavor for option in options for cell, _ in option.takes}
            for options in self.picks
        ]


class Nomination:
    """One gang's questions to the tree as it stands. `excluded` holders cannot be victims."""

    def __init__(
        self,
        queue: Queue,
        gang: Gang,
        plan: Plan,
        settings: QueueSettings,
        excluded: Container[str] = (),
    ) -> None:
        self._queue, self._gang, self._plan = queue, gang, plan
        self._settings, self._excluded = settings, excluded
        self._simulated: dict[tuple[Cell, int], tuple[_Score, list[Victim]]] = {}

    def best(self) -> Assignment:
        """If the first flavors lead nowhere, the first task set takes a second look further on."""
        if plain := self._first_flavors():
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

    def _first_flavors(self) -> Assignment | None:
        """The usual case, without the scoring: each scan would stop at its first flavor."""
        result = Assignment(self._plan.counts)
        usage = result.usage
        for ask in self._plan.asks:
            if ask.first is None:
                return None
            result.picks.append(ask.first)
            for option in ask.first:
                for cell, each in option.takes:
                    if each and ask.full:
                        usage[cell] = amount = usage.get(cell, 0) + each * ask.full
                        if amount > cell.available():
                            return None
                        result.level = max(result.level, cell.source(amount).height)
        looks_further = self._queue.spec.flavor_fungibility.when_can_borrow == "TryNextFlavor"
        return None if result.level and looks_further else result

    def again(self, before: Assignment) -> Assignment:
        """With only the flavors that it had."""
        return self._sized(None, before.picks)[0]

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
                if found := self._scan(choice, options, counts[task], result.usage):
                    chosen.append(found)
            if ask.uncovered is not None or len(chosen) < len(ask.choices):
                result.possible = result.succeeds = False
                return result
            _record(result, chosen, counts[task])
        if result.contested:
            result.victims = self._victims(result)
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
        if amount > cell.potential:
            return _NO_FIT
        source = cell.source(amount)
        if amount <= cell.available():
            return (Outcome.FIT, source.height) if source.height else _FREE
        policy = self._queue.spec.preemption
        if (
            amount <= cell.nominal
            or source.parent is not None
            or policy.borrow_within_cohort.policy != "Never"
            or (self._settings.fair_sharing and policy.reclaim_within_cohort != "Never")
        ):
            return self._simulate(cell, amount)[0]
        return _NO_FIT

    def _simulate(self, cell: Cell, amount: int) -> tuple[_Score, list[Victim]]:
        """Preempt for this one pair alone."""
        if (known := self._simulated.get((cell, amount))) is None:
            victims = self._search({cell: amount}, [cell.pair])
            level = cell.source(amount).height
            restore(victims)
            outcome = Outcome.RECLAIM if victims else Outcome.NO_CANDIDATES
            if any(victim.holder.queue is self._queue for victim in victims):
                outcome = Outcome.PREEMPT
            known = self._simulated[cell, amount] = ((outcome, level), victims)
        return known

    def _victims(self, result: Assignment) -> list[Victim]:
        if len(result.usage) == 1:  # Then this is the very search that scoring simulated.
            return self._simulate(*next(iter(result.usage.items())))[1]
        victims = self._search(result.usage, result.contested)
        restore(victims)
        return victims

    def _search(self, usage: Usage, contested: list[Pair]) -> list[Victim]:
        search = Search(self._queue, self._gang, usage, contested, self._excluded)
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
        result.stops = [stop for _, _, stop in chosen]
    result.picks.append([option for option, _, _ in chosen])
    for option, scores, _ in chosen:
        for (cell, each), (outcome, level) in zip(option.takes, scores, strict=True):
            if each * count:
                result.usage[cell] = result.usage.get(cell, 0) + each * count
            if outcome is not Outcome.FIT and cell.pair not in result.contested:
                result.contested.append(cell.pair)
            if level > result.level:
                result.level = level
