"""The second half of a cycle: the nominated heads take their turns."""

from collections.abc import Iterable
from typing import NamedTuple

from streams.engine.catalog import Catalog
from streams.engine.nodes.fit import NodeFit
from streams.engine.nodes.packing import demands_of
from streams.engine.quota.assignment import Assignment
from streams.engine.quota.cells import Usage, add_usage, fits
from streams.engine.quota.draft import Draft
from streams.engine.quota.flavors import nominate
from streams.engine.quota.holders import total_usage
from streams.engine.quota.members import Queue, Tree
from streams.engine.quota.order import (
    BLOCKED,
    DEFERRED,
    NO_NODES,
    NO_QUOTA,
    PREEMPTS,
    RESERVES,
    SKIPPED,
    Entry,
    Verdict,
    classical_order,
    fair_order,
)
from streams.engine.quota.plan import plan_of
from streams.events.manifests.settings import QueueSettings


def checks_for(queue: Queue, flavors: list[dict[str, str]]) -> list[str]:
    """The admission checks that apply to a gang with these flavors."""
    if not (rules := queue.spec.checks):
        return []
    assigned = {flavor for by_resource in flavors for flavor in by_resource.values()}
    return [r.name for r in rules if not r.on_flavors or not assigned.isdisjoint(r.on_flavors)]


class Opening(NamedTuple):
    """The turns of a cycle in which nobody reserved, up to the last that was promised anything.

    A turn depends only on the holders, its nomination and the turns before it. So until the tree's
    holders change, a cycle that opens with the same nominations need not take those turns again.
    """

    nominations: list[Assignment]
    turns: list[Entry]
    draft: Draft


class Cycle:
    """Gives each entry a verdict, for the caller to act on.

    It works on the trees themselves, and leaves on them only the usage of those that reserve.
    """

    __slots__ = ("_blocked", "_catalog", "_draft", "_fit", "_reserved", "_settings")

    def __init__(
        self, catalog: Catalog, settings: QueueSettings, fit: NodeFit, *, blocked: bool
    ) -> None:
        self._catalog, self._settings, self._fit = catalog, settings, fit
        self._blocked, self._reserved, self._draft = blocked, False, Draft()

    def run(self, entries: list[Entry], only: Tree | None) -> list[Entry]:
        """Return the entries in the order of their turns. `only` is their tree, if it is one."""
        fair = self._settings.fair_sharing
        if len(entries) == 1:
            turns = self._take_turns(entries)
        elif only is not None and self._fit.mode == "none" and (only.flat or not fair):
            turns = list(fair_order(entries, {})) if fair else classical_order(entries)
            self._take_turns_from_opening(only, turns)
        else:
            order = fair_order(entries, self._draft.leaving) if fair else classical_order(entries)
            turns = self._take_turns(order)
        if self._draft.promises:
            self._draft.hide()
        return turns

    def _take_turns(self, order: Iterable[Entry]) -> list[Entry]:
        turns = []
        for entry in order:
            entry.verdict = self._take_turn(entry)
            turns.append(entry)
        return turns

    def _take_turns_from_opening(self, tree: Tree, turns: list[Entry]) -> None:
        nominations, draft, done = [entry.assignment for entry in turns], self._draft, 0
        if (last := tree.opening) and last.nominations == nominations[: len(last.turns)]:
            for entry, before in zip(turns, last.turns, strict=False):
                entry.assignment, entry.verdict = before.assignment, before.verdict
            draft.resume(last.draft)
            done = len(last.turns)
        end, promises = done, draft.promises
        for number, entry in enumerate(turns[done:], done + 1):
            entry.verdict = self._take_turn(entry)
            if draft.promises != promises:
                end, promises = number, draft.promises
        if end > done and not self._reserved and not self._blocked:
            tree.opening = Opening(nominations[:end], turns[:end], draft)

    def _take_turn(self, entry: Entry) -> Verdict:
        assignment, draft = entry.assignment, self._draft
        # 1. A victim pays for one preemptor only.
        if assignment.victims and not draft.claimed.keys().isdisjoint(assignment.victims):
            plan = plan_of(self._catalog, entry.queue, entry.shape)
            assignment = nominate(entry.queue, entry.gang, plan, self._settings, draft, assignment)
            entry.assignment = assignment
            if assignment.fits:
                draft.earmark(assignment.usage)
                return DEFERRED
        # 2. and 3. No way in. It keeps what it could not reclaim later from those behind it.
        if not assignment.succeeds:
            if assignment.possible and entry.queue.spec.preemption.reclaim_within_cohort != "Any":
                draft.earmark(self._kept_back(assignment))
            return NO_QUOTA
        # 4. and 5. It goes ahead, unless earlier heads have taken what it counted on.
        if assignment.victims:
            return SKIPPED if assignment.falls_short(entry.queue) else self._preempt(entry)
        if fits(assignment.usage) and self._fits_beside_victims(assignment.usage):
            return self._reserve(entry)
        return SKIPPED

    def _fits_beside_victims(self, usage: Usage) -> bool:
        """They hold their quota until they stop, and no reservation may overcommit meanwhile."""
        # Until somebody reserves, the real usage is the one that it was nominated against.
        if not (self._draft.claimed and self._reserved):
            return True
        self._draft.hide()
        result = fits(usage)
        self._draft.show()
        return result

    def _kept_back(self, assignment: Assignment) -> Usage:
        """Up to its nominal quota or, if it would borrow, up to its borrowing limit."""
        kept = {}
        for cell, amount in assignment.usage.items():
            limit = cell.ceiling if assignment.level else cell.nominal
            used = cell.usage + self._draft.leaving.get(cell, 0)
            kept[cell] = amount if limit is None else max(min(amount, limit - used), 0)
        return kept

    def _preempt(self, entry: Entry) -> Verdict:
        assignment = entry.assignment
        held = total_usage(assignment.victims)
        add_usage(held, -1)
        if not (enough := fits(assignment.usage)) or not self._nodes_would_hold(entry):
            add_usage(held)
            return NO_NODES if enough else SKIPPED
        self._draft.preempt(assignment.usage, assignment.victims, held)
        return PREEMPTS

    def _nodes_would_hold(self, entry: Entry) -> bool:
        """Once the victims have left. A check may yet bring nodes, so with one it is not asked."""
        assignment = entry.assignment
        if self._fit.mode == "none" or checks_for(entry.queue, assignment.flavors):
            return True
        leaving = [holder.gang for holder in (*assignment.victims, *self._draft.claimed)]
        demands = demands_of(self._catalog, entry.gang, assignment.counts, assignment.flavors)
        return self._fit.find(demands, without=leaving) is not None

    def _reserve(self, entry: Entry) -> Verdict:
        gang, assignment = entry.gang, entry.assignment
        if self._blocked:
            self._draft.earmark(assignment.usage)
            return BLOCKED
        # Fit is the last test, so a gang with checks or a pool ahead of it takes that test later.
        if self._fit.mode != "none" and gang.pool is None:
            flavors = assignment.flavors
            if not checks_for(entry.queue, flavors):
                spots = self._fit.find(demands_of(self._catalog, gang, assignment.counts, flavors))
                if spots is None:
                    return NO_NODES
                self._fit.keep(gang, spots)
        self._draft.reserve(assignment.usage)
        self._reserved = True
        self._blocked = self._settings.blocks_admission
        return RESERVES
