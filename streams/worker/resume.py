"""The operator's way out of a halt."""

import asyncio
import uuid

import orjson
from aiokafka import AIOKafkaConsumer, TopicPartition

from streams.errors import SluiceError
from streams.kafka import topics
from streams.kafka.admin import check_topics
from streams.kafka.connection import Connection
from streams.worker.arrival import RESUME_HEADER
from streams.worker.state import Progress, decode_worker_row, progress_key


async def resume(connection: Connection, cluster: str, skip: bool, timeout_s: float) -> None:
    """Return once the cluster has decided all its held events; raise if it stays halted.

    The request is a tick with a header, so a cluster that is not halted comes to no harm.
    """
    partition = topics.partition_of(cluster, await check_topics(connection))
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
        raise SluiceError(
            f"{cluster!r} is still halted, with {halt.waiting} events waiting: {halt.reason}"
        )


async def _outcome(reader: AIOKafkaConsumer, cluster: str, request_id: str) -> Progress:
    key = progress_key(cluster)
    while True:
        if (record := await reader.getone()).key == key:
            progress = decode_worker_row(record.value, Progress)
            resuming = progress.halt and progress.halt.resuming
            if progress.last_resume == request_id and not resuming:
                return progress
