"""History from the topics."""

import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from aiokafka import ConsumerRecord

from streams.audit.history import Journal, Mark, Moment, choose_cluster, marks_before
from streams.audit.reader import Reader
from streams.audit.state import engine_from, rows_in
from streams.engine import Engine
from streams.events.decode import Envelope
from streams.kafka.checkpoints import Checkpoint, decode_checkpoint, decode_chunk
from streams.kafka.connection import Connection
from streams.kafka.formats import Damaged
from streams.kafka.journal import Entry, Stretch, decode_stretch
from streams.kafka.topics import CHECKPOINT_INDEX, CHECKPOINTS, JOURNAL, partition_of


class TopicJournal(Journal):
    """Each reading ends with what had been committed when it began. Threads may share it."""

    def __init__(self, connection: Connection) -> None:
        super().__init__()
        self.reader = Reader(connection)
        self._index: defaultdict[str, dict[int, Checkpoint]] = defaultdict(dict)  # By position.
        self._index_read: defaultdict[int, int] = defaultdict(int)  # By partition.
        self._lock = threading.Lock()

    def close(self) -> None:
        self.reader.close()

    def clusters(self) -> list[str]:
        with self._lock:
            self._read_index(range(self.reader.partitions))
            return sorted(self._index)

    def partition_of(self, cluster: str) -> int:
        return partition_of(cluster, self.reader.partitions)

    def checkpoints(self, clusters: Iterable[str]) -> dict[str, list[Checkpoint]]:
        """Oldest first, and only those whose rows and later events Kafka still has.

        Every cluster begins with one that has no rows.
        """
        homes = {cluster: self.partition_of(cluster) for cluster in clusters}
        partitions = set(homes.values())
        starts = self.reader.starts([(t, p) for t in (JOURNAL, CHECKPOINTS) for p in partitions])

        def retained(checkpoints: list[Checkpoint], partition: int) -> list[Checkpoint]:
            whole = [
                each
                for each in checkpoints
                if each.journal_offset >= starts[JOURNAL, partition]
                and (each.chunks_offset >= starts[CHECKPOINTS, partition] or not each.chunks)
            ]
            # Offsets are only lower bounds, so the last may do. If not, reading says what is gone.
            return whole or checkpoints[-1:]

        with self._lock:
            self._read_index(partitions)
            return {
                cluster: retained(list(self._index.get(cluster, {}).values()), partition)
                for cluster, partition in homes.items()
            }

    def starts(self, cluster: str | None, since: Moment | None) -> dict[int, list[Checkpoint]]:
        """By partition, where to begin one cluster or all: as late as `since` allows, or first."""
        clusters = self.clusters() if cluster is None else [choose_cluster(self, cluster)]
        starts = defaultdict(list)
        for name, checkpoints in self.checkpoints(clusters).items():
            usable = [each for each in checkpoints if since and since.is_after(mark_of(each))]
            if since and not usable:
                marks_before(self, name, since)  # It raises, unless the first is that very moment.
            starts[self.partition_of(name)].append(usable[-1] if usable else checkpoints[0])
        return dict(sorted(starts.items()))

    def marks(self, cluster: str) -> list[Mark]:
        return list(map(mark_of, self.checkpoints([cluster])[cluster]))

    def engine(self, cluster: str, mark: Mark) -> Engine:
        body = self.rows(self._index[cluster][mark.position])
        return engine_from(cluster, rows_in(cluster, mark.position, body))

    def rows(self, checkpoint: Checkpoint) -> bytes:
        """A line for each."""
        cluster, bodies = checkpoint.cluster, list[bytes]()
        if not checkpoint.chunks:
            return b""
        place = (CHECKPOINTS, self.partition_of(cluster))
        end = self.reader.ends([place])[place]
        for record in self.reader.records(place, checkpoint.chunks_offset, end):
            chunk = decode_chunk(record.value) if record.key == cluster.encode() else None
            if chunk and (chunk.position, chunk.index) == (checkpoint.position, len(bodies)):
                bodies.append(chunk.body)
                if len(bodies) == checkpoint.chunks:
                    return b"".join(bodies)
        raise Damaged(
            f"the rows of the checkpoint of {cluster!r} at {checkpoint.position} are gone"
        )

    def events(
        self, cluster: str, mark: Mark, until: Mark | None = None, mentioning: str = ""
    ) -> Iterator[Envelope]:
        wanted = mentioning.encode()
        for stretch in self.stretches([self._index[cluster][mark.position]]):
            for entry in stretch.entries(after=mark.position):
                if until and entry.position > until.position:
                    return
                # Escapes and base64 can hide any text.
                if wanted in entry.raw or b"\\" in entry.raw or b"base64" in entry.raw:
                    yield _envelope(entry)

    def stretches(self, starts: list[Checkpoint], end: int | None = None) -> Iterator[Stretch]:
        """What follows these checkpoints, one for each of some clusters on one partition."""
        place = (JOURNAL, self.partition_of(starts[0].cluster))
        first = min(start.journal_offset for start in starts)
        end = self.reader.ends([place])[place] if end is None else end
        chains = {start.cluster.encode(): _Chain(start) for start in starts}
        for record in self.reader.records(place, first, end):
            self.on_progress((record.offset - first) / (end - first))
            yield from _checked([record], chains)
        oldest = self.reader.starts([place])[place]
        for start in starts:
            if start.journal_offset < oldest and not chains[start.cluster.encode()].has_moved:
                raise Damaged(
                    f"the journal of {start.cluster!r} has expired, with no later checkpoint; "
                    "read an export with --journal, or name another cluster with --cluster"
                )

    def follow(self, cluster: str, after: int, stop: threading.Event) -> Iterator[list[Envelope]]:
        """The events after a position, as they are committed. An empty list means none is new."""
        checkpoints = self.checkpoints([choose_cluster(self, cluster)])[cluster]
        start = [each for each in checkpoints if each.position <= after][-1]
        chains = {cluster.encode(): _Chain(start)}
        place = (JOURNAL, self.partition_of(cluster))
        for records, _ in self.reader.batches(place, start.journal_offset):
            if stop.is_set():
                return
            yield [_envelope(e) for each in _checked(records, chains) for e in each.entries(after)]

    def _read_index(self, partitions: Iterable[int]) -> None:
        for place, end in self.reader.ends([(CHECKPOINT_INDEX, p) for p in partitions]).items():
            for record in self.reader.records(place, self._index_read[place[1]], end):
                checkpoint = decode_checkpoint(record.value)
                self._index[checkpoint.cluster][checkpoint.position] = checkpoint
            self._index_read[place[1]] = end


