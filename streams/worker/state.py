"""What a shard keeps in its tables, and how that lies in the changelogs.

A changelog's key is the JSON array `[cluster, table, key]`, and its value is the row as JSON.
"""

from collections.abc import Mapping, MutableMapping
from typing import Any, TypeVar

import msgspec

from streams.kafka.formats import FORMAT, Damaged, require_known_format
from streams.kafka.journal import GENESIS

# The worker's own rows share a changelog with the engine's, under a table name of their own.
WORKER_TABLE = "worker"
POSITION_KEY = b'["","worker","position"]'

encode = msgspec.json.Encoder().encode
decode_key = msgspec.json.Decoder(tuple[str, str, str]).decode


class Rows(dict[str, Any]):
    """One cluster's rows in one table. It notes the keys that the next commit must write."""

    __slots__ = ("changed",)

    def __init__(self, rows: Mapping[str, Any]) -> None:
        super().__init__(rows)
        self.changed: set[str] = set()

    def __setitem__(self, key: str, row: Any) -> None:
        dict.__setitem__(self, key, row)
        self.changed.add(key)

    def __delitem__(self, key: str) -> None:
        dict.__delitem__(self, key)
        self.changed.add(key)


# The Faust tables by name. Each maps a cluster to its rows.
WorkerTables = Mapping[str, MutableMapping[str, Rows]]


class Position(msgspec.Struct, kw_only=True):
    """A shard's row: the next offset of each input topic."""

    v: int = FORMAT
    offsets: dict[str, int] = {}


class Halt(msgspec.Struct, kw_only=True, rename="camel"):
    """Why a cluster decides nothing, and where its events wait."""

    reason: str
    offset: int  # In the topic of held events; the cluster's records from here on are waiting.
    waiting: int = 0
    skippable: bool = False  # The first waiting event is the one that the engine failed on.
    resuming: bool = False
    skip_first: bool = False


class Progress(msgspec.Struct, kw_only=True, rename="camel"):
    """The worker's row for a cluster."""

    v: int = FORMAT
    hash: str = GENESIS.hex()
    replay_s: float = 0.0  # What the events since the last checkpoint took to decide.
    checkpointed_at_s: int = 0  # By the worker's clock.
    forwarded_from: set[int] = set()  # The other partitions that its events have come by.
    halt: Halt | None = None
    last_resume: str | None = None  # The id of the last `sluice resume`, which waits to see it.


def progress_key(cluster: str) -> bytes:
    return encode((cluster, WORKER_TABLE, "progress"))


_Row = TypeVar("_Row", Position, Progress)


def decode_worker_row(data: bytes, kind: type[_Row]) -> _Row:
    try:
        return msgspec.convert(require_known_format(data, "the worker's table"), kind)
    except msgspec.ValidationError as error:
        raise Damaged(f"a row of the worker's table is damaged: {error}") from error
