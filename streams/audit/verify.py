"""Decides the journal again, and compares with the outputs and checkpoints that the topics hold."""

from collections.abc import Mapping

from streams import __version__
from streams.audit.history import Moment
from streams.audit.published import Published
from streams.audit.state import first_different_row, rows_in
from streams.audit.topics import TopicJournal, mark_of
from streams.audit.verdict import Difference, KeptHeads, Verified
from streams.errors import SluiceError
from streams.events.outputs import Output
from streams.kafka.checkpoints import Checkpoint
from streams.kafka.journal import Stretch, link
from streams.kafka.records import output_record
from streams.kafka.topics import JOURNAL, OUTPUTS


def verify_topics(
    journal: TopicJournal, cluster: str | None, since: Moment | None, kept: KeptHeads
) -> dict[str, Verified]:
    """Raise at the first difference. Workers may go on deciding meanwhile."""
    starts = journal.starts(cluster, since)
    found: dict[str, Verified] = {}
    for partition in range(journal.reader.partitions) if cluster is None else starts:
        found |= _verify_partition(journal, partition, starts.get(partition, []), kept)
    return dict(sorted(found.items()))


def _verify_partition(
    journal: TopicJournal, partition: int, starts: list[Checkpoint], kept: KeptHeads
) -> dict[str, Verified]:
    # The order matters. The journal up to its end accounts for every output before `accounted`,
    # and all of its outputs lie before `ends`.
    reader, places = journal.reader, [(topic, partition) for topic in OUTPUTS]
    accounted = reader.ends(places)
    journal_end = reader.ends([(JOURNAL, partition)])[JOURNAL, partition]
    ends, oldest = reader.ends(places), reader.starts(places)

    published = {}
    for place in places:
        offsets = {start.cluster: start.output_offsets.get(place[0], 0) for start in starts}
        records = reader.records(
            place, max(oldest[place], min(offsets.values(), default=0)), ends[place]
        )
        after = {start.cluster: start.seq for start in starts}
        lost = {name for name, offset in offsets.items() if offset < oldest[place]}
        published[place[0]] = Published(reader.connection.topic(place[0]), records, after, lost)

    checkpoints = journal.checkpoints(start.cluster for start in starts)
    replays = {
        s.cluster: _Replay(journal, s, checkpoints[s.cluster], published, kept) for s in starts
    }
    for stretch in journal.stretches(starts, journal_end) if starts else ():
        replays[stretch.cluster].decide(stretch)
    for topic, held in published.items():
        _require_no_surplus(journal, held, accounted[topic, partition])
    return {name: replay.verified for name, replay in replays.items()}


def _require_no_surplus(journal: TopicJournal, held: Published, before: int) -> None:
    surplus = list(held.left_over())
    if held.strangers:
        homes = {name.encode(): journal.partition_of(name) for name in journal.clusters()}
        surplus += [r for r in held.strangers.values() if homes.get(r.key) != r.partition]
    first = min(surplus, key=lambda record: record.offset, default=None)
    if first and first.offset < before:
        raise SluiceError(f"the topics hold more than the journal gives: {held.surplus(first)}")


class _Replay:
    """One cluster's."""

    def __init__(
        self,
        journal: TopicJournal,
        start: Checkpoint,
        checkpoints: list[Checkpoint],
        published: Mapping[str, Published],
        kept: KeptHeads,
    ) -> None:
        self.verified = Verified(start.position, start.position, start.hash)
        self._journal, self._published, self._kept = journal, published, kept
        self._cluster, self._release = start.cluster, __version__
        self._engine = journal.engine(start.cluster, mark_of(start))
        self._checkpoints = {each.position: each for each in checkpoints}
        if start.position:
            kept.claimed[start.cluster] = start.hash

    def decide(self, stretch: Stretch) -> None:
        self._release = stretch.engine
        for entry in stretch.entries():
            for output in self._engine.apply(entry.envelope()):
                self._compare(output)
        if stretch.seq != (seq := self._engine.seq):
            self._fail(f"the journal counts {stretch.seq} outputs so far, and the replay {seq}")
        if checkpoint := self._checkpoints.get(stretch.last_position):
            self._compare_state(checkpoint)
        if self._kept.unmet:
            self._look_for_heads(stretch)
        self.verified.position, self.verified.hash = stretch.last_position, stretch.hash
        self.verified.note_release(stretch.engine)

    def _compare(self, output: Output) -> None:
        held = self._published[output.stream]
        if held.has_expired(self._cluster, output.seq):
            self.verified.outputs_expired += 1
        elif mismatch := held.mismatch(self._cluster, output.seq, output_record(output)):
            self._fail(mismatch)
        else:
            self.verified.outputs += 1

    def _compare_state(self, checkpoint: Checkpoint) -> None:
        """The chain covers events only, so this is what makes a checkpoint safe to start from."""
        rows = rows_in(self._cluster, checkpoint.position, self._journal.rows(checkpoint))
        if row := first_different_row(self._engine, rows):
            self._fail(f"its checkpoint and the replay disagree on {row}")
        self.verified.checkpoints += 1

    def _look_for_heads(self, stretch: Stretch) -> None:
        digest = bytes.fromhex(stretch.previous_hash)
        for entry in stretch.entries():
            digest = link(digest, entry.time_ms, entry.raw)
            self._kept.unmet.discard(digest.hex())

    def _fail(self, what: str) -> None:
        raise Difference(self._cluster, self._engine.position, self._release, what)
