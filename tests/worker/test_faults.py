"""Workers die, freeze and lose answers under load. The checker has the last word."""

import random
import time

import pytest

from tests.support.broker import new_topics, wait_for
from tests.support.checker import verify
from tests.support.wire import read_topic
from tests.worker.faulty import COMMIT_STEPS, FaultyWorker
from tests.worker.stories import one_cluster_each, under_load


@pytest.fixture
def start(start_worker):
    return lambda connection, **options: start_worker(connection, kind=FaultyWorker, **options)


def wait_until_deciding(*workers):
    for worker in workers:
        worker.wait_until_ready()
        before = worker.metric("sluice_events_total")
        wait_for(lambda w=worker, n=before: w.metric("sluice_events_total") > n, "a decision")


def test_a_kill_at_each_step_of_the_commit_and_at_random(connection, start):
    with under_load(connection, one_cluster_each()) as sender:
        older = start(connection)
        for step in (*COMMIT_STEPS, None):
            newer = start(connection)
            wait_until_deciding(older)
            if step:
                older.suffer("kill", step)
            else:
                time.sleep(random.random())
            older.kill()
            older = newer
        wait_until_deciding(older)
    checked = verify(sender, older)

    assert checked["outputs"] and checked["checkpoints"]
    written = read_topic(connection, "journal", isolation="read_uncommitted")
    assert len(written) > len(read_topic(connection, "journal")), "no transaction was cut short"


@pytest.mark.parametrize("request_lost", ["answer", "send"])
def test_a_failed_request_costs_the_shard_its_memory(connection, start, request_lost):
    """`answer`: the commit took effect and its answer was lost. `send`: a write was refused."""
    with under_load(connection, one_cluster_each()) as sender:
        worker = start(connection, session_s=10)
        wait_until_deciding(worker)
        worker.suffer("fail", request_lost)
        wait_for(lambda: worker.metric("sluice_restores_total") >= 3, "another takeover")
        wait_until_deciding(worker)
    assert worker.logged("shard lost")
    verify(sender, worker)


def test_a_frozen_worker_wakes_after_another_has_taken_over(connection, start):
    with under_load(connection, one_cluster_each()) as sender:
        zombie, heir = start(connection), start(connection)
        for step in ("cut", "sent"):
            wait_until_deciding(zombie, heir)
            zombie.suffer("freeze", step)
            wait_for(lambda: heir.shards() == {0, 1}, "the takeover")
            wait_until_deciding(heir)
            zombie.thaw()
            wait_for(lambda: len(heir.shards()) == 1, "the zombie to join again")
        wait_until_deciding(zombie, heir)
    verify(sender, zombie, heir)


def test_workers_come_and_go_also_during_a_restore(broker, start):
    connection = new_topics(broker.address, partitions=4)
    with under_load(connection, one_cluster_each(4)) as sender:
        steady = start(connection)
        wait_until_deciding(steady)
        stuck = start(connection, fault=("freeze", "restoring"))
        wait_for(lambda: stuck.struck, "a restore")
        doomed = start(connection, fault=("kill", "restoring"))
        wait_for(lambda: doomed.struck, "a restore")
        stuck.thaw()
        for _ in range(3):
            visitor = start(connection)
            wait_for(lambda v=visitor: v.logged("shards assigned"), "an assignment")
            assert visitor.stop() == 0
        wait_until_deciding(steady, stuck)
    verify(sender, steady, stuck)
