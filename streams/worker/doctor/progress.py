"""Whether workers run, keep up, and decide for every cluster."""

import asyncio
import shlex
import time
from collections.abc import Iterable, Iterator, Mapping

from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition
from aiokafka.errors import (
    CoordinatorLoadInProgressError,
    CoordinatorNotAvailableError,
    NotCoordinatorError,
    for_code,
)

from streams.kafka import topics
from streams.kafka.connection import Connection, Unreachable
from streams.worker.doctor.findings import Finding, counted
from streams.worker.state import (
    POSITION_KEY,
    WORKER_TABLE,
    Position,
    Progress,
    decode_key,
    decode_worker_row,
)

_WORKER_ROW = f',"{WORKER_TABLE}","'.encode()
_STALL_S = 30
_NO_COORDINATOR = (
    CoordinatorNotAvailableError,
    CoordinatorLoadInProgressError,
    NotCoordinatorError,
)
_Rows = Mapping[tuple[int, bytes], bytes]  # By shard and key.


async def check_workers(connection: Connection) -> Finding:
    state, members = await _group(connection)
    if not members:
        message = f"none is running; start `sluice worker --prefix {connection.prefix}`"
        return Finding("workers", "problem", message)
    if state != "Stable":
        message = f"{len(members)} running, in a rebalance; if it lasts, look for one that restarts"
        return Finding("workers", "warning", message)
    return Finding("workers", "ok", f"{len(members)} running")


async def _group(connection: Connection) -> tuple[str, list[object]]:
    async with connection.admin() as admin:
        try:
            (response,) = await admin.describe_consumer_groups([connection.prefix])
            code, _, state, _, _, members, *_ = response.groups[0]
            if code:
                raise for_code(code)(connection.prefix)
        except _NO_COORDINATOR:  # As on brokers that have never had a group.
            return "Dead", []
    return state, members


async def check_progress(connection: Connection, shards: int, max_lag_s: float) -> list[Finding]:
    """From the workers' own rows: the group's offsets are only a late copy of them."""
    try:
        async with connection.consumer(fetch_max_wait_ms=50) as reader:
            rows = await _worker_rows(connection, reader, shards)
            positions = dict(_positions(connection, rows, shards))
            return [await _check_lag(reader, positions, max_lag_s), *_check_clusters(rows)]
    except TimeoutError as error:
        raise Unreachable(f"Kafka at {connection.brokers} was silent for {_STALL_S} s") from error


async def _worker_rows(connection: Connection, reader: AIOKafkaConsumer, shards: int) -> _Rows:
    places = [TopicPartition(connection.topic(topics.STATE), shard) for shard in range(shards)]
    reader.assign(places)
    rows: dict[tuple[int, bytes], bytes] = {}
    for place, end in (await reader.end_offsets(places)).items():
        while records := await _next_records(reader, place, end):
            rows |= {(r.partition, r.key): r.value for r in records if _WORKER_ROW in r.key}
    return rows


async def _next_records(
    reader: AIOKafkaConsumer, place: TopicPartition, end: int
) -> list[ConsumerRecord]:
    """None if only transaction markers and aborted records are left before `end`."""
    async with asyncio.timeout(_STALL_S):
        while await reader.position(place) < end:
            if records := (await reader.getmany(place, timeout_ms=50)).get(place):
                return list(records)
    return []


def _positions(
    connection: Connection, rows: _Rows, shards: int
) -> Iterator[tuple[TopicPartition, int]]:
    for shard in range(shards):
        row = rows.get((shard, POSITION_KEY))
        offsets = decode_worker_row(row, Position).offsets if row else {}
        for name in topics.INPUTS:
            yield TopicPartition(connection.topic(name), shard), offsets.get(name, 0)


async def _check_lag(
    reader: AIOKafkaConsumer, positions: Mapping[TopicPartition, int], max_lag_s: float
) -> Finding:
    starts = await reader.beginning_offsets(list(positions))
    if lost := [place for place, offset in positions.items() if offset < starts[place]]:
        return Finding(
            "lag",
            "problem",
            f"input on {lost[0].topic} partition {lost[0].partition} expired before it was read; "
            "start a worker with --skip-lost-input, and send the current state again",
        )
    waiting = await _first_waiting(reader, positions)
    age_s = max((time.time() - record.timestamp / 1000 for record in waiting), default=0)
    if age_s <= max_lag_s:
        return Finding("lag", "ok", f"no event has waited for more than {max_lag_s:g} s")
    oldest = min(waiting, key=lambda record: record.timestamp)
    return Finding(
        "lag",
        "problem",
        f"an event on {oldest.topic} partition {oldest.partition} has waited {age_s:.0f} s; "
        "read the workers' logs, and if they are merely busy, run one for each partition",
    )


async def _first_waiting(
    reader: AIOKafkaConsumer, positions: Mapping[TopicPartition, int]
) -> list[ConsumerRecord]:
    reader.assign(list(positions))
    for place, offset in positions.items():
        reader.seek(place, offset)
    waiting = []
    for place, end in (await reader.end_offsets(list(positions))).items():
        waiting += (await _next_records(reader, place, end))[:1]
    return waiting


def _check_clusters(rows: _Rows) -> Iterable[Finding]:
    clusters = {
        name: decode_worker_row(row, Progress)
        for (_, key), row in rows.items()
        for name, table, row_key in [decode_key(key)]
        if (table, row_key) == (WORKER_TABLE, "progress")
    }
    halted = [
        Finding(
            "clusters",
            "problem",
            f"{name!r} is halted, with {counted(halt.waiting, 'event')} set aside: {halt.reason}; "
            f"upgrade and run `sluice resume --cluster {shlex.quote(name)}`, "
            "or add --skip to reject the event",
        )
        for name, progress in sorted(clusters.items())
        if (halt := progress.halt) and not halt.resuming
    ]
    return halted or [Finding("clusters", "ok", f"{len(clusters)} known, and none is halted")]
