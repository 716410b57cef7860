"""The operator's way out of a halt."""

import asyncio
import uuid

import orjson
from aiokafka import AIOKafkaConsumer, TopicPartition

from streams.errors import SluiceError
from streams.events.base import did_you_mean
from streams.kafka import topics
from streams.kafka.admin import check_topics
from streams.kafka.checkpoints import decode_checkpoint
from streams.kafka.connection import Connection, Unreachable
from streams.kafka.reading import read_to_end
from streams.worker.arrival import RESUME_HEADER
from streams.worker.state import Progress, decode_worker_row, progress_key


async def resume(connection: Connection, cluster: str, skip: bool, timeout_s: float) -> None:
    """Return once the cluster has decided all its held events; raise if it stays halted.

    The request is a tick with a header, so a cluster that is not halted comes to no harm.
    """
    partitions = await check_topics(connection)
    await _require_cluster(connection, cluster, partitions)
    partition = topics.partition_of(cluster, partitions)
    state = TopicPartition(connection.topic(topics.STATE), partition)
    request_id = f"resume-{uuid.uuid4()}"
    request = orjson.dumps({"type": "tick", "cluster": cluster, "id": request_id})
    headers = [(RESUME_HEADER, b"skip" if skip else b"retry")]
    try:
        async with (
            asyncio.timeout(timeout_s),
            connection.consumer() as reader,
            connection.producer() as producer,
        ):
            reader.assign([state])
            await reader.seek_to_end(state)
            await producer.send_and_wait(
                connection.topic("config"), request, cluster.encode(), partition, headers=headers
            )
            progress = await _outcome(reader, cluster, request_id)
    except TimeoutError:
        raise SluiceError(
            f"{cluster!r} has not caught up after {timeout_s:g} s; the request stands, "
            "so check that a worker runs, and watch sluice_held_events"
        ) from None
    if halt := progress.halt:
        note = "; no event is to blame, so none was skipped" if skip and not halt.skippable else ""
        raise SluiceError(
            f"{cluster!r} is still halted, with {halt.waiting} events waiting: {halt.reason}{note}"
        )


async def _require_cluster(connection: Connection, cluster: str, partitions: int) -> None:
    """The request would bring a misspelt cluster into being."""
    index = [
        TopicPartition(connection.topic(topics.CHECKPOINT_INDEX), n) for n in range(partitions)
    ]
    known: set[str] = set()
    async with connection.consumer(fetch_max_wait_ms=20) as reader:
        try:
            async for records in read_to_end(reader, await reader.end_offsets(index)):
                known |= {decode_checkpoint(record.value).cluster for record in records}
        except TimeoutError as error:
            raise Unreachable(f"Kafka at {connection.brokers} has stopped answering") from error
    if cluster not in known:
        hint = did_you_mean(cluster, known) or "; `sluice doctor` names those that are halted"
        raise SluiceError(f"there is no cluster {cluster!r}{hint}")


async def _outcome(reader: AIOKafkaConsumer, cluster: str, request_id: str) -> Progress:
    key = progress_key(cluster)
    while True:
        if (record := await reader.getone()).key == key:
            progress = decode_worker_row(record.value, Progress)
            resuming = progress.halt and progress.halt.resuming
            if progress.last_resume == request_id and not resuming:
                return progress
