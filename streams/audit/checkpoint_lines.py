"""A checkpoint as lines of an export."""

from collections.abc import Iterator
from hashlib import sha256

import msgspec

from streams.audit.state import rows_in
from streams.events.decode import Envelope
from streams.kafka.checkpoints import Checkpoint, Row
from streams.kafka.formats import FORMAT, Damaged, require_known_format

_PART_BYTES = 600_000  # In base64, this stays under the limit on a record.


class Part(msgspec.Struct, kw_only=True, rename="camel", tag_field="type", tag="checkpoint"):
    """One line. The `data` of all parts, joined, is a line `[table, key, row]` for each row."""

    v: int = FORMAT
    cluster: str
    engine: str
    position: int
    seq: int
    clock_ms: int
    hash: str  # The journal's chain after `position`.
    part: int  # From 1.
    parts: int
    sha256: str  # Of the joined data.
    data: bytes


def checkpoint_lines(checkpoint: Checkpoint, body: bytes) -> Iterator[bytes]:
    common = ("cluster", "engine", "position", "seq", "clock_ms", "hash")
    header = {name: getattr(checkpoint, name) for name in common}
    starts, digest = range(0, max(len(body), 1), _PART_BYTES), sha256(body).hexdigest()
    for number, start in enumerate(starts, 1):
        data = body[start : start + _PART_BYTES]
        part = Part(**header, part=number, parts=len(starts), sha256=digest, data=data)
        yield msgspec.json.encode(part)


def part_in(envelope: Envelope) -> Part | None:
    """A checkpoint is no event, so its lines arrive as unreadable records."""
    if envelope.event is not None or envelope.wrapper is not None:
        return None
    if b"".join(envelope.raw[:40].split()).startswith(b'{"type":"checkpoint",'):
        try:
            return msgspec.convert(require_known_format(envelope.raw, "the export"), Part)
        except (msgspec.ValidationError, Damaged):
            raise Damaged("a line of a checkpoint is damaged or cut short; export again") from None
    return None


class Assembler:
    """Joins the parts of checkpoints."""

    def __init__(self) -> None:
        self._parts: list[Part] = []

    def add(self, part: Part) -> list[Row] | None:
        """The checkpoint's rows, if this was its last part."""
        self._parts.append(part)
        if part.part != len(self._parts):
            self.require_whole()
        if part.part < part.parts:
            return None
        body = b"".join(each.data for each in self._parts)
        self._parts.clear()
        if sha256(body).hexdigest() != part.sha256:
            raise Damaged(f"the checkpoint of {part.cluster!r} was altered; export again")
        return rows_in(part.cluster, part.position, body)

    def require_whole(self) -> None:
        if self._parts:
            raise Damaged(f"part of the checkpoint of {self._parts[0].cluster!r} is missing")
