"""Why each workaround for Faust and aiokafka is there.

Where a test shows the library's own behaviour too, an upgrade that mends it fails that half, and
the workaround can go. Those that need a whole worker are tested with one:

| Workaround | Test |
|---|---|
| read committed input | test_input: only a producer's committed transactions count |
| header names | test_input: a header whose name is not UTF-8 |
| restore of our own | test_stored_state: a restore after compaction, with aborted transactions |
| seek at each poll | test_faults: workers come and go |
| dated end offsets | here, and test_time: a worker that was frozen |
"""

import asyncio
import socket
import struct
from contextlib import suppress
from types import SimpleNamespace

import aiokafka.producer.sender
import pytest
import uvloop
from aiokafka import AIOKafkaProducer
from aiokafka.client import AIOKafkaClient
from aiokafka.conn import AIOKafkaConnection, create_conn
from aiokafka.consumer.fetcher import READ_COMMITTED, PartitionRecords
from aiokafka.errors import (
    KafkaConnectionError,
    KafkaError,
    NotEnoughReplicasError,
    RequestTimedOutError,
)
from aiokafka.protocol.metadata import MetadataRequest
from aiokafka.protocol.produce import ProduceRequest
from aiokafka.protocol.transaction import EndTxnRequest
from aiokafka.record.memory_records import MemoryRecords
from aiokafka.structs import BrokerMetadata

from streams.kafka import patches
from streams.kafka.closing import close_producer
from streams.kafka.connection import Connection
from streams.worker import fetching
from streams.worker.tasks import run_together
from tests.support.broker import new_topics, wait_for
from tests.support.wire import Sender, admin_client
from tests.worker.faulty import FaultyWorker


@pytest.fixture
def patch_aiokafka(monkeypatch):
    for owner, name in [
        (PartitionRecords, "_contains_abort_marker"),
        (aiokafka.producer.sender, "BACKOFF_OVERRIDE"),
        (AIOKafkaConnection, "send"),
        (AIOKafkaClient, "_metadata_update"),
    ]:
        monkeypatch.setattr(owner, name, getattr(owner, name))  # Undone after the test.
    return patches.patch_aiokafka


def test_an_empty_control_batch_is_passed_over(patch_aiokafka):
    transactional_control = 0x30
    header = (7, 49, 0, 2, 0, transactional_control, 0, 0, 0, 1, 0, -1, 0)
    batch = struct.pack(">qiibIhiqqqhii", *header)

    def read():
        arguments = ([], 7, None, None, False, READ_COMMITTED)
        records = PartitionRecords(None, MemoryRecords(batch), *arguments)
        return list(records), records.next_fetch_offset

    with pytest.raises(KafkaError, match="did not contain any records"):
        read()
    patch_aiokafka()
    assert read() == ([], 8)


def test_back_to_back_transactions_hardly_wait(patch_aiokafka):
    def backoff_s():
        manager = SimpleNamespace(txn_partitions=set())
        sender = SimpleNamespace(_txn_manager=manager, _retry_backoff=0.1)
        concurrent_transactions = SimpleNamespace(errors=[("topic", [(0, 51)])])
        handler = aiokafka.producer.sender.AddPartitionsToTxnHandler(sender, [])
        return handler.handle_response(concurrent_transactions)

    assert backoff_s() == 0.02
    patch_aiokafka()
    assert backoff_s() <= 0.002


def test_a_write_to_a_broken_socket_is_a_kafka_error(broker, patch_aiokafka):
    async def write():
        link = await create_conn(*Connection(broker.address).addresses()[0])
        link._writer.transport.abort()
        await asyncio.sleep(0)  # uvloop has closed it, and aiokafka's reader has yet to notice.
        try:
            await link.send(MetadataRequest([]))
        finally:
            link.close()

    with pytest.raises(RuntimeError, match="the handler is closed"):
        uvloop.run(write())
    patch_aiokafka()
    with pytest.raises(KafkaConnectionError):
        uvloop.run(write())


