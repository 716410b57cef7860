"""Takes each record to its cluster, and stages what follows. Nothing here waits or does I/O."""

import time
from dataclasses import dataclass, field

import orjson

from streams.events.decode import Envelope, decode
from streams.events.inputs import DEFAULT_CLUSTER
from streams.events.limits import MAX_CLUSTERS, MAX_RECORD_BYTES
from streams.events.times import format_time
from streams.kafka import topics
from streams.kafka.records import refusal
from streams.worker import logs
from streams.worker.arrival import FROM_HEADER, RESUME_HEADER, Arrival
from streams.worker.batch import Batch
from streams.worker.cluster import Cluster, new_rows
from streams.worker.state import Halt, Progress, WorkerTables

# Whatever topic they came on, forwarded records take this one, and so stay in their merged order.
FORWARDING_TOPIC = "pods"

Source = tuple[str, int]
_TICK: Source = ("tick", 0)
_ANY_EVENT: Source = ("any", 0)


@dataclass
class EngineBug(Exception):
    """The engine raised on a cluster's event, and left the shard's memory unusable."""

    cluster: str
    source: Source
    reason: str


@dataclass
class Decider:
    partition: int
    partitions: int
    tables: WorkerTables
    # For the topics that we append to: no record that is still to be sent will lie before these.
    log_ends: dict[str, int]
    # What earlier attempts ran into. Meeting such an event again halts its cluster.
    known_bugs: dict[tuple[str, Source], str]
    clusters: dict[str, Cluster] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.batch = Batch(self.partition)
        self._touched: set[Cluster] = set()

    @property
    def has_changes(self) -> bool:
        return bool(self._touched or self.batch.records)

    def adopt(self, cluster: Cluster) -> None:
        self.clusters[cluster.name] = cluster
        for table, rows in cluster.rows.items():
            self.tables[table][cluster.name] = rows

    def forget(self) -> None:
        """Take this shard's clusters out of the worker's tables."""
        for table in self.tables.values():
            for name in self.clusters:
                del table[name]

    def take(self, arrival: Arrival) -> None:
        """Decide an input record, set it aside, or send it on to its cluster's partition."""
        began = time.perf_counter()
        envelope = decode(arrival.raw, arrival.key)
        if len(arrival.raw) > MAX_RECORD_BYTES and arrival.raw.startswith(envelope.raw):
            # The decoder keeps as much of a huge record as it takes to reject it again.
            arrival = arrival._replace(raw=envelope.raw)
        cluster = self.clusters.get(envelope.cluster) or self._route(envelope.cluster, arrival)
        if cluster is None:
            return
        self._touched.add(cluster)
        progress = cluster.progress
        if arrival.forwarded_from is not None and arrival.forwarded_from < self.partitions:
            progress.forwarded_from.add(arrival.forwarded_from)
        if arrival.resume:
            self._resume(cluster, envelope.id, skip=arrival.resume == b"skip")
        if progress.halt or not self._decide(cluster, envelope, arrival, began):
            self._hold(cluster, arrival)

    def tick(self, cluster: Cluster, now_ms: int) -> None:
        raw = orjson.dumps({"type": "tick", "cluster": cluster.name, "time": format_time(now_ms)})
        self._touched.add(cluster)
        self._decide(cluster, decode(raw), Arrival(raw, None, now_ms, _TICK), time.perf_counter())

    def release(self, cluster: Cluster, halt: Halt, arrival: Arrival) -> None:
        """Decide the first of the events that a resuming cluster has waiting."""
        self._touched.add(cluster)
        if halt.skip_first:
            error = f"an operator skipped this event, because the engine failed: {halt.reason}"
            arrival = arrival._replace(raw=refusal(cluster.name, arrival.raw, error))
            halt.skip_first = False
        if self._decide(cluster, decode(arrival.raw, cluster.name), arrival, time.perf_counter()):
            halt.offset = arrival.source[1] + 1
            halt.waiting -= 1
            if not halt.waiting:
                cluster.progress.halt = None

    def halt(self, cluster: Cluster, reason: str, skippable: bool = False) -> None:
        halt = cluster.progress.halt or Halt(reason=reason, offset=self.log_ends[topics.HELD])
        halt.reason, halt.skippable, halt.resuming = reason, skippable, False
        cluster.progress.halt = halt
        self._touched.add(cluster)
        logs.halted(cluster.name, reason)

    def cut(self) -> Batch:
        batch, self.batch = self.batch, Batch(self.partition)
        for cluster in self._touched:
            try:
                cluster.cut(batch, self.log_ends)
            except Exception as error:
                raise EngineBug(cluster.name, _ANY_EVENT, describe(error)) from error
        self._touched.clear()
        return batch

    def _decide(self, cluster: Cluster, envelope: Envelope, arrival: Arrival, began: float) -> bool:
        """Return False if the cluster halted instead."""
        if self.known_bugs and self._halt_at_known_bug(cluster, arrival.source):
            return False
        try:
            cluster.decide(envelope, arrival.raw, arrival.time_ms, self.batch)
        except Exception as error:
            raise EngineBug(cluster.name, arrival.source, describe(error)) from error
        for notice in envelope.warnings:
            self.batch.counts.unknown_fields += 1
            logs.notice_once(cluster.name, notice)
        cluster.progress.replay_s += time.perf_counter() - began
        return True

    def _halt_at_known_bug(self, cluster: Cluster, source: Source) -> bool:
        """Each counts once, so that a resumed cluster tries the event afresh."""
        for blamed in (source, _ANY_EVENT):
            if reason := self.known_bugs.pop((cluster.name, blamed), None):
                self.halt(cluster, reason, skippable=blamed not in (_TICK, _ANY_EVENT))
                return True
        return False

    def _route(self, name: str, arrival: Arrival) -> Cluster | None:
        """Start a cluster that this shard has not seen, or else forward the record."""
        if topics.partition_of(name, self.partitions) != self.partition:
            self._forward(name, arrival)
            return None
        if name != DEFAULT_CLUSTER and self._at_limit():
            error = (
                f"cluster: {name!r} would be one more than the {MAX_CLUSTERS} clusters that a "
                "partition may hold; use an existing cluster, or another prefix"
            )
            self.take(arrival._replace(raw=refusal(DEFAULT_CLUSTER, arrival.raw, error)))
            return None
        cluster = Cluster(name, new_rows(), Progress())
        cluster.add_to_index(self.batch, self.log_ends)
        self.adopt(cluster)
        return cluster

    def _at_limit(self) -> bool:
        return len(self.clusters) - (DEFAULT_CLUSTER in self.clusters) >= MAX_CLUSTERS

    def _forward(self, name: str, arrival: Arrival) -> None:
        headers = [*arrival.headers(), (FROM_HEADER, b"%d" % self.partition)]
        if arrival.resume:
            headers.append((RESUME_HEADER, arrival.resume))
        home = topics.partition_of(name, self.partitions)
        self.batch.add(FORWARDING_TOPIC, name.encode(), arrival.raw, headers, home)
        self.batch.counts.forwarded += 1

    def _hold(self, cluster: Cluster, arrival: Arrival) -> None:
        assert cluster.progress.halt
        cluster.progress.halt.waiting += 1
        self.batch.add(topics.HELD, cluster.key, arrival.raw, arrival.headers())

    def _resume(self, cluster: Cluster, request_id: str | None, skip: bool) -> None:
        cluster.progress.last_resume = request_id
        halt = cluster.progress.halt
        if halt and not halt.resuming and not cluster.damaged:
            halt.resuming, halt.skip_first = True, skip and halt.skippable


def describe(error: Exception) -> str:
    return f"{type(error).__name__}: {error}"[:1000]
