"""The programs that the worker is measured against. Each runs as a process of its own.

python baselines.py NAME BROKERS PREFIX
"""

import asyncio
import sys
import tempfile
import time

import aiokafka.producer.sender
import orjson
import uvloop
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition

from streams.kafka.topics import CHANGELOGS

REPORT_EVERY = 250


def report(**figures):
    print(orjson.dumps(figures).decode(), flush=True)


def count_with_faust(brokers, prefix):
    """An agent and a table with Faust's defaults, so at least once. It publishes no output."""
    import faust

    asyncio.set_event_loop_policy(uvloop.EventLoopPolicy())
    asyncio.set_event_loop(asyncio.new_event_loop())
    app = faust.App(
        f"{prefix}-stock",
        broker=f"kafka://{brokers}",
        store="memory://",
        datadir=tempfile.mkdtemp(),
        key_serializer="raw",
        topic_partitions=1,
        topic_disable_leader=True,
        web_enabled=False,
    )
    per_node = app.Table("per-node", default=int, key_type=str)

    @app.agent(app.topic(f"{prefix}.pods"))
    async def count(events):
        async for number, event in events.enumerate(start=1):
            per_node[event.get("node", "none")] += 1
            if number % REPORT_EVERY == 0:
                counted = sum(per_node.data.data.values())
                report(seen=number, counted=counted, at=time.time(), cpu_s=time.process_time())

    faust.Worker(
        app, loglevel="error", quiet=True, redirect_stdouts=False
    ).execute_from_commandline()


async def echo(brokers, prefix):
    """Each fetch from the tasks goes to the decisions, in one transaction."""
    consumer = AIOKafkaConsumer(
        f"{prefix}.tasks",
        bootstrap_servers=brokers,
        auto_offset_reset="earliest",
        isolation_level="read_committed",
    )
    producer = AIOKafkaProducer(bootstrap_servers=brokers, transactional_id=f"{prefix}-echo")
    async with consumer, producer:
        while True:
            for records in (await consumer.getmany(timeout_ms=1000)).values():
                async with producer.transaction():
                    for record in records:
                        await producer.send(f"{prefix}.decisions", record.value, record.key)


async def tuned_echo(brokers, prefix):
    """Without aiokafka's 20 ms sleep between transactions, which the worker also shortens."""
    aiokafka.producer.sender.BACKOFF_OVERRIDE = 0.002
    await echo(brokers, prefix)


async def read_changelogs(brokers, prefix):
    """Every key and value is parsed, and nothing is kept."""
    logs = [TopicPartition(f"{prefix}.{name}", 0) for name in CHANGELOGS]
    options = {"auto_offset_reset": "earliest", "isolation_level": "read_committed"}
    async with AIOKafkaConsumer(
        bootstrap_servers=brokers, fetch_max_wait_ms=20, **options
    ) as reader:
        began, rows = time.perf_counter(), 0
        reader.assign(logs)
        ends = await reader.end_offsets(logs)
        while any([await reader.position(log) < end for log, end in ends.items()]):
            for records in (await reader.getmany(timeout_ms=10, max_records=10_000)).values():
                rows += len(records)
                for record in records:
                    orjson.loads(record.key)
                    orjson.loads(record.value or b"null")
        report(rows=rows, wall_s=time.perf_counter() - began)


if __name__ == "__main__":
    if coroutine := globals()[sys.argv[1]](*sys.argv[2:]):
        uvloop.run(coroutine)