def mark_of(checkpoint: Checkpoint) -> Mark:
    return Mark(checkpoint.position, checkpoint.seq, checkpoint.clock_ms)


def _envelope(entry: Entry) -> Envelope:
    envelope = entry.envelope()
    if entry.rejection:
        envelope.time_ms = None  # It moved no clock, so it must end no replay up to a time.
    return envelope


class _Chain:
    """One cluster's stretches, each checked against the one before."""

    def __init__(self, start: Checkpoint) -> None:
        self._start, self._position, self._hash = start.position, start.position, start.hash

    @property
    def has_moved(self) -> bool:
        return self._position > self._start

    def accepts(self, stretch: Stretch, offset: int) -> bool:
        """False for one that lies before the start."""
        if not self.has_moved and stretch.last_position <= self._start:
            return False
        where = f"the journal of {stretch.cluster!r} is damaged at offset {offset}"
        if stretch.first_position != self._position + 1:
            raise Damaged(
                f"{where}: event {self._position + 1} should come next, not "
                f"{stretch.first_position}; records expired, or were removed, repeated or reordered"
            )
        if stretch.previous_hash != self._hash or stretch.computed_hash() != stretch.hash:
            span = f"{stretch.first_position} to {stretch.last_position}"
            raise Damaged(f"{where}: the hash of events {span} differs, so something was altered")
        self._position, self._hash = stretch.last_position, stretch.hash
        return True


def _checked(records: list[ConsumerRecord], chains: Mapping[bytes, _Chain]) -> Iterator[Stretch]:
    for record in records:
        if chain := chains.get(record.key):
            stretch = decode_stretch(record.value)
            if chain.accepts(stretch, record.offset):
                yield stretch
