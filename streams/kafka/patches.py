"""Mending faults of aiokafka, by its private names.

tests/worker/test_libraries.py shows the need for each workaround.
"""

from contextlib import suppress
from typing import Any

import aiokafka.producer.sender
from aiokafka import AIOKafkaProducer
from aiokafka.client import AIOKafkaClient
from aiokafka.conn import AIOKafkaConnection, CloseReason
from aiokafka.consumer.fetcher import PartitionRecords
from aiokafka.errors import (
    KafkaConnectionError,
    KafkaError,
)
from aiokafka.protocol.transaction import EndTxnRequest
from aiokafka.record.control_record import ABORT_MARKER, ControlRecord

_send = AIOKafkaConnection.send
_update_metadata = AIOKafkaClient._metadata_update


def patch_aiokafka() -> None:
    # It sleeps for 20 ms if a transaction begins while the last one's markers are being written.
    aiokafka.producer.sender.BACKOFF_OVERRIDE = 0.002
    PartitionRecords._contains_abort_marker = _contains_abort_marker
    AIOKafkaConnection.send = _send_or_disconnect
    AIOKafkaClient._metadata_update = _update_metadata_or_bootstrap


def _send_or_disconnect(link: AIOKafkaConnection, *arguments: Any, **options: Any) -> Any:
    """uvloop raises RuntimeError on a socket that was just reset, which ends aiokafka's tasks."""
    try:
        return _send(link, *arguments, **options)
    except RuntimeError as error:
        link.close(reason=CloseReason.CONNECTION_BROKEN)
        raise KafkaConnectionError(f"{link} is closed") from error


async def _update_metadata_or_bootstrap(client: AIOKafkaClient, *arguments: Any) -> bool:
    """aiokafka asks only the brokers that were up when it last heard, which may never return."""
    if await _update_metadata(client, *arguments):
        return True
    with suppress(KafkaError):
        await client.bootstrap()
        return bool(await _update_metadata(client, *arguments))
    return False


def _contains_abort_marker(_: PartitionRecords, batch: Any) -> bool:
    """Compaction can leave a control batch with no record, on which aiokafka raises."""
    record = next(batch, None)
    return record is not None and ControlRecord.parse(record.key) == ABORT_MARKER


def never_repeat_end_of_transaction(producer: AIOKafkaProducer) -> None:
    """Fail the producer if a commit gets no answer.

    aiokafka would ask again and go on. The first request, delayed in the network, could then
    commit half of the next transaction. A takeover raises the epoch, which makes it harmless.
    """
    send = producer.client.send

    async def send_once(node_id: int, request: Any, **options: Any) -> Any:
        try:
            return await send(node_id, request, **options)
        except KafkaError as error:
            if isinstance(request, EndTxnRequest):
                # Any exception that is not aiokafka's own ends its sender.
                raise ConnectionAbortedError(f"the commit got no answer: {error!r}") from error
            raise

    producer.client.send = send_once
