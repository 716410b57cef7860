"""The checker must notice what it is there to notice."""

from itertools import islice

import pytest

from tests.support.broker import new_topics
from tests.support.checker import Violation, check, gather_evidence, verify
from tests.support.wire import Sender
from tests.support.workload import workload
from tests.worker.faulty import FaultyWorker


@pytest.fixture(scope="module")
def sender(broker, tmp_path_factory):
    """Of a clean run."""
    sender = Sender(new_topics(broker.address, partitions=1))
    worker = FaultyWorker(sender.connection, tmp_path_factory.mktemp("checker") / "worker.log")
    try:
        sender.send(islice(workload(["a"], clock="events"), 6_000), "tasks")
        verify(sender, worker)
    finally:
        worker.kill()
    return sender


@pytest.fixture(scope="module")
def clean_run(sender):
    return gather_evidence(sender.connection)


def doubled(records):
    return [records[0], *records]


def first_dropped(records):
    return records[1:]


def last_dropped(records):
    return records[:-1]


def altered(old, new):
    def alter(records):
        return [r._replace(value=r.value and r.value.replace(old, new, 1)) for r in records]

    return alter


@pytest.mark.parametrize(
    ("topic", "tamper", "finding"),
    [
        ("decisions", doubled, "repeated"),
        ("evictions", doubled, "repeated"),
        ("journal", doubled, "goes from"),
        ("evictions", first_dropped, "belongs"),
        ("decisions", last_dropped, "belongs|a replay gives"),
        ("journal", first_dropped, "goes from"),
        ("journal", last_dropped, "inputs were lost"),
        ("checkpoints", last_dropped, "chunks are missing"),
        ("decisions", altered(b'"attempt":1', b'"attempt":2'), "a replay gives"),
        ("journal", altered(b'"priority": 1', b'"priority": 2'), "was altered"),
        ("table.queue_usage", altered(b'"cpu"', b'"gpu"'), "the tables of a"),
        ("checkpoints", altered(b'"cpu"', b'"gpu"'), "the rows of"),
    ],
)
def test_tampering_is_found(sender, clean_run, topic, tamper, finding):
    with pytest.raises(Violation, match=finding):
        check(clean_run | {topic: tamper(clean_run[topic])}, sender.acknowledged)


def test_an_input_that_was_sent_once_and_decided_twice_is_found(connection, start_worker):
    sender = Sender(connection)
    sender.send([{"type": "snapshot.requested"}] * 2 + [{"type": "tick"}])
    verify(sender, start_worker(connection))
    with pytest.raises(Violation, match="decided twice"):
        check(gather_evidence(connection), sender.acknowledged[1:])

    [first, _] = gather_evidence(connection)["decisions"]
    Sender(connection).send_raw("decisions", first.value, first.key)
    with pytest.raises(Violation, match="repeated"):
        check(gather_evidence(connection), sender.acknowledged)
