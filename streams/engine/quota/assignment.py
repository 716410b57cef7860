"""What a nomination finds, and the usual case, in which a gang fits in its first flavors."""

import msgspec

from streams.engine.quota.cells import Pair, Usage
from streams.engine.quota.holders import Charge
from streams.engine.quota.members import Queue
from streams.engine.quota.plan import Option, Plan
from streams.engine.quota.search import Found, Victims


class Assignment(msgspec.Struct, eq=False):
    """Where it is not `possible`, it has only the task sets before the one that failed.

    What it says never changes once it is found, so gangs and cycles may share it.
    """

    counts: list[int]
    picks: list[list[Option]] = []  # for each task set, one for each of its choices
    usage: Usage = {}
    level: int = 0
    contested: list[Pair] = []  # where it does not simply fit
    victims: Victims = {}
    freed: int = 0  # what they hold of the first contested pair
    succeeds: bool = True  # It fits, or has victims.
    possible: bool = True
    stops: tuple[int, ...] = ()  # the flavor at which each scan of the first task set ended
    charge: Charge | None = None  # once a gang has reserved with it
    _flavors: list[dict[str, str]] | None = None

    @property
    def fits(self) -> bool:
        return self.possible and not self.contested

    def falls_short(self, queue: Queue) -> bool:
        """Whether the room and all that its victims hold are too little by now."""
        cell = queue.cells[self.contested[0]]
        return self.usage[cell] > cell.available() + self.freed

    @property
    def flavors(self) -> list[dict[str, str]]:
        if self._flavors is None:
            self._flavors = [
                {cell.pair[1]: option.flavor for option in options for cell, _ in option.takes}
                for options in self.picks
            ]
        return self._flavors


def as_fitting(plan: Plan, level: int) -> Assignment:
    """For a plan that fits in its first flavors. All its gangs share the result."""
    if level not in plan.fitting:
        plan.fitting[level] = Assignment(plan.counts, plan.first or [], plan.usage, level)
    return plan.fitting[level]


def as_found(plan: Plan, level: int, contested: list[Pair], found: Found) -> Assignment:
    """For a plan that has only its first flavors, and does not fit in them."""
    picks, victims, freed = plan.first or [], found.victims, found.freed
    return Assignment(
        plan.counts, picks, plan.usage, level, contested, victims, freed, bool(victims)
    )


def in_first_flavors(queue: Queue, plan: Plan) -> Assignment | None:
    """The nomination, if each scan would stop at its first flavor because the gang fits there."""
    if plan.first is None:
        return None
    level = 0
    for cell, amount in plan.usage.items():
        if amount > cell.available():
            return None
        if cell.usage + amount > cell.quota and (height := cell.source(amount).height) > level:
            level = height
    if level and queue.spec.flavor_fungibility.when_can_borrow == "TryNextFlavor":
        return None
    return plan.fitting.get(level) or as_fitting(plan, level)
