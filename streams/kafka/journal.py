"""The journal's format: every event of a cluster, in the order and at the time it was decided.

A record has the cluster as its key and holds a stretch of events. Its value is a line of JSON,
then each event's bytes, each followed by a newline. The header gives their sizes, so the bytes
may be anything.
"""

from collections.abc import Iterator
from hashlib import sha256
from typing import NamedTuple

import msgspec

from streams.events.decode import Envelope, decode
from streams.kafka.formats import FORMAT, Damaged, require_known_format

GENESIS = bytes(32)  # The hash before a cluster's first event.


class Entry(NamedTuple):
    cluster: str
    position: int
    time_ms: int | None  # The time that the engine was given, if any.
    raw: bytes
    rejection: str | None  # The message of its `event.rejected`.

    def envelope(self) -> Envelope:
        """Exactly what the engine was given."""
        envelope = decode(self.raw, self.cluster)
        envelope.time_ms = self.time_ms
        return envelope


def link(previous: bytes, time_ms: int | None, raw: bytes) -> bytes:
    """The chain's hash after one more event. It does not depend on how events share records."""
    if time_ms is None:
        return sha256(b"%b\n%b" % (previous, raw)).digest()
    return sha256(b"%b%d\n%b" % (previous, time_ms, raw)).digest()


class Stretch(msgspec.Struct, kw_only=True, rename="camel"):
    """Consecutive events of one cluster. The hashes are in hex."""

    v: int = FORMAT
    cluster: str
    engine: str  # The release that decided them.
    first_position: int
    previous_hash: str
    # The cluster's hash, `seq` and clock after the last of them.
    hash: str = ""
    seq: int = 0
    clock_ms: int = 0
    times_ms: list[int | None] = []
    rejections: dict[int, str] = {}  # By position.
    raws: list[bytes] = []

    @property
    def last_position(self) -> int:
        return self.first_position + len(self.raws) - 1

    def entries(self, after: int = 0) -> Iterator[Entry]:
        """Its events, leaving out those up to the position `after`."""
        events = zip(self.times_ms, self.raws, strict=True)
        for position, (time_ms, raw) in enumerate(events, self.first_position):
            if position > after:
                yield Entry(self.cluster, position, time_ms, raw, self.rejections.get(position))

    def computed_hash(self) -> str:
        """What `hash` must be, if these are the events that were decided."""
        digest = bytes.fromhex(self.previous_hash)
        for time_ms, raw in zip(self.times_ms, self.raws, strict=True):
            digest = link(digest, time_ms, raw)
        return digest.hex()


def encode_stretch(stretch: Stretch) -> bytes:
    header = msgspec.to_builtins(msgspec.structs.replace(stretch, raws=[]))
    del header["raws"]
    header["sizes"] = list(map(len, stretch.raws))
    return b"\n".join([msgspec.json.encode(header), *stretch.raws, b""])


def decode_stretch(value: bytes | None) -> Stretch:
    """Raise `NewerFormat` or `Damaged` if it cannot be read. The hashes are not checked here."""
    line, _, body = (value or b"").partition(b"\n")
    header = require_known_format(line, "the journal")
    try:
        stretch = msgspec.convert(header, Stretch, str_keys=True)
        sizes = msgspec.convert(header.get("sizes"), list[int])
    except msgspec.ValidationError as error:
        raise Damaged(f"a record of the journal has a damaged header: {error}") from error
    if sum(sizes) + len(sizes) != len(body) or len(sizes) != len(stretch.times_ms):
        raise Damaged(
            f"the journal's record for {stretch.cluster!r} at position {stretch.first_position} "
            "is not as long as its header says"
        )
    start = 0
    for size in sizes:
        stretch.raws.append(body[start : start + size])
        start += size + 1
    return stretch
