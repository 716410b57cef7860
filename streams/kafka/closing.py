"""Closes aiokafka's clients. Their own `stop` can hang, or raise a stray CancelledError.

This takes private names. The tests of outages and of TLS show the need for them.
"""

import asyncio

from aiokafka import AIOKafkaClient, AIOKafkaConsumer, AIOKafkaProducer
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.conn import CloseReason

_PATIENCE_S = 2


async def close_producer(producer: AIOKafkaProducer) -> None:
    """Drop what is still queued: sent later, it could overtake a new producer's records."""
    producer._closed = True
    try:
        await _end(producer._sender.sender_task)
    finally:
        await _hang_up(producer.client)


async def close_consumer(consumer: AIOKafkaConsumer) -> None:
    """Each part closes in a task, since one that is waiting to retry ends as if cancelled."""
    consumer._closed = True
    parts = [part for part in (consumer._coordinator, consumer._fetcher) if part]
    closing = [asyncio.create_task(part.close()) for part in parts]
    try:
        if closing:
            await asyncio.wait(closing, timeout=_PATIENCE_S)
    finally:
        fetches = consumer._fetcher._pending_tasks if consumer._fetcher else ()
        await _end(*closing, *fetches)
        await _hang_up(consumer._client)


async def close_admin(admin: AIOKafkaAdminClient) -> None:
    await _hang_up(admin._client)


async def _hang_up(client: AIOKafkaClient) -> None:
    """A polite end to TLS would wait 30 s whenever a fetch is still under way."""
    await _end(client._sync_task)
    for link in list(client._conns.values()):
        writer = link._writer
        link.close(reason=CloseReason.SHUTDOWN)
        if writer:
            writer.transport.abort()
    await asyncio.sleep(0)  # The sockets close in the loop's next turn.


async def _end(*tasks: asyncio.Task[object] | None) -> None:
    while running := [task for task in tasks if task and not task.done()]:
        for task in running:
            task.cancel()  # Once cancelled, it waits for its requests, until it is cancelled again.
        await asyncio.wait(running, timeout=0.01)
