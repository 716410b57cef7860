"""Three brokers with replication 3 fail under two workers."""

import time

import pytest

from tests.support.broker import new_topics, running_kafka, wait_for
from tests.support.checker import verify
from tests.support.wire import admin_client
from tests.worker.faulty import FaultyWorker
from tests.worker.stories import one_cluster_each, under_load

QUICK_FAILOVER = {
    "broker.session.timeout.ms": 4000,
    "broker.heartbeat.interval.ms": 500,
    # With one partition, its leader is the coordinator of every transaction.
    "transaction.state.log.num.partitions": 1,
}


def partitions_of(connection, topic=None):
    admin = admin_client(connection)
    topics = admin.list_topics(topic, timeout=60).topics.values()
    return [partition for each in topics for partition in each.partitions.values()]


def decided(workers):
    """Events committed, by shard."""
    samples = [sample for w in workers for sample in w.samples("sluice_events_total")]
    return {sample.labels["shard"]: sample.value for sample in samples}


def wait_until_both_shards_decide(workers):
    for shard in "01":
        before = decided(workers).get(shard, 0)
        wait_for(lambda s=shard, n=before: decided(workers).get(s, 0) not in (0, n), "a decision")


@pytest.mark.long
def test_leaders_and_coordinators_die_and_all_brokers_restart(start_worker):
    with running_kafka(size=3, properties=QUICK_FAILOVER) as kafka:
        connection = new_topics(kafka.address)
        journal = connection.topic("journal")
        assert {len(partition.replicas) for partition in partitions_of(connection, journal)} == {3}

        def heal():
            kafka.start()
            wait_for(lambda: all(len(p.isrs) == 3 for p in partitions_of(connection)), "replicas")
            wait_until_both_shards_decide(workers)

        def kill_leader_of(topic):
            kafka.brokers[partitions_of(connection, topic)[0].leader].kill()

        with under_load(connection, one_cluster_each(), per_second=100) as sender:
            workers = [start_worker(connection, kind=FaultyWorker, session_s=6) for _ in range(2)]
            wait_until_both_shards_decide(workers)

            for topic in (journal, "__transaction_state"):
                kill_leader_of(topic)
                time.sleep(1)
                wait_until_both_shards_decide(workers)
                heal()

            kafka.brokers[1].kill()
            kafka.brokers[2].kill()
            time.sleep(2)
            stalled = decided(workers)
            time.sleep(5)
            assert decided(workers).items() <= stalled.items(), "committed on a single replica"

            kafka.kill()
            heal()
        assert verify(sender, *workers)["outputs"]
