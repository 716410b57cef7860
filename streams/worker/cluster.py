"""One cluster in a worker: its engine, and what the engine's work leaves to be published."""

import time
from collections.abc import Iterator, Mapping

from streams import __version__
from streams.engine import Engine
from streams.engine.tables import TABLE_NAMES, Tables, encode_row
from streams.events.decode import Envelope
from streams.events.outputs import EventRejected
from streams.kafka import topics
from streams.kafka.checkpoints import Checkpoint, encode_checkpoint, encode_chunks
from streams.kafka.journal import Stretch, encode_stretch, link
from streams.kafka.records import output_record
from streams.worker.batch import Batch
from streams.worker.state import Progress, Rows, encode, progress_key

_STRETCH_BYTES = 512 << 10
# A checkpoint follows this much deciding, unless writing it would take over a ninth of the time.
CHECKPOINT_AFTER_S = 2.5
_DECIDING_PER_CHECKPOINTING = 8
_CHECKPOINT_S_PER_ROW = 4e-6
_MAX_CHECKPOINT_AGE_S = 86_400  # So that a quiet cluster's old journal can be let go too.


def new_rows() -> dict[str, Rows]:
    return {table: Rows({}) for table in TABLE_NAMES}


class Cluster:
    """After an exception from any method, the shard's memory must be dropped."""

    def __init__(self, name: str, rows: Mapping[str, Rows], progress: Progress) -> None:
        self.name = name
        self.key = name.encode()
        self.rows = rows
        self.progress = progress
        self.engine = Engine(name, Tables.of(rows.__getitem__))
        self.damaged = False  # Its stored rows could not be loaded, and `engine` is a blank.
        self._hash = bytes.fromhex(progress.hash)
        self._stretch: Stretch | None = None
        self._stretch_bytes = 0
        # Guessed at first, or a large cluster's first decision could wait for an early checkpoint.
        self._checkpoint_cost_s = _CHECKPOINT_S_PER_ROW * sum(map(len, rows.values()))

    def is_due(self, now_ms: int) -> bool:
        """A timer has run out, and it is for the worker to move the clock."""
        due_ms = self.engine.next_timer_ms
        if due_ms is None or due_ms > now_ms:
            return False
        return self.engine.settings.clock == "wall" and not self.progress.halt

    def decide(self, envelope: Envelope, raw: bytes, arrived_ms: int, batch: Batch) -> None:
        engine = self.engine
        if not engine.keeps_own_time(envelope):
            own_ms = envelope.time_ms
            envelope.time_ms = arrived_ms if own_ms is None else min(own_ms, arrived_ms)
        time_ms = envelope.time_ms
        stretch = self._stretch or self._open_stretch()
        for output in engine.apply(envelope):
            batch.add(output.stream, self.key, output_record(output))
            batch.counts.note(output, engine)
            if type(output) is EventRejected:
                stretch.rejections[engine.position] = output.message
                self._stretch_bytes += len(output.message)
        stretch.times_ms.append(time_ms)
        stretch.raws.append(raw)
        self._hash = link(self._hash, time_ms, raw)
        self._stretch_bytes += len(raw)
        batch.size_bytes += len(raw)
        batch.counts.events += 1
        if self._stretch_bytes >= _STRETCH_BYTES:
            self._close_stretch(batch)

    def cut(self, batch: Batch, log_ends: Mapping[str, int]) -> None:
        """Add all that has changed to the batch, each row once."""
        self._close_stretch(batch)
        for table, rows in self.rows.items():
            changelog = topics.changelog_of(table)
            for key in rows.changed:
                value = encode_row(table, rows[key]) if key in rows else None
                batch.add(changelog, encode((self.name, table, key)), value)
            rows.changed.clear()
        if self._needs_checkpoint():
            self._add_checkpoint(batch, log_ends)
        batch.add(topics.STATE, progress_key(self.name), encode(self.progress))

    def add_to_index(self, batch: Batch, log_ends: Mapping[str, int], chunks: int = 0) -> None:
        checkpoint = Checkpoint(
            cluster=self.name,
            engine=__version__,
            position=self.engine.position,
            seq=self.engine.seq,
            clock_ms=self.engine.clock_ms,
            hash=self.progress.hash,
            journal_offset=log_ends[topics.JOURNAL],
            output_offsets={topic: log_ends[topic] for topic in topics.OUTPUTS},
            chunks_offset=log_ends[topics.CHECKPOINTS],
            chunks=chunks,
        )
        batch.add(topics.CHECKPOINT_INDEX, self.key, encode_checkpoint(checkpoint))
        self.progress.checkpointed_at_s = int(time.time())

    def _open_stretch(self) -> Stretch:
        self._stretch = Stretch(
            cluster=self.name,
            engine=__version__,
            first_position=self.engine.position + 1,
            previous_hash=self._hash.hex(),
        )
        return self._stretch

    def _close_stretch(self, batch: Batch) -> None:
        if stretch := self._stretch:
            stretch.hash = self.progress.hash = self._hash.hex()
            stretch.seq, stretch.clock_ms = self.engine.seq, self.engine.clock_ms
            batch.add(topics.JOURNAL, self.key, encode_stretch(stretch))
            self._stretch, self._stretch_bytes = None, 0

    def _needs_checkpoint(self) -> bool:
        progress = self.progress
        if not progress.replay_s or (progress.halt and not progress.halt.resuming):
            return False
        due_s = max(CHECKPOINT_AFTER_S, _DECIDING_PER_CHECKPOINTING * self._checkpoint_cost_s)
        age_s = time.time() - progress.checkpointed_at_s
        return progress.replay_s >= due_s or age_s >= _MAX_CHECKPOINT_AGE_S

    def _add_checkpoint(self, batch: Batch, log_ends: Mapping[str, int]) -> None:
        began = time.thread_time()
        chunks = list(encode_chunks(self.name, self.engine.position, self._encoded_rows()))
        for chunk in chunks:
            batch.add(topics.CHECKPOINTS, self.key, chunk)
        self.add_to_index(batch, log_ends, len(chunks))
        batch.counts.checkpoints += 1
        self.progress.replay_s = 0.0
        self._checkpoint_cost_s = time.thread_time() - began

    def _encoded_rows(self) -> Iterator[tuple[str, str, bytes]]:
        for table, rows in self.rows.items():
            for key, row in rows.items():
                yield table, key, encode_row(table, row)
