"""The arithmetic of quota, for one flavor and resource at one node of a cohort tree."""

from collections.abc import Mapping

Pair = tuple[str, str]  # a flavor and a resource


class Cell:
    """A root's cell has no parent, and no limits."""

    __slots__ = (
        "ceiling",
        "guaranteed",
        "height",
        "nominal",
        "owner",
        "pair",
        "parent",
        "potential",
        "quota",
        "usage",
    )

    def __init__(self, owner: str, pair: Pair) -> None:
        self.owner, self.pair = owner, pair
        self.parent: Cell | None = None
        self.height = 0
        self.nominal = 0
        self.quota = 0  # the nominal quota, plus what the children lend
        self.guaranteed = 0  # the part of that which is not lent
        self.ceiling: int | None = None  # the quota plus the borrowing limit
        self.potential = 0  # what would be available with the tree idle
        self.usage = 0  # A cohort's counts only what its children use beyond their guarantees.

    def available(self) -> int:
        """Negative when quota was cut below usage, or while a victim's quota is spoken for."""
        if (parent := self.parent) is None:
            return self.quota - self.usage
        room = parent.quota - parent.usage if parent.parent is None else parent.available()
        if self.guaranteed > self.usage:
            room += self.guaranteed - self.usage
        if self.ceiling is not None and self.ceiling - self.usage < room:
            return self.ceiling - self.usage
        return room

    @property
    def private(self) -> int:
        """Guaranteed quota that is not in use."""
        return self.guaranteed - self.usage if self.guaranteed > self.usage else 0

    @property
    def borrows(self) -> bool:
        return self.usage > self.quota and self.parent is not None

    def source(self, amount: int) -> "Cell":
        """The lowest cell whose own quota holds this much more, else the root.

        Its height is the amount's borrowing level.
        """
        cell = self
        while cell.parent is not None and cell.usage + amount > cell.quota:
            if cell.guaranteed:
                amount -= cell.private
            cell = cell.parent
        return cell

    def binding(self) -> "Cell":
        """The cell whose borrowing limit, or else whose quota as the root, sets `available`."""
        cell = self
        while cell.parent is not None:
            if cell.ceiling is not None and cell.ceiling - cell.usage == cell.available():
                break
            cell = cell.parent
        return cell


Usage = dict[Cell, int]
Bar = tuple[Cell, float]  # the room that a cohort's cell must have; see `bounds`


def add_usage(usage: Mapping[Cell, int], sign: int = 1) -> None:
    """Each cell passes on to its parent what it uses beyond its guarantee."""
    cell: Cell | None
    for cell, size in usage.items():
        amount = sign * size
        while cell is not None:
            cell.usage += amount
            if cell.guaranteed:
                beyond = cell.usage - cell.guaranteed
                amount = max(beyond, 0) - max(beyond - amount, 0)
            cell = cell.parent


def fits(usage: Mapping[Cell, int]) -> bool:
    for cell, amount in usage.items():  # noqa: SIM110, as a generator costs more than the test
        if amount > cell.available():
            return False
    return True
