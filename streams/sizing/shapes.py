"""The machines that can be ordered, what they cost, and the room that each leaves for pods."""

from bisect import bisect_left
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from streams.engine.nodes.model import GIB, cpu_deductions, memory_deductions
from streams.events.quantities import MILLI

VCPUS = (*range(2, 33, 2), *range(36, 81, 4))
MAX_NODES = 15_000
DEFAULT_MAX_PODS = 110
_MEMORY_STEP = GIB // 4


class Shape(NamedTuple):
    vcpus: int
    memory_bytes: int

    @property
    def memory_gib(self) -> float:
        return self.memory_bytes / GIB


class Load(NamedTuple):
    """What pods take of a node, or what a node has for them."""

    millicores: int = 0
    memory_bytes: int = 0
    pods: int = 0

    def covers(self, other: "Load") -> bool:
        return all(mine >= theirs for mine, theirs in zip(self, other, strict=True))


class Prices(NamedTuple):
    """By the hour."""

    vcpu: float = 0.028026
    gib: float = 0.003739

    def hourly(self, shape: Shape, nodes: int) -> float:
        # Rounded, so that floating-point error settles no tie.
        return round((shape.vcpus * self.vcpu + shape.memory_gib * self.gib) * nodes, 10)


def memory_sizes(vcpus: int) -> range:
    """From half a GiB to 8 GiB for each vCPU."""
    return range(vcpus * GIB // 2, vcpus * 8 * GIB + 1, _MEMORY_STEP)


LARGEST = Shape(VCPUS[-1], memory_sizes(VCPUS[-1])[-1])


@dataclass(frozen=True)
class Catalogue:
    """The shapes, with `per_node` taken from each: the pods of DaemonSets."""

    per_node: Load
    max_pods: int

    def room(self, shape: Shape) -> Load:
        return Load(
            _cpu_left(shape.vcpus) - self.per_node.millicores,
            _memory_left(shape.memory_bytes) - self.per_node.memory_bytes,
            self.max_pods - self.per_node.pods,
        )

    def sizes_for(self, vcpus: int, load: Load) -> range:
        """The memory sizes with which this many vCPUs hold the load."""
        sizes = memory_sizes(vcpus)
        if not self.room(Shape(vcpus, sizes[-1])).covers(load):
            return range(0)
        needed = load.memory_bytes + self.per_node.memory_bytes
        return sizes[bisect_left(sizes, needed, key=_memory_left) :]

    def smallest_for(self, load: Load) -> Shape | None:
        """Fewer vCPUs never need more memory, so the smallest is also the cheapest."""
        fitting = (Shape(n, sizes[0]) for n in VCPUS if (sizes := self.sizes_for(n, load)))
        return next(fitting, None)


@cache
def _cpu_left(vcpus: int) -> int:
    return vcpus * MILLI - sum(cpu_deductions(vcpus * MILLI).values())


@cache
def _memory_left(size: int) -> int:
    return size - sum(memory_deductions(size).values())
