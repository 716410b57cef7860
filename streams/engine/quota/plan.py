"""What a shape could take from a queue: the flavors open to each of its task sets.

A plan depends on configuration alone, so it is worked out once for all the gangs of a shape.
"""

from typing import TYPE_CHECKING, NamedTuple

import msgspec

from streams.engine.catalog import Catalog
from streams.engine.quota.cells import Cell, Usage
from streams.engine.quota.line import Shape
from streams.engine.quota.members import Queue
from streams.engine.rows import Gang, TaskSet
from streams.events.manifests.kueue import FlavorSpec, ResourceFlavor
from streams.events.manifests.quotas import ResourceGroup
from streams.events.outputs import WaitReason
from streams.events.quantities import MILLI, PODS, Amounts

if TYPE_CHECKING:
    from streams.engine.quota.assignment import Assignment


class Option(NamedTuple):
    """A flavor that a task set may use, and what one task takes of each of its cells."""

    number: int  # its place in the group's list
    flavor: str
    takes: list[tuple[Cell, int]]


class Choice(NamedTuple):
    """One resource group that a task set touches. It must get one of the options."""

    options: list[Option]
    last: int  # the number of the group's last flavor, open or not
    closed: list[str]  # why each of the others is not open


class Ask(NamedTuple):
    name: str
    full: int
    least: int  # under partial admission
    choices: list[Choice]
    uncovered: str | None  # a resource that it requests and the queue does not cover


class Plan(msgspec.Struct, eq=False):
    priority: int
    asks: list[Ask]
    counts: list[int]
    elastic: int | None  # the task set that may be admitted in part
    first: list[list[Option]] | None  # each task set's first options, if it can have them all
    usage: Usage  # what those would take
    fixed: bool  # It has one task set, and no other flavor or size to try.
    only: tuple[Cell, int] | None = None  # all that it takes, if it is fixed and has one resource
    fitting: dict[int, "Assignment"] = {}  # of the first options, by level
    wait: WaitReason | None = None  # the kind, once asked


def plan_of(catalog: Catalog, queue: Queue, shape: Shape) -> Plan:
    if shape.plan is None:
        shape.plan = _plan(catalog, queue, shape.head)
    return shape.plan


def _plan(catalog: Catalog, queue: Queue, gang: Gang) -> Plan:
    asks = [_ask(catalog, queue, task) for task in gang.tasks]
    elastic = next((number for number, ask in enumerate(asks) if ask.least < ask.full), None)
    counts = [ask.full for ask in asks]
    if any(ask.uncovered is not None or not all(c.options for c in ask.choices) for ask in asks):
        return Plan(gang.rank, asks, counts, elastic, None, {}, fixed=False)
    first, usage = [[choice.options[0] for choice in ask.choices] for ask in asks], Usage()
    for count, options in zip(counts, first, strict=True):
        for cell, each in (take for option in options for take in option.takes):
            if each * count:
                usage[cell] = usage.get(cell, 0) + each * count
    no_choice = all(len(choice.options) == 1 for choice in asks[0].choices)
    fixed = no_choice and len(asks) == 1 and elastic is None
    only = next(iter(usage.items())) if fixed and len(usage) == 1 else None
    return Plan(gang.rank, asks, counts, elastic, first, usage, fixed, only)


def _ask(catalog: Catalog, queue: Queue, task: TaskSet) -> Ask:
    requests = task.requests | {PODS: MILLI}
    groups = queue.spec.resource_groups
    choices = [
        _choice(catalog, queue, group, task, requests)
        for group in groups
        if not requests.keys().isdisjoint(group.covered_resources)
    ]
    covered = {resource for group in groups for resource in group.covered_resources}
    uncovered = (
        r for r, amount in task.requests.items() if amount * task.left and r not in covered
    )
    least = min(task.left, task.min_count or task.left)
    return Ask(task.name, task.left, least, choices, next(uncovered, None))


def _choice(
    catalog: Catalog, queue: Queue, group: ResourceGroup, task: TaskSet, requests: Amounts
) -> Choice:
    options, closed = [], []
    wanted = [resource for resource in group.covered_resources if resource in requests]
    for number, listed in enumerate(group.flavors):
        flavor = catalog.get(ResourceFlavor, listed.name)
        if mismatch := _mismatch(flavor.spec, task) if flavor else "does not exist":
            closed.append(f"{listed.name} {mismatch}")
        else:
            takes = [(queue.cell((listed.name, r)), requests[r]) for r in wanted]
            options.append(Option(number, listed.name, takes))
    return Choice(options, len(group.flavors) - 1, closed)


def _mismatch(flavor: FlavorSpec, task: TaskSet) -> str | None:
    """Of the task's selector and affinity, only keys among the flavor's own labels count."""
    for taint in flavor.node_taints:
        if taint.repels(task.tolerations + flavor.tolerations):
            return f"has the taint {taint}, which it does not tolerate"
    labels = flavor.node_labels
    for key, value in sorted((task.node_selector or {}).items()):
        if labels.get(key, value) != value:
            return f"has {key}={labels[key]}, and its nodeSelector asks for {value}"
    terms = task.affinity.terms if task.affinity else ()
    if terms and not any(
        all(r.accepts(labels[r.key]) for r in term.match_expressions if r.key in labels)
        for term in terms
    ):
        return "has labels that fail its node affinity"
    return None
