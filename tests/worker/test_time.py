"""Timers fire when they should, and never because the worker was late."""

import json
import time

import pytest

from streams.events.times import parse_time
from tests.support.broker import wait_for
from tests.support.checker import read_journal, verify
from tests.support.wire import Sender, read_outputs, wait_for_outputs
from tests.worker.stories import cluster_on, relief, snapshot, squeeze

TIMER_S = 6


def noise(cluster, count):
    """Many fetches' worth."""
    node = {"type": "node.updated", "cluster": cluster, "allocatable": {"cpu": 1}}
    return (node | {"name": "other", "id": f"{n:0400}", "time": 0} for n in range(count))


@pytest.mark.parametrize("partition", [0, 1], ids=["sent home", "sent astray"])
def test_a_timer_fires_on_a_quiet_cluster_with_one_tick(connection, start_worker, partition):
    worker = start_worker(connection).wait_until_ready()
    cluster, sender = cluster_on(0), Sender(connection)
    for event in squeeze(1, cluster):
        sender.send_raw("pods", json.dumps(event).encode(), cluster, partition=partition)
    [eviction] = wait_for_outputs(connection, "evict.pod")

    squeezed_ms = read_journal(connection)[cluster][2].time_ms
    assert 1000 <= parse_time(eviction["time"]) - squeezed_ms <= 1001
    assert verify(sender, worker)["ticks"] == 1


def test_a_producer_whose_clock_is_a_year_ahead_fires_no_timer(connection, start_worker):
    next_year = time.time() + 365 * 86_400
    sender = Sender(connection)
    sender.send(squeeze(600), "pods")
    event = json.dumps(snapshot(time=next_year)).encode()
    sender.send_raw("pods", event, "default", timestamp=int(next_year * 1000))
    verify(sender, start_worker(connection))

    [output] = read_outputs(connection)
    assert output["type"] == "snapshot"
    assert parse_time(output["time"]) <= time.time() * 1000


@pytest.mark.parametrize("partition", [0, 1], ids=["sent home", "sent astray"])
def test_a_pod_that_recovered_while_no_worker_ran_is_not_evicted(
    connection, start_worker, partition
):
    """The relief lies deep in one topic, and a later event at the head of another."""
    cluster, sender = cluster_on(0), Sender(connection)

    def send(topic, events):
        for event in events:
            sender.queue_raw(topic, json.dumps(event).encode(), cluster, partition=partition)
        sender.flush()

    worker = start_worker(connection).wait_until_ready()
    send("pods", squeeze(TIMER_S, cluster))
    squeezed_at = time.time()
    wait_for(lambda: worker.metric("sluice_events_total") == 3)
    assert worker.stop() == 0
    send("nodes", noise(cluster, 15_000))
    # Its own time stands, so the relief is in time even if this machine was slow to send it.
    send("nodes", [relief(cluster) | {"time": squeezed_at}])
    time.sleep(max(0, squeezed_at + TIMER_S + 0.5 - time.time()))
    send("tasks", [snapshot(cluster)])

    assert verify(sender, start_worker(connection))["ticks"] == 0
    assert [output["type"] for output in read_outputs(connection)] == ["snapshot"]


def test_a_worker_that_was_frozen_catches_up_before_it_ticks(connection, start_worker):
    worker = start_worker(connection, "--session-timeout", "30").wait_until_ready()
    sender = Sender(connection)
    sender.send(squeeze(TIMER_S), "pods")
    wait_for(lambda: worker.metric("sluice_events_total") == 3)
    worker.freeze()
    time.sleep(0.5)  # Its last fetch is answered with nothing, which it will read on waking.
    sender.send([relief()])
    time.sleep(TIMER_S)
    worker.thaw()

    assert verify(sender, worker)["ticks"] == 0
    assert read_outputs(connection) == []
