"""Ways to place pods on a given number of equal nodes. Each places cpu and memory together."""

from bisect import bisect_left, bisect_right, insort
from collections.abc import Callable, Sequence
from math import inf

from streams.sizing.shapes import Load

Placement = list[list[int]]  # For each node, the indexes of its pods.
Method = Callable[[Load, int], Placement | None]

_SPREAD_CHOICES = 24  # Spreading compares this many of the emptiest nodes that have room.
_STEPS_PER_POD = 12  # What sorting and placing a pod costs, beside looking at one node.


class Packer:
    """Every pod must fit an empty node. `steps` counts the work done, in place of a clock."""

    def __init__(self, pods: Sequence[Load]) -> None:
        self.cpu = [pod.millicores for pod in pods]
        self.memory = [pod.memory_bytes for pod in pods]
        self.steps = 0
        self._by_cpu = self._descending(list(zip(self.cpu, self.memory, strict=True)))
        self._by_memory = self._descending(list(zip(self.memory, self.cpu, strict=True)))

    def methods(self) -> list[Method]:
        return [
            self.balanced,
            self.spread,
            lambda room, nodes: self.first_fit(self._by_share(room), room, nodes),
            lambda room, nodes: self.first_fit(self._by_cpu, room, nodes),
            lambda room, nodes: self.first_fit(self._by_memory, room, nodes),
        ]

    def fullest(self, placement: Placement) -> Load:
        """The most that any node holds, in each dimension."""
        return Load(
            max(sum(self.cpu[pod] for pod in node) for node in placement),
            max(sum(self.memory[pod] for pod in node) for node in placement),
            max(map(len, placement)),
        )

    def first_fit(self, order: list[int], room: Load, nodes: int) -> Placement | None:
        """Each pod goes to the earliest node that has room."""
        placement: Placement = [[] for _ in range(nodes)]
        cpu_left, memory_left = [room.millicores] * nodes, [room.memory_bytes] * nodes
        least_cpu, least_memory = min(self.cpu), min(self.memory)
        with_room = list(range(nodes))
        last_size, start = None, 0
        for pod in order:
            cpu, memory = size = self.cpu[pod], self.memory[pod]
            # The nodes that refused an equal pod would refuse this one.
            start, last_size = start if size == last_size else 0, size
            for place in range(start, len(with_room)):
                node = with_room[place]
                if cpu_left[node] >= cpu and memory_left[node] >= memory:
                    break
            else:
                return None
            self.steps += place - start + _STEPS_PER_POD
            start = place
            placement[node].append(pod)
            cpu_left[node] -= cpu
            memory_left[node] -= memory
            is_spent = cpu_left[node] < least_cpu or memory_left[node] < least_memory
            if is_spent or len(placement[node]) == room.pods:
                del with_room[place]
        return placement

    def spread(self, room: Load, nodes: int) -> Placement | None:
        """Largest first, each to the node whose fullest dimension is then lowest."""
        placement: Placement = [[] for _ in range(nodes)]
        cpu_room, memory_room, pod_room = (
            max(room.millicores, 1),
            max(room.memory_bytes, 1),
            room.pods,
        )
        emptiest = [(0.0, node, 0, 0, 0) for node in range(nodes)]
        for pod in self._by_share(room):
            cpu, memory = self.cpu[pod], self.memory[pod]
            lowest, chosen = inf, -1
            for place, (fullness, _, cpu_used, memory_used, count) in enumerate(emptiest):
                if chosen >= 0 and (fullness >= lowest or place >= _SPREAD_CHOICES):
                    break
                cpu_then, memory_then = cpu_used + cpu, memory_used + memory
                if cpu_then <= room[0] and memory_then <= room[1] and count < pod_room:
                    then = max(
                        cpu_then / cpu_room, memory_then / memory_room, (count + 1) / pod_room
                    )
                    if then < lowest:
                        lowest, chosen = then, place
            self.steps += 4 * place + 2 * _STEPS_PER_POD
            if chosen < 0:
                return None
            _, node, cpu_used, memory_used, count = emptiest.pop(chosen)
            insort(emptiest, (lowest, node, cpu_used + cpu, memory_used + memory, count + 1))
            placement[node].append(pod)
        return placement

    def balanced(self, room: Load, nodes: int) -> Placement | None:
        """Fill node after node, each time with the largest pod that leans to the emptier resource.

        First fit uses up one resource and strands the other; this keeps the two level.
        """
        cpu_room, memory_room, _ = room
        leans_to_cpu = [
            c * memory_room >= m * cpu_room for c, m in zip(self.cpu, self.memory, strict=True)
        ]
        cpu_heavy = _Shelf([p for p in self._by_cpu if leans_to_cpu[p]], self.cpu, self.memory)
        memory_heavy = _Shelf(
            [p for p in self._by_memory if not leans_to_cpu[p]], self.memory, self.cpu
        )
        placement: Placement = []
        while cpu_heavy.pods or memory_heavy.pods:
            if len(placement) == nodes:
                break
            placement.append(self._fill(room, cpu_heavy, memory_heavy))
        self.steps += 2 * _STEPS_PER_POD * len(self.cpu) + cpu_heavy.steps + memory_heavy.steps
        return None if cpu_heavy.pods or memory_heavy.pods else placement

    def _fill(self, room: Load, cpu_heavy: "_Shelf", memory_heavy: "_Shelf") -> list[int]:
        node: list[int] = []
        cpu, memory, _ = room
        while len(node) < room.pods:
            choices = [(cpu_heavy, cpu, memory), (memory_heavy, memory, cpu)]
            if cpu * room.memory_bytes < memory * room.millicores:
                choices.reverse()
            for shelf, main, other in choices:
                if (pod := shelf.take(main, other)) is not None:
                    break
            else:
                break
            node.append(pod)
            cpu -= self.cpu[pod]
            memory -= self.memory[pod]
        return node

    def _by_share(self, room: Load) -> list[int]:
        """By the larger share of a node. Equal pods stay together."""
        cpu_room, memory_room, _ = room
        shares = [
            max(c * memory_room, m * cpu_room) for c, m in zip(self.cpu, self.memory, strict=True)
        ]
        return sorted(self._by_cpu, key=shares.__getitem__, reverse=True)

    @staticmethod
    def _descending(keys: list[tuple[int, int]]) -> list[int]:
        return sorted(range(len(keys)), key=keys.__getitem__, reverse=True)


class _Shelf:
    """Pods in order of the resource that they lean to."""

    def __init__(self, descending: list[int], main: list[int], other: list[int]) -> None:
        self.pods = descending[::-1]
        self.steps = 0
        self._main = [main[pod] for pod in self.pods]
        self._other = [other[pod] for pod in self.pods]

    def take(self, main_left: int, other_left: int) -> int | None:
        """Remove the largest pod that fits, if there is one."""
        end = bisect_right(self._main, main_left)
        while end and self._other[end - 1] > other_left:
            self.steps += 4
            # Among pods of one main size, the other rises.
            start = bisect_left(self._main, self._main[end - 1], 0, end)
            end = bisect_right(self._other, other_left, start, end)
        if not end:
            return None
        del self._main[end - 1], self._other[end - 1]
        return self.pods.pop(end - 1)
