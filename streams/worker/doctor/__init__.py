"""Examines a deployment from outside, and changes nothing."""

from collections.abc import AsyncIterator

from streams.kafka.admin import describe_topics
from streams.kafka.connection import Connection
from streams.worker.doctor.findings import Finding
from streams.worker.doctor.progress import check_progress, check_workers
from streams.worker.doctor.setup import (
    check_brokers,
    check_presence,
    check_replicas,
    check_settings,
)


async def examine(connection: Connection, max_lag_s: float) -> AsyncIterator[Finding]:
    """Stop at a problem that the later checks could only hang on."""
    yield (brokers := await check_brokers(connection))
    if brokers.level != "ok":
        return
    found = await describe_topics(connection)
    async with connection.admin() as admin:
        layouts = await admin.describe_topics([connection.topic(name) for name in found])
    yield (presence := check_presence(connection, found, layouts))
    if presence.level != "ok":
        return
    for finding in check_settings(connection, found):
        yield finding
    yield check_replicas(connection, found, layouts)
    yield await check_workers(connection)
    shards = min(topic.partitions for topic in found.values())
    for finding in await check_progress(connection, shards, max_lag_s):
        yield finding
