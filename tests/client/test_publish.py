import json
import subprocess

from streams.events.decode import decode
from streams.kafka.client import Connection
from streams.kafka.topics import INPUTS, partition_of
from tests.support.broker import wait_for
from tests.support.commands import SLUICE, as_lines, environment, sluice
from tests.support.wire import read_topic, read_topics

EVENTS = {
    "config": {"type": "tick", "cluster": "a"},
    "nodes": {"type": "node.deleted", "name": "n", "cluster": "b"},
    "pods": {"type": "pod.deleted", "uid": "p", "cluster": "東京"},
    "tasks": {"type": "gang.finished", "gang": "g", "cluster": "d"},
}


def test_each_event_goes_unchanged_to_its_topic_and_its_clusters_partition(connection):
    result = sluice(connection, "publish", "-", stdin=as_lines(*EVENTS.values()))
    assert (result.returncode, result.stdout, result.stderr) == (0, "published 4 events\n", "")
    for topic, (record,) in read_topics(connection, INPUTS).items():
        cluster = EVENTS[topic]["cluster"]
        assert record.value.decode() == json.dumps(EVENTS[topic])
        assert (record.key.decode(), record.partition) == (cluster, partition_of(cluster, 2))


def test_ordered_events_share_one_topic_in_their_order(connection):
    kinds = [{k: v for k, v in event.items() if k != "cluster"} for event in EVENTS.values()]
    events = [kinds[n % 4] | {"id": n} for n in range(5_000)]
    result = sluice(
        connection, "publish", "--ordered", "--cluster", "eu", "-", stdin=as_lines(*events)
    )
    assert result.returncode == 0, result.stderr
    (records,) = filter(None, read_topics(connection, INPUTS).values())
    assert [json.loads(r.value) for r in records] == [e | {"cluster": "eu"} for e in events]


def test_bad_events_are_reported_and_reach_the_worker_with_their_cause(connection, tmp_path):
    (lines := tmp_path / "a.jsonl").write_text('{"type": "tick"}\nnonsense\n{"type": "tick"}\n')
    (manifest := tmp_path / "b.yaml").write_text("kind: [Namespace\n")
    result = sluice(connection, "publish", lines, manifest)
    first, second, summary = result.stderr.splitlines()
    assert result.returncode == 1
    assert first.startswith(f"error: {lines}:2: the record is not valid JSON")
    assert "published 4 events, of which 2" in summary
    errors = [decode(record.value).error for record in read_topic(connection, "config")]
    assert [error is None for error in errors] == [True, False, True, False]
    assert "YAML" in errors[3] and second.endswith(errors[3])


def test_a_pipe_is_published_while_it_stays_open(connection):
    command = [*SLUICE, "publish", "-"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, env=environment(connection)) as process:
        process.stdin.write(b'{"type": "tick"}\n')
        process.stdin.flush()
        wait_for(lambda: read_topic(connection, "config"), "the event")
    assert process.returncode == 0


def test_a_missing_file_stops_it_before_anything_is_sent(connection, tmp_path):
    result = sluice(connection, "publish", "-", tmp_path / "typo", stdin='{"type": "tick"}')
    assert (result.returncode, "typo" in result.stderr) == (2, True)
    assert read_topic(connection, "config") == []


def test_missing_topics_are_named_with_the_remedy(broker, prefix):
    result = sluice(Connection(broker.address, prefix), "publish", "-", stdin='{"type": "tick"}')
    assert result.returncode == 1
    assert f"{prefix}.config does not exist" in result.stderr
    assert "sluice topics create" in result.stderr
