"""The journal as JSON Lines that `sluice run` takes."""

from collections.abc import Iterator
from typing import NamedTuple

from streams.audit.checkpoint_lines import checkpoint_lines
from streams.audit.event_lines import Stamp, event_line, stamped
from streams.audit.history import NOW, Moment
from streams.audit.topics import TopicJournal
from streams.kafka.checkpoints import Checkpoint
from streams.kafka.journal import Stretch, link


class Head(NamedTuple):
    """The end of a cluster's chain. Kept elsewhere, it vouches for every event before it."""

    position: int
    hash: str


def heads(journal: TopicJournal, cluster: str | None) -> dict[str, Head]:
    found: dict[str, Head] = {}
    for starts in journal.starts(cluster, NOW).values():
        found |= {start.cluster: Head(start.position, start.hash) for start in starts}
        for stretch in journal.stretches(starts):
            found[stretch.cluster] = Head(stretch.last_position, stretch.hash)
    return dict(sorted(found.items()))


def export(journal: TopicJournal, cluster: str | None, since: Moment | None) -> Iterator[bytes]:
    """Each line, without its newline. The last one says so, or a cut could pass for the end."""
    last = None
    for count, line in enumerate(_lines(journal, cluster, since), 1):
        if last:
            yield stamped(*last)
        last, total = line, count
    if last:
        last[1].total = total
        yield stamped(*last)


def _lines(
    journal: TopicJournal, cluster: str | None, since: Moment | None
) -> Iterator[tuple[bytes, Stamp]]:
    releases: dict[str, str] = {}
    for starts in journal.starts(cluster, since).values():
        for start in starts:
            yield from _checkpoint(journal, start)
        for stretch in journal.stretches(starts):
            yield from _events(
                stretch, names_release=releases.get(stretch.cluster) != stretch.engine
            )
            releases[stretch.cluster] = stretch.engine


def _checkpoint(journal: TopicJournal, start: Checkpoint) -> Iterator[tuple[bytes, Stamp]]:
    if start.position:
        for line in checkpoint_lines(start, journal.rows(start)):
            yield line, Stamp(start.position, start.hash)


def _events(stretch: Stretch, names_release: bool) -> Iterator[tuple[bytes, Stamp]]:
    digest = bytes.fromhex(stretch.previous_hash)
    for entry in stretch.entries():
        digest = link(digest, entry.time_ms, entry.raw)
        stamp = Stamp(entry.position, digest.hex())
        if names_release and entry.position == stretch.first_position:
            stamp.engine = stretch.engine
        if entry.position == stretch.last_position:
            stamp.seq = stretch.seq
        yield event_line(entry, stamp), stamp
