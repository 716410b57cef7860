"""What one cycle promises. While it runs, the trees show their usage as if that had come true."""

from streams.engine.quota.cells import Usage, add_usage
from streams.engine.quota.members import Loans
from streams.engine.quota.search import Victims


class Draft:
    __slots__ = ("claimed", "earmarked", "leaving", "loans", "promises")

    def __init__(self) -> None:
        self.earmarked: Usage = {}  # on the trees, for heads that do not reserve
        self.claimed: Victims = {}
        self.leaving: Usage = {}  # what those victims hold, which is off the trees
        self.loans: Loans = {}
        self.promises = 0

    def resume(self, earlier: "Draft") -> None:
        """Take over what a finished cycle had promised."""
        self.earmarked, self.leaving = earlier.earmarked.copy(), earlier.leaving.copy()
        self.claimed, self.promises = earlier.claimed.copy(), earlier.promises
        self.show()

    def reserve(self, usage: Usage) -> None:
        """Unlike the rest, this stays on the trees."""
        self._add(usage, {})

    def earmark(self, usage: Usage) -> None:
        self._promise(usage, {})

    def preempt(self, usage: Usage, victims: Victims, held: Usage) -> None:
        """What the victims hold must already be off the trees."""
        self._promise(usage, held)
        _merge(self.leaving, held)
        self.claimed.update(victims)

    def hide(self) -> None:
        """Show the real usage."""
        add_usage(self.leaving)
        add_usage(self.earmarked, -1)

    def show(self) -> None:
        add_usage(self.leaving, -1)
        add_usage(self.earmarked)

    def _promise(self, usage: Usage, freed: Usage) -> None:
        self._add(usage, freed)
        _merge(self.earmarked, usage)
        self.promises += 1

    def _add(self, usage: Usage, freed: Usage) -> None:
        if self.loans:
            for cell, amount in usage.items():
                if cell.usage + freed.get(cell, 0) <= cell.quota < cell.usage + amount:
                    self.loans.clear()  # The queue starts to borrow, so its holders are missing.
        add_usage(usage)


def _merge(into: Usage, usage: Usage) -> None:
    for cell, amount in usage.items():
        into[cell] = into[cell] + amount if cell in into else amount
