"""The search for the cheapest pool. It is a heuristic, whose answer comes with its proof.

It packs the most promising shapes to get a first pool, and then tries only what would be cheaper.
The effort is counted in steps, so the answer does not depend on the speed of the machine.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import takewhile
from math import inf
from typing import NamedTuple

from streams.errors import SluiceError
from streams.events.base import quoted
from streams.events.quantities import CPU, MEMORY, show_amounts
from streams.sizing.demand import Demand, Pod
from streams.sizing.packing import Packer, Placement
from streams.sizing.shapes import LARGEST, MAX_NODES, VCPUS, Catalogue, Load, Prices, Shape

_STEPS = 16_000_000  # About two seconds.
_NAMED_MISFITS = 10
_Rank = tuple[float, int, int, int]


@dataclass(frozen=True)
class NodePool:
    shape: Shape
    placement: list[list[Pod]]  # Empty nodes too.
    room: Load  # What each node has for these pods.
    hourly_cost: float
    cost_floor: float  # No pool that holds the pods costs less.


class _Option(NamedTuple):
    """A number of nodes of one vCPU count, with the memory sizes that might hold the pods."""

    vcpus: int
    nodes: int
    sizes: range

    def shape(self, index: int = 0) -> Shape:
        return Shape(self.vcpus, self.sizes[index])


def cheapest_pool(
    demand: Demand,
    catalogue: Catalogue,
    prices: Prices,
    min_nodes: int = 1,
    on_progress: Callable[[float], None] = lambda fraction: None,
) -> NodePool:
    """Raise `SluiceError` if there are no pods, or no pool holds them."""
    if not demand.pods:
        raise SluiceError("there are no live pods to size a pool for")
    _require_each_to_fit(demand.pods, catalogue.room(LARGEST))
    return _Search(demand, catalogue, prices, max(min_nodes, 1), on_progress).run()


def _require_each_to_fit(pods: list[Pod], room: Load) -> None:
    misfits = [pod for pod in pods if not room.covers(pod.peak)]
    if room.pods < 1:
        raise SluiceError("the DaemonSets leave no place for another pod; raise --max-pods")
    if misfits:
        named = ", ".join(f"{quoted(p.name)} ({_shown(p.peak)})" for p in misfits[:_NAMED_MISFITS])
        more = f" and {len(misfits) - _NAMED_MISFITS} more" if misfits[_NAMED_MISFITS:] else ""
        raise SluiceError(f"no node holds {named}{more}; the largest has {_shown(room)} for pods")


def _shown(load: Load) -> str:
    return show_amounts({CPU: max(load.millicores, 0), MEMORY: max(load.memory_bytes, 0)})


class _Search:
    def __init__(
        self,
        demand: Demand,
        catalogue: Catalogue,
        prices: Prices,
        min_nodes: int,
        on_progress: Callable[[float], None],
    ) -> None:
        self._pods, self._total, self._peak = demand.pods, demand.total, demand.peak
        self._catalogue, self._prices, self._min_nodes = catalogue, prices, min_nodes
        self._on_progress = on_progress
        self._packer = Packer([pod.request for pod in demand.pods])
        self._ascending = sorted(self._packer.cpu), sorted(self._packer.memory)
        self._best: tuple[Shape, Placement] | None = None
        self._to_beat: _Rank = (inf, 0, 0, 0)

    def run(self) -> NodePool:
        starts = [next(self._options(vcpus), None) for vcpus in VCPUS]
        self._pack_freely([option for option in starts if option])
        options = sorted((o for vcpus in VCPUS for o in self._options(vcpus)), key=self._least_rank)
        for improve in (self._bisect_memory, self._scan_memory):
            for option in takewhile(self._is_worth_trying, options):
                improve(option)
        if self._best is None:
            raise SluiceError(f"these pods need more than {MAX_NODES:,} nodes; size several pools")
        shape, placement = self._best
        cost = self._to_beat[0]
        return NodePool(
            shape,
            [[self._pods[index] for index in sorted(node)] for node in placement],
            self._catalogue.room(shape),
            cost,
            min([cost, *(self._least_rank(option)[0] for option in options[:1])]),
        )

    def _pack_freely(self, starts: list[_Option]) -> None:
        """Find a first pool, by giving each vCPU count as many nodes as it turns out to need."""
        for option in sorted(starts, key=self._least_rank):
            for index in (0, -1):
                if self._best is None or self._is_worth_trying(option, _STEPS // 4):
                    room = self._catalogue.room(option.shape(index))
                    self._keep(self._packer.balanced(room, MAX_NODES))

    def _options(self, vcpus: int) -> Iterator[_Option]:
        """By rising node count: those that no bound rules out, and that may beat the best."""
        sizes = self._catalogue.sizes_for(vcpus, self._peak)
        if not sizes:
            return

        @cache
        def fewest_nodes(size: int) -> int:
            return self._fewest_nodes(self._catalogue.room(Shape(vcpus, size)))

        most = min(MAX_NODES, max(len(self._pods), self._min_nodes))
        for nodes in range(fewest_nodes(sizes[-1]), most + 1):
            if self._rank(Shape(vcpus, sizes[0]), nodes) >= self._to_beat:
                return
            first = bisect_left(sizes, -nodes, key=lambda size: -fewest_nodes(size))
            if self._rank(Shape(vcpus, sizes[first]), nodes) < self._to_beat:
                yield _Option(vcpus, nodes, sizes[first:])

    def _fewest_nodes(self, room: Load) -> int:
        """A lower bound: by the totals, and as only k pods over 1/(k+1) of a node can share it."""
        bounds = [-(-total // max(part, 1)) for total, part in zip(self._total, room, strict=True)]
        for sizes, part in zip(self._ascending, room, strict=False):
            for k in range(1, 6):
                large = len(sizes) - bisect_right(sizes, part // (k + 1))
                bounds.append(-(-large // k))
        return max(self._min_nodes, *bounds)

    def _bisect_memory(self, option: _Option) -> None:
        """Most options fail even with all the memory that they can afford, so that comes first."""
        low, high = 0, self._affordable(option)
        probe = high - 1
        while low < high and self._packer.steps < _STEPS:
            if self._try(option.shape(probe), option.nodes):
                high = self._affordable(option)
            else:
                low = probe + 1
            probe = (low + high) // 2

    def _scan_memory(self, option: _Option) -> None:
        """A packing may succeed with less memory where it failed with more."""
        for index in range(self._affordable(option) - 1):
            if self._packer.steps >= _STEPS or self._try(option.shape(index), option.nodes):
                return

    def _affordable(self, option: _Option) -> int:
        """How many of its memory sizes would beat the best pool."""
        return bisect_left(
            option.sizes,
            self._to_beat,
            key=lambda size: self._rank(Shape(option.vcpus, size), option.nodes),
        )

    def _try(self, shape: Shape, nodes: int) -> bool:
        room = self._catalogue.room(shape)
        for method in self._packer.methods():
            self._on_progress(min(1, self._packer.steps / _STEPS))
            if self._packer.steps < _STEPS and self._keep(method(room, nodes)):
                return True
        return False

    def _keep(self, placement: Placement | None) -> bool:
        """Put a placement on the smallest shape that holds it, and keep it if that is the best."""
        if placement is None:
            return False
        placement = [node for node in placement if node]
        shape = self._catalogue.smallest_for(
            Load(*map(max, self._packer.fullest(placement), self._peak))
        )
        assert shape, "the shape that it was packed on holds it"
        placement += [[] for _ in range(self._min_nodes - len(placement))]
        if (rank := self._rank(shape, len(placement))) < self._to_beat:
            self._best, self._to_beat = (shape, placement), rank
        return True

    def _is_worth_trying(self, option: _Option, steps: int = _STEPS) -> bool:
        return self._packer.steps < steps and self._least_rank(option) < self._to_beat

    def _least_rank(self, option: _Option) -> _Rank:
        return self._rank(option.shape(), option.nodes)

    def _rank(self, shape: Shape, nodes: int) -> _Rank:
        """Cheapest first, then fewer nodes, then fewer vCPUs."""
        return (self._prices.hourly(shape, nodes), nodes, *shape)
