"""The members of a cohort tree: queues at the leaves, and cohorts above them."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from streams.engine.quota.cells import Bar, Cell, Pair
from streams.engine.quota.holders import Charge, Holder, Holders, Ranking
from streams.engine.quota.line import Line
from streams.engine.rows import Gang
from streams.events.manifests.kueue import CohortSpec, QueueSpec
from streams.events.manifests.quotas import ResourceGroups
from streams.events.outputs import GangWaiting
from streams.events.quantities import Amounts, parse_amount, parse_quantity

if TYPE_CHECKING:
    from streams.engine.quota.cycle import Opening

# A weight of zero puts a borrower above every other, and two such in the order of their ratios.
# Dividing by a tiny power of two does both, exactly.
_ZERO_WEIGHT = 2.0**-400


class Member:
    def __init__(self, name: str) -> None:
        self.name = name
        self.parent: Cohort | None = None
        self.cells: dict[Pair, Cell] = {}
        self.weight = 1.0
        self.height = 0
        self._by_resource: list[tuple[int, list[Cell]]] | None = None

    def cell(self, pair: Pair) -> Cell:
        """A pair that is not declared here has no quota here, and no limits."""
        if (cell := self.cells.get(pair)) is None:
            cell = self.cells[pair] = Cell(self.name, pair)
            self.link(cell)
        return cell

    def link(self, cell: Cell) -> None:
        """Hang the cell under the parent's, whose potential must be known by now."""
        self._by_resource = None
        cell.height = self.height
        cell.parent = self.parent.cell(cell.pair) if self.parent else None
        cell.potential = cell.guaranteed + cell.parent.potential if cell.parent else cell.quota
        if cell.ceiling is not None:
            cell.potential = min(cell.potential, cell.ceiling)

    def declare(self, groups: ResourceGroups, lent: dict[Pair, int]) -> None:
        """Set each cell's quota from the manifest and from what the children lend."""
        declared = {
            (flavor.name, quota.name): quota
            for group in groups
            for flavor in group.flavors
            for quota in flavor.resources
        }
        for pair in self.cells.keys() | declared.keys() | lent.keys():
            cell = self.cells.get(pair) or self.cells.setdefault(pair, Cell(self.name, pair))
            given = declared.get(pair)
            cell.nominal = parse_amount(pair[1], given.nominal_quota) if given else 0
            cell.quota = cell.nominal + lent.get(pair, 0)
            cell.guaranteed, cell.ceiling = 0, None
            if given and given.lending_limit is not None:
                cell.guaranteed = max(cell.quota - parse_amount(pair[1], given.lending_limit), 0)
            if given and given.borrowing_limit is not None:
                cell.ceiling = cell.quota + parse_amount(pair[1], given.borrowing_limit)

    def weigh(self, spec: QueueSpec | CohortSpec) -> None:
        self.weight = float(parse_quantity(spec.fair_sharing.weight)) or _ZERO_WEIGHT

    def share(self) -> float:
        """Its dominant share of what could be borrowed, in thousandths, over its weight."""
        if self._by_resource is None:
            self._by_resource = self._cells_by_resource()
        ratio = 0.0
        for whole, cells in self._by_resource:
            borrowed = 0
            for cell in cells:
                if cell.usage > cell.quota:
                    borrowed += cell.usage - cell.quota
            if borrowed and (part := 1000 * borrowed / whole) > ratio:
                ratio = part
        return ratio / self.weight

    def _cells_by_resource(self) -> list[tuple[int, list[Cell]]]:
        """With the amount of each resource that could be borrowed, where there is any."""
        lendable = self.parent.lendable if self.parent else {}
        return [
            (whole, [cell for cell in self.cells.values() if cell.pair[1] == resource])
            for resource, whole in lendable.items()
            if whole
        ]

    def is_over(self, pairs: list[Pair]) -> bool:
        """Whether it borrows in any of these pairs."""
        for pair in pairs:
            if (cell := self.cells.get(pair)) is not None and cell.usage > cell.quota:
                return self.parent is not None
        return False

    def path(self) -> list["Member"]:
        """From this member up to its root."""
        path: list[Member] = [self]
        while (parent := path[-1].parent) is not None:
            path.append(parent)
        return path


class Cohort(Member):
    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.spec = CohortSpec()
        self.cohorts: list[Cohort] = []
        self.queues: list[Queue] = []  # the active ones
        self.lendable: Amounts = {}  # its potential, by resource, over all the tree's flavors
        self._cells_below: dict[Pair, list[tuple[Queue, Cell]]] = {}

    def queues_over(self, pairs: list[Pair]) -> Iterable["Queue"]:
        """Its own active queues that borrow in any of these pairs."""
        return {q: None for p in pairs for q, c in self.cells_below(p) if c.usage > c.quota}

    def cells_below(self, pair: Pair) -> list[tuple["Queue", Cell]]:
        """Those of its own active queues."""
        if (cells := self._cells_below.get(pair)) is None:
            cells = [(queue, queue.cells[pair]) for queue in self.queues if pair in queue.cells]
            self._cells_below[pair] = cells
        return cells


# A holder that is leaving a queue which borrows: that queue's cell, and what it holds there.
Loan = tuple[Holder, Cell, int]
Loans = dict[Cell, list[Loan]]  # in candidate order, by the cohort's cell


class Tree:
    """Queues that can affect each other. A queue without a cohort is a tree by itself."""

    def __init__(self, root: Member) -> None:
        self.root = root
        self.flat = False  # It has exactly one cohort.
        self.lends_all = True  # Nobody has guaranteed quota.
        # It is flat, and a head that gets nothing keeps neither quota nor its queue's turn.
        self.yielding = False
        self.holders = Ranking()  # of all its queues
        self.loans: Loans = {}  # as far as asked since the holders changed
        self.opening: Opening | None = None
        self.cohorts: list[Cohort] = []
        self.queues: list[Queue] = []
        self.ready: dict[str, Queue] = {}  # active queues that may have a ready gang
        self.parked: dict[str, Queue] = {}  # queues that may have a parked shape


class Queue(Member):
    """It exists from the first mention, so that gangs can wait for its manifest."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.spec = QueueSpec()
        self.exists = False
        self.problem: GangWaiting | None = None  # why it is inactive
        self.tree = Tree(self)
        self.line = Line()
        self.holders = Holders()
        self.selected: dict[str, bool] = {}  # by namespace, as far as asked
        self.bars: list[Bar] | None = None  # against all its shapes, until it changes

    def add_holder(self, gang: Gang, charge: Charge) -> None:
        assert gang.reservation is not None
        order = (priority := gang.rank), -gang.reservation.at_ms, gang.id
        holder = Holder(order, gang.eviction is None, priority, gang, self, *charge)
        self.holders.add(holder)
        self.tree.holders.add(holder)
        self._holders_changed()

    def remove_holder(self, gang: Gang) -> Holder:
        holder = self.holders.remove(gang)
        self.tree.holders.remove(holder)
        self._holders_changed()
        return holder

    def _holders_changed(self) -> None:
        self.bars = self.tree.opening = None
        self.line.chances.clear()
        self.tree.loans.clear()
