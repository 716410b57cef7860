"""Finding the nodes that suit a task without visiting them one by one.

Each node has one bit, and a set of nodes is an integer. One `&` then filters thousands at once.
"""

import bisect
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from operator import attrgetter, or_
from typing import TypeVar

from streams.engine.rows import Node
from streams.events.quantities import Amounts
from streams.events.selectors import NodeSelectorTerm, Requirement, Taint, Toleration

_RUN = 32  # One test skips about this many nodes while walking in name order.
_last = attrgetter("last")
K = TypeVar("K")


def _toggle(sets: dict[K, int], key: K, bit: int) -> None:
    if nodes := sets.get(key, 0) ^ bit:
        sets[key] = nodes
    else:
        del sets[key]


class _Slices:
    """One resource's amounts, sliced by binary digit: slice d is the nodes whose digit d is 1."""

    def __init__(self) -> None:
        self._slices: list[int] = []

    def change(self, bit: int, before: int, after: int) -> None:
        flips = max(before, 0) ^ max(after, 0)
        self._slices += [0] * (flips.bit_length() - len(self._slices))
        while flips:
            digit = flips.bit_length() - 1
            self._slices[digit] ^= bit
            flips ^= 1 << digit

    def at_least(self, amount: int, among: int) -> int:
        """Compare every node's amount with this one at once, from the highest digit down."""
        if amount.bit_length() > len(self._slices):
            return 0
        greater, equal = 0, among
        for digit in reversed(range(len(self._slices))):
            ones = equal & self._slices[digit]
            if amount >> digit & 1:
                equal = ones
            else:
                greater, equal = greater | ones, equal ^ ones
            if not equal:
                break
        return greater | equal


class _Run:
    """Nodes that are neighbours in name order."""

    def __init__(self, bits: dict[str, int]) -> None:
        self.bits = bits
        self.nodes = sum(bits.values())
        self.last = max(bits)


class NodeIndex:
    """The schedulable nodes, by label, by taint and by the room that each has."""

    def __init__(self) -> None:
        self.room: dict[str, Amounts] = {}
        self.bits: dict[str, int] = {}
        self._everyone = 0
        self._labels: dict[str, dict[str, int]] = {}
        self._taints: dict[Taint, int] = {}
        self._slices: dict[str, _Slices] = {}
        self._runs: list[_Run] = []

    def add(self, node: Node) -> None:
        self.bits[node.name] = ~self._everyone & (self._everyone + 1)  # the lowest free bit
        self.room[node.name] = {}
        self._toggle_node(node)

    def remove(self, node: Node) -> None:
        self.set_room(node.name, {})
        self._toggle_node(node)
        del self.bits[node.name], self.room[node.name]

    def set_room(self, name: str, room: Amounts) -> None:
        before, self.room[name] = self.room[name], room
        for resource in before.keys() | room.keys():
            if (old := before.get(resource, 0)) != (new := room.get(resource, 0)):
                slices = self._slices.get(resource) or self._slices.setdefault(resource, _Slices())
                slices.change(self.bits[name], old, new)

    def suited(
        self,
        selector: Mapping[str, str],
        terms: Sequence[NodeSelectorTerm],
        tolerations: Sequence[Toleration],
    ) -> int:
        nodes = self._everyone
        for key, value in selector.items():
            nodes &= self._labels.get(key, {}).get(value, 0)
        if terms:
            nodes &= reduce(or_, map(self._meeting_term, terms))
        for taint, tainted in self._taints.items():
            if nodes & tainted and taint.repels(tolerations):
                nodes &= ~tainted
        return nodes

    def with_room(self, requests: Amounts, among: int) -> int:
        for resource, amount in requests.items():
            slices = self._slices.get(resource)
            among = slices.at_least(amount, among) if slices else 0
        return among

    def in_name_order(self, nodes: int) -> Iterator[str]:
        for run in self._runs:
            if nodes & run.nodes:
                yield from (name for name, bit in run.bits.items() if nodes & bit)

    def _toggle_node(self, node: Node) -> None:
        bit = self.bits[node.name]
        self._everyone ^= bit
        self._toggle_in_run(node.name, bit)
        for key, value in node.labels.items():
            _toggle(self._labels.setdefault(key, {}), value, bit)
            if not self._labels[key]:
                del self._labels[key]
        for taint in {Taint(taint.key, taint.effect, taint.value) for taint in node.taints}:
            _toggle(self._taints, taint, bit)

    def _toggle_in_run(self, name: str, bit: int) -> None:
        """A run that grows too long is halved, and one that is emptied goes."""
        at = bisect.bisect_left(self._runs, name, hi=max(len(self._runs) - 1, 0), key=_last)
        bits = self._runs[at].bits if self._runs else {}
        _toggle(bits, name, bit)
        named = sorted(bits.items())
        parts = [named[:_RUN], named[_RUN:]] if len(named) >= 2 * _RUN else [named]
        self._runs[at : at + 1] = [_Run(dict(part)) for part in parts if part]

    def _meeting_term(self, term: NodeSelectorTerm) -> int:
        # As in Kubernetes, an empty term matches no node, and the only field is the name.
        nodes = self._everyone if term.match_expressions or term.match_fields else 0
        for requirement in term.match_expressions:
            nodes &= self._meeting(requirement, self._labels.get(requirement.key, {}))
        for requirement in term.match_fields:
            names = self.bits if requirement.key == "metadata.name" else {}
            nodes &= self._meeting(requirement, names)
        return nodes

    def _meeting(self, requirement: Requirement, by_value: Mapping[str, int]) -> int:
        if requirement.operator in ("In", "NotIn"):
            sets = (by_value.get(value, 0) for value in requirement.values)
        elif requirement.operator in ("Exists", "DoesNotExist"):
            sets = (nodes for nodes in by_value.values())
        else:
            sets = (nodes for value, nodes in by_value.items() if requirement.accepts(value))
        nodes = reduce(or_, sets, 0)
        return self._everyone ^ nodes if requirement.accepts(None) else nodes
