"""The follower, against outputs that an independent producer writes in transactions."""

import asyncio
import json

import pytest
from confluent_kafka import Producer

from streams.errors import SluiceError
from streams.kafka.client import Connection, Opaque, follow
from streams.kafka.topics import partition_of

BODIES = {
    "decisions": {"type": "gang.rejected", "gang": "g", "reason": "r", "message": "m"},
    "rejects": {"type": "event.rejected", "message": "m", "position": 1, "original": ""},
    "evictions": {
        "type": "evict.gang",
        "gang": "g",
        "attempt": 1,
        "reason": "Deactivated",
        "message": "m",
        "preemptor": None,
        "pods": [],
        "retry": 0,
        "dryRun": False,
    },
}


class Outputs:
    def __init__(self, connection, name="a"):
        self.connection = connection
        self.producer = Producer(
            {"bootstrap.servers": connection.brokers, "transactional.id": connection.topic(name)}
        )
        self.producer.init_transactions()

    def stage(self, cluster="default", body=None, **seqs_by_topic):
        self.producer.begin_transaction()
        for topic, seqs in seqs_by_topic.items():
            for seq in seqs:
                value = json.dumps((body or BODIES[topic]) | {"cluster": cluster, "seq": seq})
                partition = partition_of(cluster, 2)
                self.producer.produce(self.connection.topic(topic), value, cluster, partition)
        self.producer.flush()

    def commit(self, *args, **kwargs):
        self.stage(*args, **kwargs)
        self.producer.commit_transaction()


@pytest.fixture
def outputs(connection):
    return Outputs(connection)


async def take(follower, count):
    async with asyncio.timeout(60):
        return [(await anext(follower)).seq for _ in range(count)]


def read(connection, count, **options):
    async def run():
        async with follow(connection, **options) as follower:
            return await take(follower, count)

    return asyncio.run(run())


def test_outputs_come_committed_in_order_once_and_of_one_cluster(connection, outputs):
    neighbour = next(c for c in "abcdef" if partition_of(c, 2) == partition_of("default", 2))
    outputs.commit(decisions=[1, 4], evictions=[2, 5], rejects=[3])
    outputs.commit(neighbour, decisions=[6, 7, 8])
    outputs.stage(decisions=[6, 7])
    outputs.producer.abort_transaction()
    outputs.commit(decisions=[4, 9])
    assert read(connection, 6) == [1, 2, 3, 4, 5, 9]
    assert read(connection, 2, after_seq=4) == [5, 9]


def test_an_output_waits_for_an_earlier_one_whose_commit_marker_is_late(connection, outputs):
    late = Outputs(connection, "late")
    late.stage(evictions=[2])
    outputs.commit(decisions=[1, 3])

    async def run():
        async with follow(connection) as follower:
            assert await take(follower, 1) == [1]
            assert [await follower.poll() for _ in range(3)] == [[], [], []]
            late.producer.commit_transaction()
            assert await take(follower, 2) == [2, 3]

    asyncio.run(run())


def test_a_named_follower_resumes_at_the_output_that_it_failed_on(connection, outputs):
    outputs.commit(decisions=[1, 3, 5], evictions=[2, 4, 6])

    async def fail_on_the_fourth():
        async with follow(connection, name="executor") as follower:
            async for output in follower:
                if output.seq == 4:
                    raise RuntimeError

    with pytest.raises(RuntimeError):
        asyncio.run(fail_on_the_fourth())
    assert read(connection, 2, name="executor") == [4, 5]
    assert read(connection, 1, name="executor") == [6]
    assert read(connection, 1, name="another") == [1]


def test_only_what_is_committed_by_hand_counts_as_handled(connection, outputs):
    outputs.commit(decisions=[1, 3], evictions=[2])

    async def run():
        async with follow(connection, name="executor") as follower:
            polled = []
            while len(polled) < 3:
                polled += await follower.poll()
            await follower.commit(2)

    asyncio.run(run())
    assert read(connection, 1, name="executor") == [3]


def test_one_that_wants_only_new_outputs_misses_none_while_it_is_down(connection, outputs):
    outputs.commit(decisions=[1], evictions=[2])
    read(connection, 2)  # The commit's markers have arrived.
    assert read(connection, 0, name="executor", after_seq=None) == []
    outputs.commit(decisions=[4], evictions=[3])
    assert read(connection, 2, name="executor", after_seq=None) == [3, 4]


def test_an_output_of_a_newer_release_is_passed_on_unread(connection, outputs):
    outputs.commit(body={"type": "gang.teleported"}, decisions=[1])

    async def run():
        async with follow(connection) as follower:
            return await anext(follower)

    output = asyncio.run(run())
    assert isinstance(output, Opaque)
    assert json.loads(output.json)["type"] == "gang.teleported"


def test_missing_topics_are_named(broker, prefix):
    with pytest.raises(SluiceError, match=rf"{prefix}\.decisions does not exist"):
        read(Connection(broker.address, prefix), 1)
