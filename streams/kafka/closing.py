"""Closes aiokafka's clients, whose own `stop` hangs or fails while the brokers are away.

This takes private names. tests/client/test_outages.py shows the need for them.
"""

import asyncio

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer

_PATIENCE_S = 5


async def close_producer(producer: AIOKafkaProducer) -> None:
    """Drop what is still queued: sent later, it could overtake a new producer's records."""
    producer._closed = True
    await _end(producer._sender.sender_task)
    await producer.client.close()


async def close_consumer(consumer: AIOKafkaConsumer) -> None:
    """If a fetch is waiting to retry, `stop` ends half way with a CancelledError of its own."""
    stopping = asyncio.create_task(consumer.stop())
    try:
        await asyncio.wait([stopping], timeout=_PATIENCE_S)
    finally:
        await _end(stopping)
        await _end(consumer._fetcher and consumer._fetcher._fetch_task)
        await consumer._client.close()


async def _end(task: asyncio.Task[None] | None) -> None:
    while task and not task.done():
        task.cancel()  # Once cancelled, it waits for its requests, until it is cancelled again.
        await asyncio.wait([task], timeout=0.01)
