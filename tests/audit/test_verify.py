import json
from itertools import islice

import msgspec
import pytest
from confluent_kafka import OFFSET_END, TopicPartition

from streams.audit.topics import TopicJournal
from streams.kafka.checkpoints import decode_checkpoint, encode_checkpoint
from streams.kafka.journal import decode_stretch, encode_stretch
from tests.audit.eager_worker import EAGER
from tests.support.checker import wait_until_decided
from tests.support.wire import (
    OUTPUT_TOPICS,
    Sender,
    admin_client,
    read_outputs,
    read_topic,
    read_topics,
)
from tests.support.workload import workload


@pytest.fixture
def copy(decided, connection):
    """Copies the decided topics, passing some topics' records through a change on the way."""

    def without_offsets(record):
        checkpoint = msgspec.structs.replace(
            decode_checkpoint(record.value), journal_offset=0, chunks_offset=0, output_offsets={}
        )
        return record._replace(value=encode_checkpoint(checkpoint))

    def make(**changes):
        topics = read_topics(
            decided, [*OUTPUT_TOPICS, "journal", "checkpoints", "checkpoint-index"]
        )
        topics["checkpoint-index"] = list(map(without_offsets, topics["checkpoint-index"]))
        sender = Sender(connection, message_max_bytes=4 << 20)
        for topic, records in topics.items():
            records.sort(key=lambda record: record.key != b"b")  # Its records come first.
            for record in changes.get(topic, list)(records):
                sender.queue_raw(topic, record.value, record.key, partition=record.partition)
        sender.flush()
        return connection

    return make


def edit(index, change):
    return lambda rs: [
        *rs[:index],
        rs[index]._replace(value=change(rs[index].value)),
        *rs[index + 1 :],
    ]


def other_gang(value):
    return json.dumps(json.loads(value) | {"gang": "other"}).encode()


def test_equal_outputs_verify(on, decided):
    found = on(decided, "replay", "--verify").json["clusters"]
    assert sum(cluster["outputs"] for cluster in found.values()) == len(read_outputs(decided))
    assert found["b"]["checkpoints"] > 1
    assert "outputs equal" in on(decided, "replay", "--verify", "-o", "text").out


def test_verifying_from_a_checkpoint_leaves_out_what_came_before(on, decided):
    whole = on(decided, "replay", "--verify", "--cluster", "b").json["clusters"]["b"]
    part = on(decided, "replay", "--verify", "--from-seq", 2).json["clusters"]["b"]
    assert part["hash"] == whole["hash"]
    latest = on(decided, "replay", "--verify", "--from", "latest").json["clusters"]["b"]
    assert (latest["hash"], latest["after"] > 0) == (whole["hash"], True)
    assert latest["outputs"] < whole["outputs"]


def test_a_head_from_earlier_is_met(on, decided):
    earlier = json.loads(on(decided, "journal", "export", "--cluster", "b").out.splitlines()[6])
    assert on(decided, "replay", "--verify", "--head", earlier["journal"]["hash"]).code == 0
    assert on(decided, "replay", "--verify", "--head", "0" * 64).code == 1


PLANTED = {
    "dropped output": ({"decisions": lambda rs: rs[:5] + rs[6:]}, "decisions lacks output"),
    "doubled output": ({"decisions": lambda rs: rs[:6] + rs[5:]}, "is a repeat"),
    "altered output": ({"decisions": edit(0, other_gang)}, 'has gang "other" at offset'),
    "output at the end": ({"evictions": lambda rs: rs + rs[:1]}, "more than the journal gives"),
    "output on another partition": (
        {"evictions": lambda rs: [*rs, rs[0]._replace(partition=1 - rs[0].partition)]},
        "more than the journal gives",
    ),
    "dropped stretch": ({"journal": lambda rs: rs[:1] + rs[2:]}, "should come next"),
    "altered event": (
        {"journal": edit(1, lambda value: value.replace(b'"id": "0-', b'"id": "1-', 1))},
        "something was altered",
    ),
    "altered checkpoint": (
        {"checkpoints": edit(0, lambda value: value.replace(b'"cpu":6000', b'"cpu":7000', 1))},
        "disagree on the row 'n0' of the table nodes",
    ),
}


@pytest.mark.parametrize("planted", PLANTED)
def test_what_was_planted_is_named(on, copy, planted):
    changes, message = PLANTED[planted]
    result = on(copy(**changes), "replay", "--verify")
    assert result.code == 1
    assert message in result.err
    assert "upgrade" not in result.err


def test_a_difference_after_an_upgrade_is_reported_as_that(on, copy):
    def older(record):
        stretch = msgspec.structs.replace(decode_stretch(record.value), engine="0.0.1")
        return record._replace(value=encode_stretch(stretch))

    # All of them: which stretch holds the first decision depends on where a fetch ended.
    connection = copy(journal=lambda rs: map(older, rs), decisions=edit(0, other_gang))
    assert "Sluicegate 0.0.1 decided this" in on(connection, "replay", "--verify").err


def delete_before(connection, topic, partition, offset):
    admin, where = (
        admin_client(connection),
        TopicPartition(connection.topic(topic), partition, offset),
    )
    for future in admin.delete_records([where]).values():
        future.result(120)


def test_outputs_that_expired_are_counted_and_the_rest_compared(on, copy):
    connection = copy()
    home = next(r.partition for r in read_topic(connection, "decisions") if r.key == b"b")
    delete_before(connection, "decisions", home, 40)
    assert on(connection, "replay", "--verify").json["clusters"]["b"]["outputsExpired"] == 40


def test_a_trimmed_journal_begins_at_a_checkpoint(on, connection, start_worker):
    start_worker(connection, **EAGER)
    sender, events = Sender(connection), workload(["default"], clock="events")
    for _ in range(3):
        sender.send(islice(events, 250), "tasks")
        assert on(connection, "replay", "--verify").code == 0  # while the worker decides
        wait_until_decided(connection, sender.acknowledged)
    with TopicJournal(connection) as journal:
        kept = journal.checkpoints(["default"])["default"][-1]
        delete_before(connection, "journal", journal.partition_of("default"), kept.journal_offset)
    found = on(connection, "replay", "--verify").json["clusters"]["default"]
    assert 0 < found["after"] <= kept.position
    assert found["position"] == 750
    assert on(connection, "journal", "export").out.startswith('{"type":"checkpoint"')
    assert "before the journal starts" in on(connection, "status", "--at-seq", 1).err
    delete_before(connection, "journal", journal.partition_of("default"), OFFSET_END)
    assert "has expired, with no later checkpoint" in on(connection, "status").err


def test_missing_topics_are_named(sluice, broker):
    result = sluice("replay", "--verify", "--brokers", broker.address, "--prefix", "nowhere")
    assert result.code == 1
    assert "nowhere.journal does not exist" in result.err
