"""The format of checkpoints: all of a cluster's rows, as they stood after one position.

The rows go to one topic, in chunks. A small record on another, the index, describes them, so
that a reader can choose a checkpoint without fetching any. Both commit together, and have the
cluster as their key. A chunk is a line of JSON, then one line `[table, key, row]` for each row.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import msgspec

from streams.kafka.formats import FORMAT, Damaged, require_known_format

_CHUNK_BYTES = 800_000


class Checkpoint(msgspec.Struct, kw_only=True, frozen=True, rename="camel"):
    """A record of the index.

    Its offsets are where to start reading in the cluster's partition. Other clusters' records,
    and earlier ones of this cluster, may come first. Each cluster's first record is for position
    0 and has no chunks, so the index lists every cluster.
    """

    v: int = FORMAT
    cluster: str
    engine: str
    position: int
    seq: int
    clock_ms: int
    hash: str  # The journal's chain after `position`.
    journal_offset: int  # For the events after `position`.
    output_offsets: dict[str, int] = {}  # For the outputs after `seq`, by topic.
    chunks_offset: int
    chunks: int


class Row(NamedTuple):
    table: str
    key: str
    data: bytes  # JSON, as the engine's `encode_row` writes it.


class Chunk(msgspec.Struct, kw_only=True, rename="camel"):
    v: int = FORMAT
    cluster: str
    position: int
    index: int  # From 0.
    body: bytes = b""

    def rows(self) -> list[Row]:
        try:
            return [Row(table, key, bytes(data)) for table, key, data in _read_lines(self.body)]
        except msgspec.DecodeError as error:
            raise Damaged(
                f"the checkpoint of {self.cluster!r} at {self.position} is damaged: {error}"
            ) from error


_read_lines = msgspec.json.Decoder(tuple[str, str, msgspec.Raw]).decode_lines
_encode = msgspec.json.Encoder().encode


def encode_checkpoint(checkpoint: Checkpoint) -> bytes:
    return _encode(checkpoint)


def decode_checkpoint(value: bytes | None) -> Checkpoint:
    try:
        return msgspec.convert(require_known_format(value, "the checkpoint index"), Checkpoint)
    except msgspec.ValidationError as error:
        raise Damaged(f"a record of the checkpoint index is damaged: {error}") from error


def encode_chunks(
    cluster: str, position: int, rows: Iterable[tuple[str, str, bytes]]
) -> Iterator[bytes]:
    for index, lines in enumerate(_group_lines(rows)):
        header = {"v": FORMAT, "cluster": cluster, "position": position, "index": index}
        yield b"\n".join([_encode(header), *lines, b""])


def decode_chunk(value: bytes | None) -> Chunk:
    """Read the header only. The rows are parsed when asked for."""
    line, _, body = (value or b"").partition(b"\n")
    try:
        chunk = msgspec.convert(require_known_format(line, "the checkpoints"), Chunk)
    except msgspec.ValidationError as error:
        raise Damaged(f"a chunk of a checkpoint has a damaged header: {error}") from error
    chunk.body = body
    return chunk


def _group_lines(rows: Iterable[tuple[str, str, bytes]]) -> Iterator[list[bytes]]:
    lines: list[bytes] = []
    size = 0
    for table, key, data in rows:
        line = _encode((table, key, msgspec.Raw(data)))
        if lines and size + len(line) > _CHUNK_BYTES:
            yield lines
            lines, size = [], 0
        lines.append(line)
        size += len(line)
    yield lines
