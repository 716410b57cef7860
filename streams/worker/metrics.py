"""The worker's figures for Prometheus. Counting is plain addition; the rest waits for a scrape.

Only committed work is counted. Every series has a `shard` label, and leaves with its shard.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING

from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector

from streams.worker.batch import Counts
from streams.worker.series import Histogram
from streams.worker.tallies import Tallies, tally_families

if TYPE_CHECKING:
    from streams.worker.ownership import Ownership

_COMMIT_BOUNDS_S = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0)


class ShardStats:
    """Lasts for as long as the shard is assigned, across takeovers."""

    def __init__(self) -> None:
        self.counts = Counts()
        self.tallies = Tallies()
        self.offsets: Mapping[str, int] = {}
        self.commit_s = Histogram(_COMMIT_BOUNDS_S)
        self.restores = 0
        self.last_restore_s = 0.0

    def committed(self, counts: Counts, offsets: Mapping[str, int], seconds: float) -> None:
        self.counts.add(counts)
        self.tallies.add(counts.decisions)
        self.offsets = offsets
        self.commit_s.observe(seconds)

    def restored(self, seconds: float) -> None:
        self.restores += 1
        self.last_restore_s = round(seconds, 3)


_COUNTERS: Mapping[str, tuple[str, Callable[[ShardStats], float]]] = {
    "events": ("Events decided, with rejects, repeats and ticks.", lambda s: s.counts.events),
    "rejected_events": ("Events rejected.", lambda s: s.counts.outputs["event.rejected"]),
    "unknown_fields": ("Fields of events that were ignored.", lambda s: s.counts.unknown_fields),
    "forwarded_events": ("Records sent on to another partition.", lambda s: s.counts.forwarded),
    "checkpoints": ("Checkpoints written.", lambda s: s.counts.checkpoints),
    "restores": ("Takeovers since the shard was assigned.", lambda s: s.restores),
}


class WorkerCollector(Collector):
    """Call it on the worker's event loop, where nothing changes under it."""

    def __init__(self, owned: Mapping[int, "Ownership"]) -> None:
        self._owned = owned

    def collect(self) -> Iterator[Metric]:
        yield from self._counters()
        yield self._outputs()
        yield self._commits()
        yield self._lag()
        yield from self._gauges()
        yield from tally_families({n: owned.stats.tallies for n, owned in self._owned.items()})

    def _counters(self) -> Iterator[Metric]:
        for name, (meaning, read) in _COUNTERS.items():
            family = CounterMetricFamily(f"sluice_{name}", meaning, labels=["shard"])
            for shard, owned in self._owned.items():
                family.add_metric([str(shard)], read(owned.stats))
            yield family

    def _outputs(self) -> Metric:
        family = CounterMetricFamily("sluice_outputs", "Outputs sent.", labels=["shard", "type"])
        for shard, owned in self._owned.items():
            for kind, count in owned.stats.counts.outputs.items():
                family.add_metric([str(shard), kind], count)
        return family

    def _commits(self) -> Metric:
        family = HistogramMetricFamily(
            "sluice_commit_duration_seconds", "From the cut to the commit.", labels=["shard"]
        )
        for shard, owned in self._owned.items():
            histogram = owned.stats.commit_s
            family.add_metric([str(shard)], histogram.buckets(), histogram.sum)
        return family

    def _lag(self) -> Metric:
        family = GaugeMetricFamily(
            "sluice_lag_records", "Input offsets not yet committed.", labels=["shard", "topic"]
        )
        for shard, owned in self._owned.items():
            ends = owned.shard.inbox.end_offsets() if owned.shard else {}
            for topic, offset in owned.stats.offsets.items():
                if topic in ends:
                    family.add_metric([str(shard), topic], max(0, ends[topic] - offset))
        return family

    def _gauges(self) -> Iterator[Metric]:
        def gauge(name: str, meaning: str) -> GaugeMetricFamily:
            return GaugeMetricFamily(f"sluice_{name}", meaning, labels=["shard"])

        ready = gauge("shard_ready", "1 if the shard is restored, 0 during a takeover.")
        restore = gauge("restore_duration_seconds", "How long the last takeover took.")
        clusters = gauge("clusters", "Clusters on the shard.")
        halted = gauge("halted_clusters", "Clusters that decide nothing until `sluice resume`.")
        held = gauge("held_events", "Events that halted clusters have waiting.")
        for shard, owned in self._owned.items():
            labels = [str(shard)]
            ready.add_metric(labels, owned.shard is not None)
            restore.add_metric(labels, owned.stats.last_restore_s)
            if owned.shard:
                every = owned.shard.decider.clusters.values()
                halts = [cluster.progress.halt for cluster in every if cluster.progress.halt]
                clusters.add_metric(labels, len(every))
                halted.add_metric(labels, len(halts))
                held.add_metric(labels, sum(halt.waiting for halt in halts))
        yield from (ready, restore, clusters, halted, held)
