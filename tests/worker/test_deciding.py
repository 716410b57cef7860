"""Events in over Kafka, decisions out."""

import json
import signal
import subprocess
import sys
from itertools import islice
from pathlib import Path

import pytest
from confluent_kafka import ConsumerGroupTopicPartitions

from tests.support.broker import new_topics, wait_for
from tests.support.checker import read_journal, verify, wait_until_decided
from tests.support.commands import SLUICE, as_lines, sluice
from tests.support.wire import Sender, admin_client, read_outputs, read_topic, wait_for_outputs
from tests.support.workload import applied, workload
from tests.worker.faulty import FaultyWorker
from tests.worker.stories import cluster_on, gang, one_cluster_each, room, snapshot

ALIBABA = Path(__file__).parents[3] / "shared/traces/alibaba_events.py"
KUEUE = "kueue.x-k8s.io/v1beta2"


def generated():
    return list(islice(workload(one_cluster_each(), clock="events"), 6_000))


def alibaba():
    if not ALIBABA.exists():
        pytest.skip("the Alibaba trace may not be kept in this repository")
    lines = subprocess.check_output([sys.executable, ALIBABA, "--gate", "pools"]).splitlines()
    return [json.loads(line) for line in lines]


def sluice_run(events):
    text = as_lines(*events)
    command = [*SLUICE, "run", "-"]
    lines = subprocess.run(command, input=text, capture_output=True, text=True).stdout.splitlines()
    return sorted(map(json.loads, lines), key=lambda output: (output["cluster"], output["seq"]))


def decide_across_a_kill(connection, start_worker, events, topic):
    sender, third = Sender(connection), len(events) // 3
    first = start_worker(connection, "--session-timeout", "3")
    sender.send(events[:third], topic)
    wait_until_decided(connection, sender.acknowledged)
    sender.send(events[third : 2 * third], topic)
    first.kill()
    sender.send(events[2 * third :], topic)
    return verify(sender, start_worker(connection).wait_until_ready())


RECORDINGS = [generated, pytest.param(alibaba, marks=pytest.mark.long)]


@pytest.mark.parametrize("recording", RECORDINGS)
def test_a_recording_on_one_topic_decides_as_sluice_run_does(connection, start_worker, recording):
    events = recording()
    decide_across_a_kill(connection, start_worker, events, "tasks")
    outputs = read_outputs(connection)
    assert {"gang.admitted", "evict.gang", "evict.pod"} <= {output["type"] for output in outputs}
    assert outputs == sluice_run(events)


@pytest.mark.parametrize("recording", RECORDINGS)
def test_a_recording_spread_over_the_topics_is_handled_once(connection, start_worker, recording):
    events = recording()
    checked = decide_across_a_kill(connection, start_worker, events, None)
    assert (checked["events"], checked["ticks"]) == (len(events), 0)


def test_growing_onto_more_partitions_gives_the_same_outputs(broker, connection, start_worker):
    sender = Sender(connection)
    sender.send(islice(workload(one_cluster_each()), 1_500))
    verify(sender, start_worker(connection))

    grown = new_topics(broker.address, partitions=3)
    export = sluice(connection, "journal", "export").stdout
    assert "published" in sluice(grown, "publish", "--ordered", "-", stdin=export).stderr
    start_worker(grown)
    before = read_outputs(connection)
    # Timers that were running go on, so the new topics may hold more.
    last = {output["cluster"]: output["seq"] for output in before}
    wait_for(lambda: [o for o in read_outputs(grown) if o["seq"] <= last[o["cluster"]]] == before)


def queue(name, resource, quota):
    flavors = [{"name": "std", "resources": [{"name": resource, "nominalQuota": quota}]}]
    groups = [{"coveredResources": [resource], "flavors": flavors}]
    return applied("ClusterQueue", name, {"namespaceSelector": {}, "resourceGroups": groups}, KUEUE)


def queued(name, queue, *requests):
    tasks = [{"name": f"t{n}", "requests": amounts} for n, amounts in enumerate(requests)]
    return {"type": "gang.submitted", "gang": name, "queue": queue, "tasks": tasks}


def test_huge_amounts_do_not_wrap_through_a_restore(connection, start_worker):
    most = {"example.com/gpu": str(2**63 - 1)}
    before = [
        applied("ResourceFlavor", "std", {}, KUEUE),
        queue("devices", "example.com/gpu", 4),
        queued("huge", "devices", most, most),
        queue("vast", "cpu", "1E"),
        queued("nearly-all", "vast", {"cpu": str(10**18 - 3)}),
    ]
    after = [
        queued("modest", "vast", {"cpu": 3}),
        queued("more", "vast", {"cpu": "1m"}),
        snapshot(),
    ]
    sender = Sender(connection)
    for events in (before, after):
        sender.send(events, "tasks")
        verify(sender, start_worker(connection))

    admitted = [output["gang"] for output in read_outputs(connection, "gang.admitted")]
    assert admitted == ["nearly-all", "modest"]
    queues = read_outputs(connection, "snapshot")[0]["queues"]
    assert queues["devices"]["available"] == {"std": {"example.com/gpu": 4}}
    assert queues["vast"]["usage"] == {"std": {"cpu": 10**18}}