def test_a_client_whose_known_brokers_are_gone_bootstraps_again(broker, patch_aiokafka):
    async def recovers(gone_port):
        client = AIOKafkaClient(bootstrap_servers=broker.address)
        await client.bootstrap()
        client.cluster._brokers = {9: BrokerMetadata(9, "127.0.0.1", gone_port, None)}
        updated = await client.force_metadata_update()
        await client.close()
        return updated

    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        assert not asyncio.run(recovers(unused.getsockname()[1]))
        patch_aiokafka()
        assert asyncio.run(recovers(unused.getsockname()[1]))


async def failing_producer(connection, kind, error, times):
    """In a transaction. Its first `times` requests of this kind raise `error`."""
    producer = AIOKafkaProducer(**connection.client_options(), transactional_id=connection.prefix)
    send, attempts = producer.client.send, []

    async def failing_send(node_id, request, **options):
        if isinstance(request, kind):
            attempts.append(request)
            if len(attempts) <= times:
                raise error
        return await send(node_id, request, **options)

    producer.client.send = failing_send
    await producer.start()
    await producer.begin_transaction()
    return producer, attempts


@pytest.mark.parametrize(("guarded", "requests"), [(False, 2), (True, 1)])
def test_a_commit_without_an_answer_is_not_asked_for_again(connection, guarded, requests):
    async def commit():
        producer, attempts = await failing_producer(
            connection, EndTxnRequest, RequestTimedOutError, times=1
        )
        if guarded:
            patches.never_repeat_end_of_transaction(producer)
        await producer.send_and_wait(connection.topic("decisions"), b"x")
        [outcome] = await asyncio.gather(producer.commit_transaction(), return_exceptions=True)
        await close_producer(producer)
        return len(attempts), isinstance(outcome, KafkaError)

    assert asyncio.run(commit()) == (requests, guarded)


def test_a_producer_that_cannot_send_can_still_be_closed(connection):
    async def close():
        producer, attempts = await failing_producer(
            connection, ProduceRequest, NotEnoughReplicasError, times=10**9
        )
        await producer.send(connection.topic("decisions"), b"x")
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(producer.stop(), 1)
        await asyncio.wait_for(close_producer(producer), 60)
        before = len(attempts)
        await asyncio.sleep(0.5)
        return len(attempts) - before

    assert asyncio.run(close()) == 0


def test_an_answer_is_as_old_as_its_request(monkeypatch):
    state = SimpleNamespace(position=5, lso=5, timestamp=None)
    cursor = fetching._Cursor(state, answered_ms=1_000)

    def complete_when_answered_at(now_ms):
        state.timestamp = now_ms
        monkeypatch.setattr(fetching, "_now_ms", lambda: now_ms)
        return cursor.fetched(5, []).complete

    # The process is frozen between the first two answers.
    assert [complete_when_answered_at(ms) for ms in (1_050, 60_000, 60_050)] == [True, False, True]


def test_an_exception_in_the_agent_ends_the_worker(connection, start_worker):
    """Faust's default is to restart the agent and go on with the next message."""
    worker = start_worker(connection, kind=FaultyWorker).wait_until_ready()
    worker.suffer("fail", "agent")
    assert worker.wait_for_exit()[0] == 1
    assert "a planted bug" in worker.log.read_text()


def test_a_shard_is_given_up_even_if_its_cancellation_is_swallowed(broker, start_worker):
    connection = new_topics(broker.address, partitions=1)
    worker = start_worker(connection, kind=FaultyWorker, fault=("fail", "cancellation"))
    wait_for(lambda: worker.struck, "the restore")
    assert worker.stop() == 0
    assert not worker.logged("shard restored")


def test_a_task_that_swallows_a_cancellation_is_cancelled_again():
    async def stubborn():
        with suppress(asyncio.CancelledError):
            await asyncio.Event().wait()
        await asyncio.Event().wait()

    together = run_together(stubborn(), asyncio.sleep(0), patience_s=0.01)
    asyncio.run(asyncio.wait_for(together, 60))


def test_faust_declares_no_topic_of_its_own(connection, start_worker):
    def our_topics():
        names = admin_client(connection).list_topics(timeout=60).topics
        return {name for name in names if name.startswith(connection.prefix)}

    before = our_topics()
    worker = start_worker(connection).wait_until_ready()
    Sender(connection).send([{"type": "tick"}])
    wait_for(lambda: worker.metric("sluice_events_total") == 1)
    assert our_topics() == before
