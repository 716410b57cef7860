"""Whether workers run, keep up, and decide for every cluster."""

import shlex
import time
from collections.abc import Iterable, Iterator, Mapping

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.errors import (
    CoordinatorLoadInProgressError,
    CoordinatorNotAvailableError,
    NotCoordinatorError,
    for_code,
)

from streams.kafka import topics
from streams.kafka.connection import Connection, Unreachable
from streams.kafka.reading import STALL_S, next_records, read_to_end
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
_NO_COORDINATOR = (
    CoordinatorNotAvailableError,
    CoordinatorLoadInProgressError,
    NotCoordinatorError,
)
_Offsets = Mapping[TopicPartition, int]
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
            stable_ends = await reader.end_offsets(list(positions))
            lag = (
                await _lost_input(reader, positions)
                or await _late_event(reader, positions, max_lag_s)
                or await _open_transaction(connection, stable_ends, max_lag_s)
                or Finding("lag", "ok", f"no event has waited for more than {max_lag_s:g} s")
            )
            return [lag, *_check_clusters(rows)]
    except TimeoutError as error:
        raise Unreachable(f"Kafka at {connection.brokers} was silent for {STALL_S} s") from error


async def _worker_rows(connection: Connection, reader: AIOKafkaConsumer, shards: int) -> _Rows:
    places = [TopicPartition(connection.topic(topics.STATE), shard) for shard in range(shards)]
    rows: dict[tuple[int, bytes], bytes] = {}
    async for records in read_to_end(reader, await reader.end_offsets(places)):
        rows |= {(r.partition, r.key): r.value for r in records if _WORKER_ROW in r.key}
    return rows


def _positions(
    connection: Connection, rows: _Rows, shards: int
) -> Iterator[tuple[TopicPartition, int]]:
    for shard in range(shards):
        row = rows.get((shard, POSITION_KEY))
        offsets = decode_worker_row(row, Position).offsets if row else {}
        for name in topics.INPUTS:
            yield TopicPartition(connection.topic(name), shard), offsets.get(name, 0)


async def _lost_input(reader: AIOKafkaConsumer, positions: _Offsets) -> Finding | None:
    starts = await reader.beginning_offsets(list(positions))
    for place, offset in positions.items():
        if offset < starts[place]:
            return Finding(
                "lag",
                "problem",
                f"input on {place.topic} partition {place.partition} expired before it was read; "
                "start a worker with --skip-lost-input, and send the current state again",
            )
    return None


async def _late_event(
    reader: AIOKafkaConsumer, positions: _Offsets, max_lag_s: float
) -> Finding | None:
    if not (late := await _oldest(reader, positions, max_lag_s)):
        return None
    remedy = "read the workers' logs, and if they are merely busy, run one for each partition"
    return Finding("lag", "problem", f"{late}; {remedy}")


async def _open_transaction(
    connection: Connection, stable_ends: _Offsets, max_lag_s: float
) -> Finding | None:
    """It hides all later records from the workers, which then see no lag."""
    async with connection.consumer(isolation_level="read_uncommitted") as reader:
        if not (late := await _oldest(reader, stable_ends, max_lag_s)):
            return None
    remedy = "stop its producer, which `kafka-transactions.sh describe-producers` names"
    return Finding("lag", "problem", f"{late}, in a transaction that is still open; {remedy}")


async def _oldest(reader: AIOKafkaConsumer, positions: _Offsets, max_age_s: float) -> str | None:
    """Describe the oldest of the records at these positions, if it is too old."""
    asked_s = time.time()
    reader.assign(list(positions))
    for place, offset in positions.items():
        reader.seek(place, offset)
    firsts = []
    for place, end in (await reader.end_offsets(list(positions))).items():
        firsts += (await next_records(reader, {place: end}))[:1]
    oldest = min(firsts, key=lambda record: record.timestamp, default=None)
    if oldest is None or (age_s := asked_s - oldest.timestamp / 1000) <= max_age_s:
        return None
    return f"an event on {oldest.topic} partition {oldest.partition} has waited {age_s:.0f} s"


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
