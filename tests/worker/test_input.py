"""Records as producers really send them, and records past the limits."""

import asyncio
import base64
import json

import aiokafka.producer
import pytest
from aiokafka import AIOKafkaProducer
from aiokafka.record.default_records import _DefaultRecordBatchBuilderPy

from streams.kafka.records import MAX_OUTPUT_BYTES
from tests.support.broker import new_topics, wait_for
from tests.support.checker import check, gather_evidence, read_journal, verify
from tests.support.wire import Sender, read_outputs, wait_for_outputs
from tests.worker.faulty import FaultyWorker
from tests.worker.stories import gang, room, snapshot

CODECS = ["gzip", "snappy", "lz4", "zstd"]


def admitted(connection, count):
    return [output["gang"] for output in wait_for_outputs(connection, "gang.admitted", count)]


def test_every_compression_is_read(connection, start_worker):
    sender = Sender(connection)
    sender.send(room(), "tasks")
    for codec in CODECS:
        compressing = Sender(connection, compression_type=codec)
        compressing.send([gang(codec, id=codec * 50)])
        sender.acknowledged += compressing.acknowledged
    verify(sender, start_worker(connection))
    assert admitted(connection, 4) == CODECS


def test_only_a_producers_committed_transactions_count(connection, start_worker):
    worker = start_worker(connection).wait_until_ready()
    sender = Sender(connection, transactional_id=f"{connection.prefix}-producer")
    producer, committed = sender.producer, []
    producer.init_transactions(60)
    for events, commit in [(room(), True), ([gang("aborted")], False), ([gang("kept")], True)]:
        producer.begin_transaction()
        sender.acknowledged = committed if commit else []
        sender.send(events)
        (producer.commit_transaction if commit else producer.abort_transaction)(60)

    assert admitted(connection, 1) == ["kept"]
    wait_for(lambda: worker.metric("sluice_lag_records") == 0, "the markers to be passed")
    verify(sender, worker)


def test_cloud_events_in_either_mode_and_tombstones(connection, start_worker):
    sender = Sender(connection)
    sender.send(room(), "tasks")
    attributes = {"specversion": "1.0", "type": "gang.submitted", "source": "/ci"}
    data = {"pool": "/a", "tasks": [{"requests": {"cpu": 1}}]}
    whole = attributes | {"id": "s-1", "data": data | {"gang": "structured"}}
    sender.send_raw("tasks", json.dumps(whole).encode(), "default")
    sender.send_raw("tasks", None, "default")
    headers = {f"ce_{name}": value for name, value in (attributes | {"id": "b-1"}).items()}
    body = json.dumps(data | {"gang": "binary"}).encode()
    sender.send_raw("tasks", body, "default", headers=headers | {"empty": None})
    worker = start_worker(connection)

    outputs = wait_for_outputs(connection, "gang.admitted", 2)
    assert [(o["gang"], o["cause"]) for o in outputs] == [("structured", "s-1"), ("binary", "b-1")]
    assert "empty" in read_outputs(connection, "event.rejected")[0]["message"]
    assert worker.stop() == 0
    journalled = [("tasks", None, event.raw) for event in read_journal(connection)["default"]]
    assert check(gather_evidence(connection), journalled)["events"] == 5


class Latin(str):
    def encode(self, *_):
        return super().encode("latin-1")


@pytest.mark.parametrize("codec", [None, "gzip"])
def test_a_header_whose_name_is_not_utf8_is_no_obstacle(
    connection, start_worker, monkeypatch, codec
):
    """Only a producer in pure Python can be made to write one."""
    for module in (aiokafka.producer.producer, aiokafka.producer.message_accumulator):
        monkeypatch.setattr(module, "DefaultRecordBatchBuilder", _DefaultRecordBatchBuilderPy)
    options = {"compression_type": codec, "transactional_id": f"{connection.prefix}-odd"}

    async def send(transactions):
        async with AIOKafkaProducer(bootstrap_servers=connection.brokers, **options) as producer:
            for names, commit in transactions:
                await producer.begin_transaction()
                for name in names:
                    value, headers = json.dumps(gang(name)).encode(), [(Latin(name), b"")]
                    await producer.send(
                        connection.topic("tasks"), value, b"default", headers=headers
                    )
                await producer.flush()
                await (producer.commit_transaction if commit else producer.abort_transaction)()

    Sender(connection).send(room(), "tasks")
    asyncio.run(send([("a", True), ("x", False), ("béc", True), ("ÿz", False), ("d", True)]))
    start_worker(connection)
    assert admitted(connection, 5) == list("abécd")
    positions = [int(output["cause"]) for output in read_outputs(connection, "gang.admitted")]
    assert positions == list(range(len(room()) + 1, len(room()) + 6))


def test_huge_records_and_outputs_do_not_wedge_a_shard(connection, start_worker):
    sender = Sender(connection, compression_type="zstd", message_max_bytes=100 << 20)
    huge = b'{"type": "tick", "padding": "' + b"x" * (40 << 20) + b'"}'
    for partition in (0, 1):
        sender.send_raw("tasks", huge, "default", partition=partition)
    nodes = MAX_OUTPUT_BYTES // 500
    sender.send(
        {"type": "node.updated", "name": f"{n:0500}", "allocatable": {"cpu": 1}}
        for n in range(nodes)
    )
    sender.send([snapshot(), *room(), gang("after")], "nodes")
    start_worker(connection)

    assert admitted(connection, 1) == ["after"]
    for reject in wait_for_outputs(connection, "event.rejected", 2):
        assert "over the limit" in reject["message"]
        assert base64.b64decode(reject["original"]) == huge[:4096]
    [stub] = read_outputs(connection, "snapshot")
    assert stub["truncated"] and f"sluice status --at-seq {stub['seq']}" in stub["message"]


def test_a_cluster_past_the_limit_is_refused_and_the_others_go_on(broker, start_worker):
    connection, limit = new_topics(broker.address, partitions=1), 20
    sender = Sender(connection)
    sender.send({"type": "tick", "cluster": f"c{n}"} for n in range(limit + 1))
    sender.send([*room("c0"), gang("still", "c0")])
    worker = start_worker(connection, kind=FaultyWorker, max_clusters=limit)

    assert admitted(connection, 1) == ["still"]
    [reject] = read_outputs(connection, "event.rejected")
    assert reject["cluster"] == "default"
    assert f"'c{limit}' would be one more than" in reject["message"]
    assert json.loads(base64.b64decode(reject["original"]))["cluster"] == f"c{limit}"
    assert read_journal(connection)["default"][0].rejection == reject["message"]
    assert worker.metric("sluice_clusters") == limit + 1
