"""The second half of a cycle: the nominated heads take their turns."""

from streams.engine.catalog import Catalog
from streams.engine.nodes.fit import NodeFit
from streams.engine.nodes.packing import demands_of
from streams.engine.quota.cells import Usage, add_usage, fits
from streams.engine.quota.flavors import Nomination
from streams.engine.quota.members import Queue
from streams.engine.quota.order import Entry, Verdict, classical_order, fair_order
from streams.engine.quota.plan import plan_of
from streams.engine.quota.search import Victim
from streams.events.manifests.settings import QueueSettings


def checks_for(queue: Queue, flavors: list[dict[str, str]]) -> list[str]:
    """The admission checks that apply to a gang with these flavors."""
    if not (rules := queue.spec.checks):
        return []
    assigned = {flavor for by_resource in flavors for flavor in by_resource.values()}
    return [r.name for r in rules if not r.on_flavors or not assigned.isdisjoint(r.on_flavors)]


def _merge(into: Usage, usage: Usage) -> None:
    for cell, amount in usage.items():
        into[cell] = into.get(cell, 0) + amount


class Cycle:
    """Gives each entry a verdict, for the caller to act on.

    It works on the trees themselves, and leaves on them only the usage of those that reserve.
    """

    def __init__(
        self, catalog: Catalog, settings: QueueSettings, fit: NodeFit, *, blocked: bool
    ) -> None:
        self._catalog, self._settings, self._fit = catalog, settings, fit
        self._blocked, self._reserved_any = blocked, False
        self._earmarked: Usage = {}  # for heads that do not reserve, until the cycle ends
        self._claimed: dict[str, Victim] = {}
        self._leaving: Usage = {}  # what those victims hold

    def run(self, entries: list[Entry]) -> list[Entry]:
        """Return the entries in the order of their turns."""
        order = fair_order if self._settings.fair_sharing else classical_order
        taken = []
        for entry in order(entries) if len(entries) > 1 else entries:
            entry.verdict = self._take_turn(entry)
            taken.append(entry)
        if self._earmarked:
            add_usage(self._earmarked, -1)
        return taken

    def _take_turn(self, entry: Entry) -> Verdict:
        # 1. A victim pays for one preemptor only.
        victims = entry.assignment.victims
        if victims and self._claimed and any(v.holder.id in self._claimed for v in victims):
            self._nominate_again(entry)
            if entry.assignment.fits:
                self._earmark(entry.assignment.usage)
                return Verdict.DEFERRED
        assignment = entry.assignment
        # 2. and 3. No way in. It keeps what it could not reclaim later from those behind it.
        if not assignment.succeeds:
            if assignment.possible and entry.queue.spec.preemption.reclaim_within_cohort != "Any":
                self._earmark(_kept_back(entry))
            return Verdict.NO_QUOTA
        # 4. Earlier heads may have taken what it counted on.
        if not self._still_fits(entry):
            return Verdict.SKIPPED
        # 5. It goes ahead, if the nodes could hold it.
        return self._preempt(entry) if assignment.victims else self._reserve(entry)

    def _nominate_again(self, entry: Entry) -> None:
        plan = plan_of(self._catalog, entry.queue, entry.shape)
        add_usage(self._leaving, -1)
        nomination = Nomination(entry.queue, entry.gang, plan, self._settings, self._claimed)
        entry.assignment = nomination.again(entry.assignment)
        add_usage(self._leaving)

    def _still_fits(self, entry: Entry) -> bool:
        usage, victims = entry.assignment.usage, entry.assignment.victims
        if not victims and not self._leaving:
            return fits(usage)
        if not self._earmarked and not self._reserved_any and victims:
            return True  # The tree is as its search found it.
        gone = dict(self._leaving)
        for victim in victims:
            _merge(gone, victim.holder.usage)
        # A reservation must also fit beside the victims, who hold their quota until they stop.
        return _fits_without(usage, gone) and (
            bool(victims) or _fits_without(usage, self._earmarked)
        )

    def _preempt(self, entry: Entry) -> Verdict:
        assignment = entry.assignment
        if self._fit.mode != "none" and not checks_for(entry.queue, assignment.flavors):
            leaving = [v.holder.gang for v in (*assignment.victims, *self._claimed.values())]
            demands = demands_of(self._catalog, entry.gang, assignment.counts, assignment.flavors)
            if self._fit.find(demands, without=leaving) is None:
                return Verdict.NO_NODES
        self._earmark(assignment.usage)
        for victim in assignment.victims:
            self._claimed[victim.holder.id] = victim
            _merge(self._leaving, victim.holder.usage)
        return Verdict.PREEMPTS

    def _reserve(self, entry: Entry) -> Verdict:
        gang, assignment = entry.gang, entry.assignment
        if self._blocked:
            self._earmark(assignment.usage)
            return Verdict.BLOCKED
        # Fit is the last test, so a gang with checks or a pool ahead of it takes that test later.
        if self._fit.mode != "none" and gang.pool is None:
            flavors = assignment.flavors
            if not checks_for(entry.queue, flavors):
                spots = self._fit.find(demands_of(self._catalog, gang, assignment.counts, flavors))
                if spots is None:
                    return Verdict.NO_NODES
                self._fit.keep(gang, spots)
        add_usage(assignment.usage)
        self._reserved_any = True
        pods_ready = self._settings.pods_ready
        self._blocked = pods_ready is not None and pods_ready.block_admission
        return Verdict.RESERVES

    def _earmark(self, usage: Usage) -> None:
        add_usage(usage)
        _merge(self._earmarked, usage)


def _fits_without(usage: Usage, gone: Usage) -> bool:
    add_usage(gone, -1)
    result = fits(usage)
    add_usage(gone)
    return result


def _kept_back(entry: Entry) -> Usage:
    """Up to its nominal quota or, if it would borrow, up to its borrowing limit."""
    kept = {}
    for cell, amount in entry.assignment.usage.items():
        limit = cell.ceiling if entry.assignment.level else cell.nominal
        kept[cell] = amount if limit is None else max(min(amount, limit - cell.usage), 0)
    return kept
