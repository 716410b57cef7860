"""What a worker does when the topics are not as it left them."""

import json
import time
from itertools import islice

import pytest
from confluent_kafka import TopicPartition
from confluent_kafka.admin import NewPartitions

from streams.kafka.topics import SETTINGS
from tests.support.broker import new_topics, wait_for
from tests.support.checker import CHANGELOGS, read_journal, verify, wait_until_decided
from tests.support.wire import (
    Sender,
    admin_client,
    configure_topic,
    read_outputs,
    read_topic,
    wait_for_outputs,
)
from tests.support.workload import workload
from tests.worker.faulty import FaultyWorker
from tests.worker.stories import cluster_on, gang, room

EAGER_COMPACTION = {"segment.ms": 300, "min.cleanable.dirty.ratio": 0, "delete.retention.ms": 100}


@pytest.fixture
def single(broker):
    return new_topics(broker.address, partitions=1)


def expire(connection, topic, before):
    admin = admin_client(connection)
    [deletion] = admin.delete_records([TopicPartition(connection.topic(topic), 0, before)]).values()
    deletion.result(60)


def test_a_restore_after_compaction_with_aborted_transactions_at_the_tail(single, start_worker):
    for changelog in CHANGELOGS:
        configure_topic(single, changelog, EAGER_COMPACTION)
    sender, events = Sender(single), workload(["a", "b"])
    worker = start_worker(single, kind=FaultyWorker)

    def compacted():
        sender.send(islice(events, 50))
        time.sleep(0.2)
        records = read_topic(single, "table.state")
        return len(sender.acknowledged) > 1500 and records and records[0].offset > 0

    wait_for(compacted, "compaction")
    for _ in range(2):
        worker.wait_until_ready().arm("kill", "sent")
        sender.send(islice(events, 50))
        worker.wait_for_exit()
        written = read_topic(single, "table.state", isolation="read_uncommitted")
        assert written[-1].offset > read_topic(single, "table.state")[-1].offset
        worker = start_worker(single, kind=FaultyWorker)
    sender.send(islice(events, 200))
    verify(sender, worker)


def test_input_that_expired_unread_stops_the_worker_until_an_operator_agrees(single, start_worker):
    sender = Sender(single)
    sender.send([*room(), gang("read")], "tasks")
    verify(sender, start_worker(single))
    sender.send([gang("lost"), gang("lost too"), gang("kept")])
    expire(single, "tasks", before=5)

    status, said = start_worker(single).wait_for_exit()
    assert status == 1
    assert said.startswith(f"error: offsets 3 to 4 of {single.prefix}.tasks partition 0 expired")
    assert "--skip-lost-input" in said
    assert len(read_journal(single)["default"]) == 3

    start_worker(single, "--skip-lost-input")
    assert [o["gang"] for o in wait_for_outputs(single, "gang.admitted", 2)] == ["read", "kept"]


def test_input_that_expires_under_a_running_worker_stops_it(single, start_worker):
    worker = start_worker(single, "--session-timeout", "30").wait_until_ready()
    worker.freeze()
    time.sleep(0.5)
    Sender(single).send([gang("lost"), gang("kept")])
    expire(single, "tasks", before=1)
    worker.thaw()

    status, said = worker.wait_for_exit()
    assert (status, "expired before they were read" in said) == (1, True)
    assert read_outputs(single) == []


def test_input_that_was_read_may_expire_with_its_transaction_marker(single, start_worker):
    sender = Sender(single, transactional_id=f"{single.prefix}-producer")
    sender.producer.init_transactions(60)
    sender.producer.begin_transaction()
    sender.send([*room(), gang("read")], "tasks")
    sender.producer.commit_transaction(60)
    verify(sender, start_worker(single))
    expire(single, "tasks", before=4)
    start_worker(single).wait_until_ready()


@pytest.mark.parametrize("grown", [["pods"], list(SETTINGS)], ids=["one topic", "all topics"])
def test_a_changed_number_of_partitions_is_refused(connection, start_worker, grown):
    admin = admin_client(connection)
    wanted = [NewPartitions(connection.topic(name), 3) for name in grown]
    for growth in admin.create_partitions(wanted).values():
        growth.result(60)
    last = connection.topic(grown[-1])
    wait_for(lambda: len(admin.list_topics(last, timeout=60).topics[last].partitions) == 3)

    status, said = start_worker(connection).wait_for_exit()
    assert status == 1
    assert "3 partitions" in said and "cannot be added in place" in said


@pytest.mark.parametrize("table", ["worker", "pool_allocation"])
def test_a_row_of_a_newer_format_is_refused(single, start_worker, table):
    sender = Sender(single)
    sender.send([*room(), gang("g")], "tasks")
    verify(sender, start_worker(single))
    for changelog in CHANGELOGS:
        for key, value, *_ in read_topic(single, changelog):
            if json.loads(key)[1] == table:
                sender.send_raw(changelog, json.dumps(json.loads(value) | {"v": 99}), key)

    status, said = start_worker(single).wait_for_exit()
    assert status == 1
    assert said.startswith("error: ") and "99" in said and "pgrade" in said


def test_a_cluster_whose_rows_disagree_is_halted_and_its_neighbour_is_not(connection, start_worker):
    damaged, neighbour = cluster_on(0), cluster_on(0, skip=1)
    sender = Sender(connection)
    sender.send([*room(damaged), gang("g", damaged), *room(neighbour)], "tasks")
    verify(sender, start_worker(connection))
    for key, value, partition, _ in read_topic(connection, "table.pool_allocation"):
        if json.loads(key)[0] == damaged:
            wrong = value.replace(b'"cpu":"1"', b'"cpu":"7"')
            Sender(connection).send_raw("table.pool_allocation", wrong, key, partition=partition)

    worker = start_worker(connection).wait_until_ready()
    sender.send([gang("held", damaged), gang("decided", neighbour)])
    wait_until_decided(connection, sender.acknowledged[-1:])
    assert [o["gang"] for o in read_outputs(connection, "gang.admitted")] == ["g", "decided"]
    assert worker.metric("sluice_held_events") == 1
    assert "stored state cannot be loaded" in worker.logged("cluster halted")[0]["reason"]
