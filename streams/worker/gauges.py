"""Gauges of the clusters' state, read from the engines when a scrape comes."""

from collections import Counter
from collections.abc import Iterator, Mapping

from prometheus_client.core import GaugeMetricFamily, Metric

from streams.engine import Engine
from streams.engine.quota.members import Queue
from streams.engine.rows import Stage
from streams.events.quantities import to_number
from streams.worker.series import OTHER, Labels, Spec, Sums
from streams.worker.tallies import OWNER

MAX_SERIES = 10_000  # Of each gauge, on each shard.
MAX_NAMED_CLUSTERS = 100  # On each shard.

_CLUSTER = ("cluster",)
_QUEUE = ("cluster", "cohort", "cluster_queue")
_CELL = (*_QUEUE, "flavor", "resource")
_COHORT = ("cluster", "cohort", "flavor", "resource")
_POOL = ("cluster", "pool", "resource")
_SPECS = {
    spec.name: spec
    for spec in (
        Spec("pending_workloads", "Gangs that wait.", OWNER, ("reason",)),
        Spec("admitted_active_workloads", "Gangs that are admitted.", OWNER),
        Spec("pending_evictions", "Told to leave, and still there.", _CLUSTER, ("kind",)),
        Spec("overdue_evictions", "Still there after retryAfter.", _CLUSTER, ("kind",)),
        Spec("held_back_evictions", "Eviction decisions that maxPerMinute put off.", _CLUSTER),
        Spec("suppressed_nodes", "Nodes with a pod over its tolerance.", _CLUSTER),
        Spec("suppressed_pods", "Pods over their tolerance, whose timers run.", _CLUSTER),
        Spec("max_suppression_rate", "The highest rate of any node.", _CLUSTER),
        Spec("cluster_queue_active", "0 if it is stopped or misconfigured, else 1.", _QUEUE),
        Spec("cluster_queue_resource_usage", "Held by admitted gangs.", _CELL),
        Spec("cluster_queue_resource_reservation", "Held by gangs, admitted or not yet.", _CELL),
        Spec("cluster_queue_nominal_quota", "The queue's own quota.", _CELL),
        Spec("cluster_queue_borrowing_limit", "The most it may borrow, if limited.", _CELL),
        Spec("cluster_queue_lending_limit", "The most it lends, if less than all.", _CELL),
        Spec("cohort_subtree_quota", "Its own quota, plus what its children lend.", _COHORT),
        Spec("cohort_resource_usage", "What its children hold of that quota.", _COHORT),
        Spec("pool_allocation", "Held by admitted gangs.", _POOL, ("part",)),
        Spec("pool_entitlement", "What the pool may hold now.", _POOL, ("part",)),
        Spec("pool_demand", "Requested by gangs that wait in its lanes.", _POOL, ("part",)),
        Spec("pool_reservation", "What the pool is guaranteed.", _POOL),
        Spec("pool_limit", "The most that it may hold, if limited.", _POOL),
        Spec("omitted_series", "Amounts and clusters that the caps left out.", ()),
    )
}