def test_records_without_a_key_or_on_the_wrong_partition_reach_their_cluster(
    connection, start_worker
):
    cluster = cluster_on(0)
    sender = Sender(connection)
    for event in [*room(cluster), gang("astray", cluster)]:
        sender.send_raw("tasks", json.dumps(event).encode(), cluster, partition=1)
    sender.send_raw("nodes", json.dumps(gang("keyless", cluster)).encode(), None, partition=1)
    sender.send_raw("pods", b"not JSON", cluster, partition=1)
    worker = start_worker(connection)
    wait_for_outputs(connection, "gang.admitted", 2)
    wait_for(lambda: worker.metric("sluice_forwarded_events_total", shard="1") == 5)

    assert verify(sender, worker)["events"] == 5
    assert {record.partition for record in read_topic(connection, "journal")} == {0}
    assert read_outputs(connection, "event.rejected")[0]["cluster"] == cluster
    started = worker.logged("starting")[0]["time"]
    assert all(output["time"][:23] < started[:23] for output in read_outputs(connection))


def test_what_a_worker_shows_of_itself(connection, start_worker):
    worker = start_worker(connection).wait_until_ready()
    assert worker.url.startswith("http://127.0.0.1:")
    assert [worker.get(path)[0] for path in ("/healthz", "/table/", "/")] == [200, 404, 404]
    lines_at_start = len(worker.logged())
    sender = Sender(connection)
    bad = gang("bad", tasks=[{"requests": {"cpu": -1}}])
    sender.send([*room(), gang("a", priorty=1), gang("b", priorty=2), bad], "tasks")
    wait_for(lambda: worker.metric("sluice_events_total") == 5)

    assert worker.metric("sluice_outputs_total", type="gang.admitted") == 2
    assert worker.metric("sluice_rejected_events_total") == 1
    assert worker.metric("sluice_unknown_fields_total") == 2
    assert worker.metric("sluice_lag_records") == 0
    assert worker.metric("sluice_commit_duration_seconds_count") >= 3
    assert worker.metric("sluice_restore_duration_seconds") > 0
    assert [line.get("field") for line in worker.logged()[lines_at_start:]] == ["priorty"]
    rejected = [event.rejection is not None for event in read_journal(connection)["default"]]
    assert rejected == [False, False, False, False, True]

    allocation = {r.key: r.value for r in read_topic(connection, "table.pool_allocation")}
    assert b'"cpu":"2"' in allocation[b'["default","pool_allocation","/a"]']

    worker.process.send_signal(signal.SIGINT)
    assert worker.wait_for_exit()[0] == 0
    admin = admin_client(connection)
    request = ConsumerGroupTopicPartitions(connection.prefix)
    group = admin.list_consumer_group_offsets([request])[connection.prefix].result(60)
    assert sum(partition.offset for partition in group.topic_partitions) == 5


def test_workers_share_the_shards_and_a_kept_shard_is_not_restored(connection, start_worker):
    first = start_worker(connection, "--session-timeout", "30").wait_until_ready()
    second = start_worker(connection, "--session-timeout", "30").wait_until_ready()
    wait_for(lambda: len(first.shards()) == len(second.shards()) == 1, "a shard each")
    assert first.shards() | second.shards() == {0, 1}
    assert [sample.value for sample in first.samples("sluice_restores_total")] == [1]

    sender = Sender(connection)
    sender.send(islice(workload(one_cluster_each()), 500))
    wait_for(lambda: all(worker.metric("sluice_events_total") for worker in (first, second)))
    assert second.stop() == 0
    wait_for(lambda: first.shards() == {0, 1}, "the handover", timeout_s=25)
    verify(sender, first)


def test_a_cluster_far_behind_does_not_hold_up_another_shard(connection, start_worker):
    busy, quiet = one_cluster_each()
    sender = Sender(connection)
    sender.send(islice(workload([busy]), 100_000))
    worker = start_worker(connection).wait_until_ready()
    sender.send([*room(quiet), gang("urgent", quiet)])
    wait_for(lambda: worker.metric("sluice_outputs_total", shard="1", type="gang.admitted"))

    assert worker.metric("sluice_events_total", shard="0") < 100_000
    assert len(worker.logged("shards assigned")) == 1


def test_a_worker_that_computes_past_its_session_timeout_stays_in_the_group(
    connection, start_worker
):
    worker = start_worker(connection, kind=FaultyWorker).wait_until_ready()
    before = members_of(connection)
    worker.suffer("spin", "agent")
    Sender(connection).send([*room(), gang("late")], "tasks")
    wait_for_outputs(connection, "gang.admitted", 1)

    assert members_of(connection) == before != []
    assert len(worker.logged("shards assigned")) == 1


def members_of(connection):
    admin = admin_client(connection)
    group = admin.describe_consumer_groups([connection.prefix])[connection.prefix].result(30)
    return [member.member_id for member in group.members]
