"""Counters of committed admissions and evictions, by who was admitted or evicted."""

from collections.abc import Iterable, Iterator, Mapping

from prometheus_client.core import CounterMetricFamily, HistogramMetricFamily, Metric

from streams.events.outputs import EvictGang, EvictPod, GangAdmitted
from streams.worker.batch import Decision
from streams.worker.series import Capped, Histogram, Labels, Spec, Sums

MAX_SERIES = 2_000  # Of each counter, on each shard.
OWNER = ("cluster", "cluster_queue", "pool")

_WAIT_BOUNDS_S = (1.0, 10.0, 60.0, 300.0, 900.0, 3600.0, 14_400.0, 86_400.0)
_WAITS = Spec("sluice_admission_wait_time_seconds", "From submission to first admission.", OWNER)
_ADMITTED = Spec("sluice_admitted_workloads", "Admissions of gangs.", OWNER)
_EVICTED = Spec("sluice_evicted_workloads", "Gangs told to leave.", OWNER, ("reason",))
_EVICTED_PODS = Spec("sluice_evicted_pods", "Pods told to leave.", ("cluster",), ("reason",))
_NAMED = Spec("sluice_dry_run_evictions", "Victims named in a dry run.", ("cluster",), ("reason",))
_COUNTERS = (_ADMITTED, _EVICTED, _EVICTED_PODS, _NAMED)


class Tallies:
    """One shard's."""

    def __init__(self) -> None:
        self.counters = {spec: Sums(MAX_SERIES) for spec in _COUNTERS}
        self.waits = Capped(MAX_SERIES, lambda: Histogram(_WAIT_BOUNDS_S))

    def add(self, decisions: Iterable[Decision]) -> None:
        for output, waited_ms in decisions:
            if isinstance(output, GangAdmitted):
                self._admitted(_owner_of(output), waited_ms)
            elif not output.retry:
                self._evicted(output)

    def _admitted(self, owner: Labels, waited_ms: int | None) -> None:
        self.counters[_ADMITTED].add(owner)
        if waited_ms is not None:
            self.waits.series[self.waits.labels_for(owner)].observe(waited_ms / 1000)

    def _evicted(self, output: EvictGang | EvictPod) -> None:
        reason = (str(output.reason),)
        if output.dry_run:
            self.counters[_NAMED].add((output.cluster,), reason)
        elif isinstance(output, EvictPod):
            self.counters[_EVICTED_PODS].add((output.cluster,), reason)
        else:
            self.counters[_EVICTED].add(_owner_of(output), reason)


def tally_families(by_shard: Mapping[int, Tallies]) -> Iterator[Metric]:
    for spec in _COUNTERS:
        counter = CounterMetricFamily(spec.name, spec.meaning, labels=spec.labels)
        for shard, tallies in by_shard.items():
            for labels, count in tallies.counters[spec].series.items():
                counter.add_metric((str(shard), *labels), count)
        yield counter
    waits = HistogramMetricFamily(_WAITS.name, _WAITS.meaning, labels=_WAITS.labels)
    for shard, tallies in by_shard.items():
        for labels, histogram in tallies.waits.series.items():
            waits.add_metric((str(shard), *labels), histogram.buckets(), histogram.sum)
    yield waits


def _owner_of(output: GangAdmitted | EvictGang) -> Labels:
    return output.cluster, output.queue or "", output.pool or ""
