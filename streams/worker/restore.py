"""Reads a shard's committed state back from its changelogs."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import msgspec
from aiokafka import AIOKafkaConsumer, TopicPartition

from streams.engine.tables import decode_row
from streams.errors import NewerFormat, SluiceError
from streams.kafka import topics
from streams.kafka.connection import Connection
from streams.kafka.formats import Damaged
from streams.kafka.reading import read_to_end
from streams.worker import logs
from streams.worker.cluster import Cluster, new_rows
from streams.worker.decider import describe
from streams.worker.state import (
    POSITION_KEY,
    WORKER_TABLE,
    Position,
    Progress,
    Rows,
    decode_key,
    decode_worker_row,
)

READER_OPTIONS = {
    "fetch_max_wait_ms": 20,
    "max_partition_fetch_bytes": 2 << 20,
    "retry_backoff_ms": 20,
    "request_timeout_ms": 10_000,
}
_APPENDED = (topics.JOURNAL, topics.CHECKPOINTS, topics.HELD, *topics.OUTPUTS)


@dataclass
class Restored:
    offsets: dict[str, int]  # Of the inputs.
    log_ends: dict[str, int]
    clusters: list[Cluster]
    damage: dict[str, str]  # Why a cluster's rows could not be loaded.


async def restore(connection: Connection, partition: int, skip_expired: bool) -> Restored:
    """Call this only after fencing the last owner, or it may go on writing behind the read."""

    def located(names: Iterable[str]) -> list[TopicPartition]:
        return [TopicPartition(connection.topic(name), partition) for name in names]

    def by_name(offsets: Mapping[TopicPartition, int]) -> dict[str, int]:
        return {tp.topic.removeprefix(connection.topic("")): n for tp, n in offsets.items()}

    # High watermarks, not last stable offsets: the last owner's markers may still be on their way.
    async with connection.consumer(isolation_level="read_uncommitted", **READER_OPTIONS) as plain:
        # Assigned, the topics are looked up together. Otherwise each one costs a retry.
        plain.assign(located([*topics.CHANGELOGS, *_APPENDED, *topics.INPUTS]))
        plain.pause(*plain.assignment())
        ends = await plain.end_offsets(located([*topics.CHANGELOGS, *_APPENDED]))
        starts = by_name(await plain.beginning_offsets(located(topics.INPUTS)))
        async with connection.consumer(**READER_OPTIONS) as reader:
            stored = await _read_latest(reader, {tp: ends[tp] for tp in located(topics.CHANGELOGS)})
        # Only now: if another owner came meanwhile, its position would seem to be past the end.
        ends |= await plain.end_offsets(located(topics.INPUTS))
    named_ends = by_name(ends)
    row = stored.pop(POSITION_KEY, None)
    position = decode_worker_row(row, Position) if row else Position()
    offsets = {
        name: _checked_offset(
            f"{connection.topic(name)} partition {partition}",
            position.offsets.get(name, 0),
            range(starts[name], named_ends[name] + 1),
            skip_expired,
        )
        for name in topics.INPUTS
    }
    # In a thread, so that the worker's other shards go on deciding.
    clusters, damage = await asyncio.to_thread(load_clusters, stored)
    return Restored(offsets, {name: named_ends[name] for name in _APPENDED}, clusters, damage)


async def _read_latest(
    reader: AIOKafkaConsumer, ends: dict[TopicPartition, int]
) -> dict[bytes, bytes | None]:
    """The last value of each key. Rows that were overwritten are never parsed."""
    latest: dict[bytes, bytes | None] = {}
    async for records in read_to_end(reader, ends):
        latest.update({record.key: record.value for record in records})
    return latest


def _checked_offset(where: str, offset: int, retained: range, skip_expired: bool) -> int:
    if offset in retained:
        return offset
    if offset < retained.start:
        loss = f"offsets {offset} to {retained.start - 1} of {where} expired before they were read"
    else:
        loss = f"{where} ends before offset {offset}, so it was truncated or created anew"
    if not skip_expired:
        raise SluiceError(
            f"{loss}; to go on without them, start a worker with --skip-lost-input, "
            "and send the current state again"
        )
    logs.warning("input lost", detail=loss)
    return retained.start


def load_clusters(stored: dict[bytes, bytes | None]) -> tuple[list[Cluster], dict[str, str]]:
    """This empties `stored`, so that rows take the memory that their bytes leave."""
    rows: dict[str, dict[str, Rows]] = defaultdict(new_rows)
    progress: dict[str, bytes] = {}
    damage: dict[str, str] = {}
    while stored:
        stored_key, data = stored.popitem()
        if data is None:
            continue
        try:
            name, table, key = decode_key(stored_key)
        except (msgspec.DecodeError, TypeError) as error:
            problem = f"a changelog has a key that no worker wrote: {stored_key!r:.200}"
            raise Damaged(problem) from error
        tables = rows[name]
        if table == WORKER_TABLE:
            progress[name] = data
            continue
        try:
            row = decode_row(table, data)
        except NewerFormat:
            raise
        except Exception as error:
            damage[name] = _cannot_load(error)
        else:
            dict.__setitem__(tables[table], key, row)  # It is not a change to be written back.
    clusters = [_cluster(name, rows[name], progress.get(name, b""), damage) for name in rows]
    return clusters, damage


def _cluster(name: str, rows: dict[str, Rows], stored: bytes, damage: dict[str, str]) -> Cluster:
    """One that cannot be loaded is a blank, and has its reason in `damage`."""
    progress = decode_worker_row(stored, Progress)
    if name not in damage:
        try:
            return Cluster(name, rows, progress)
        except Exception as error:
            damage[name] = _cannot_load(error)
    blank = Cluster(name, new_rows(), progress)
    blank.damaged = True
    return blank


def _cannot_load(error: Exception) -> str:
    return f"its stored state cannot be loaded: {describe(error)}"