class Gauges:
    """One shard's, at one scrape. Past a cap, counts go to `(other)` and amounts are dropped."""

    def __init__(self) -> None:
        self.by_name = {name: Sums(MAX_SERIES) for name in _SPECS}
        self._clusters = 0
        self._count("omitted_series", (), 0)

    def read(self, engine: Engine) -> None:
        self._clusters += 1
        cluster = engine.cluster if self._clusters <= MAX_NAMED_CLUSTERS else OTHER
        self._read_gangs(cluster, engine)
        self._read_evictions(cluster, engine)
        highest_rate = self._read_suppression(cluster, engine)
        if self._clusters > MAX_NAMED_CLUSTERS:
            self._count("omitted_series", (), 1)
            return
        self._set("max_suppression_rate", (cluster,), highest_rate)
        self._read_quota(cluster, engine)
        self._read_pools(cluster, engine)

    def _read_gangs(self, cluster: str, engine: Engine) -> None:
        gangs = engine.tables.gangs.values()
        groups = Counter((g.queue, g.pool, g.stage, g.reason) for g in gangs)
        for (queue, pool, stage, reason), count in groups.items():
            owner = (cluster, queue or "", pool or "")
            if stage is Stage.ADMITTED:
                self._count("admitted_active_workloads", owner, count)
            else:
                self._count("pending_workloads", owner, count, str(reason or ""))

    def _read_evictions(self, cluster: str, engine: Engine) -> None:
        tables = engine.tables
        retries = {
            "gang": [g.eviction.retry for g in tables.gangs.values() if g.eviction],
            "pod": [p.eviction.retry for p in tables.pods.values() if p.eviction and not p.ended],
        }
        for kind, each in retries.items():
            self._count("pending_evictions", (cluster,), len(each), kind)
            self._count("overdue_evictions", (cluster,), sum(map(bool, each)), kind)
        self._count("held_back_evictions", (cluster,), len(tables.held_back))

    def _read_suppression(self, cluster: str, engine: Engine) -> float:
        """Return the highest rate."""
        squeezes = engine.view.squeezes()
        timers = [sum(pod.over_since_ms is not None for pod, _ in s.pods) for s in squeezes]
        self._count("suppressed_nodes", (cluster,), sum(map(bool, timers)))
        self._count("suppressed_pods", (cluster,), sum(timers))
        return max((squeeze.rate or 0 for squeeze in squeezes), default=0)

    def _read_quota(self, cluster: str, engine: Engine) -> None:
        forest = engine.view.forest()
        for name, queue in sorted(forest.queues.items()):
            if queue.exists:
                self._read_queue((cluster, queue.spec.parent or "", name), queue)
        for name, cohort in sorted(forest.cohorts.items()):
            for pair, cell in sorted(cohort.cells.items()):
                self._set_amount("cohort_subtree_quota", (cluster, name, *pair), cell.quota)
                self._set_amount("cohort_resource_usage", (cluster, name, *pair), cell.usage)

    def _read_queue(self, names: Labels, queue: Queue) -> None:
        self._set("cluster_queue_active", names, queue.problem is None)
        holders = queue.holders.by_id.values()
        not_yet = [h.usage for h in holders if h.gang.stage is not Stage.ADMITTED]
        for pair, cell in sorted(queue.cells.items()):
            amounts = {
                "resource_usage": cell.usage - sum(usage.get(cell, 0) for usage in not_yet),
                "resource_reservation": cell.usage,
                "nominal_quota": cell.nominal,
                "borrowing_limit": None if cell.ceiling is None else cell.ceiling - cell.quota,
                "lending_limit": cell.quota - cell.guaranteed if cell.guaranteed else None,
            }
            for suffix, amount in amounts.items():
                self._set_amount(f"cluster_queue_{suffix}", (*names, *pair), amount)

    def _read_pools(self, cluster: str, engine: Engine) -> None:
        states = engine.view.pool_states()
        for pool in engine.view.pools():
            state = states[pool.path]
            for resource in sorted({*pool.listed, *state.entitlement["total"]}):
                names = (cluster, pool.path, resource)
                if terms := pool.listed.get(resource):
                    self._set_amount("pool_reservation", names, terms.reservation)
                    self._set_amount("pool_limit", names, terms.limit)
                for part, demand in (("nonSlack", state.demand), ("slack", state.slack_demand)):
                    labels = (*names, part)
                    self._set("pool_allocation", labels, state.allocation[part].get(resource, 0))
                    self._set("pool_entitlement", labels, state.entitlement[part].get(resource, 0))
                    self._set("pool_demand", labels, demand.get(resource, 0))

    def _count(self, name: str, names: Labels, count: int, *kinds: str) -> None:
        self.by_name[name].add(names, kinds, count)

    def _set(self, name: str, labels: Labels, value: float) -> None:
        if self.by_name[name].has_room_for(labels):
            self.by_name[name].series[labels] = value
        else:
            self._count("omitted_series", (), 1)

    def _set_amount(self, name: str, labels: Labels, amount: int | None) -> None:
        """The last label is the resource."""
        if amount is not None:
            self._set(name, labels, to_number(labels[-1], amount))


def gauge_families(by_shard: Mapping[int, Gauges]) -> Iterator[Metric]:
    for name, spec in _SPECS.items():
        family = GaugeMetricFamily(f"sluice_{name}", spec.meaning, labels=spec.labels)
        for shard, gauges in by_shard.items():
            for labels, value in gauges.by_name[name].series.items():
                family.add_metric((str(shard), *labels), value)
        yield family
