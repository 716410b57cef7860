import asyncio

import orjson
from confluent_kafka import TopicPartition

from streams.kafka.client import Connection
from streams.kafka.topics import STATE
from streams.worker.doctor import examine
from streams.worker.state import Halt, Progress, encode, progress_key
from tests.support.broker import wait_for
from tests.support.commands import json_lines, sluice
from tests.support.wire import Sender, admin_client, configure_topic


def complaints(connection, level="problem", max_lag_s=0):
    async def run():
        return [finding async for finding in examine(connection, max_lag_s)]

    return {f.check: f.message for f in asyncio.run(run()) if f.level == level}


def test_a_sound_deployment_has_no_problem_and_its_one_replica_is_warned_of(served, cluster):
    sender = Sender(served, transactional_id=cluster)
    sender.producer.init_transactions()
    sender.producer.begin_transaction()
    sender.send([{"type": "tick", "cluster": cluster}])
    sender.producer.commit_transaction()
    wait_for(lambda: not complaints(served), "the marker not to count as lag")
    result = sluice(served, "doctor")
    assert result.returncode == 0
    assert {finding["check"]: finding["level"] for finding in json_lines(result.stdout)} == {
        **dict.fromkeys(["brokers", "topics", "settings", "workers", "lag", "clusters"], "ok"),
        "replicas": "warning",
    }


def test_missing_topics_fail_it(broker, prefix):
    result = sluice(Connection(broker.address, prefix), "doctor", "-o", "text")
    assert result.returncode == 1
    assert result.stdout.splitlines()[-1].split()[:2] == ["problem", "topics"]
    assert "run `sluice topics create`" in result.stdout


def test_each_fault_is_found_with_its_remedy(connection):
    configure_topic(connection, "pods", {"message.timestamp.type": "CreateTime"})
    configure_topic(connection, "journal", {"retention.ms": 86_400_000})
    sender = Sender(connection)
    sender.send_raw("nodes", orjson.dumps({"type": "tick"}), "default", partition=1)
    halted = Progress(halt=Halt(reason="KeyError: 'x'", offset=0, waiting=3))
    sender.send_raw(STATE, encode(halted), progress_key("eu west"))
    wait_for(lambda: "settings" in complaints(connection, "warning"), "the new settings")
    found = complaints(connection)
    assert "--add-config message.timestamp.type=LogAppendTime" in found["settings"]
    assert "start `sluice worker" in found["workers"]
    assert f"{connection.topic('nodes')} partition 1 has waited" in found["lag"]
    assert "3 events set aside: KeyError" in found["clusters"]
    assert "sluice resume --cluster 'eu west'" in found["clusters"]
    assert "lag" not in complaints(connection, max_lag_s=3600)

    admin = admin_client(connection)
    (deleted,) = admin.delete_records([TopicPartition(connection.topic("nodes"), 1, 1)]).values()
    deleted.result(60)
    assert "--skip-lost-input" in complaints(connection)["lag"]


def test_a_transaction_left_open_is_found(connection):
    sender = Sender(connection, transactional_id=connection.prefix)
    sender.producer.init_transactions()
    sender.producer.begin_transaction()
    sender.send([{"type": "tick"}])
    assert "in a transaction that is still open" in complaints(connection)["lag"]
