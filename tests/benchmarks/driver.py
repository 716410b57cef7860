"""The far side of the broker: a producer and a reader of committed outputs, on confluent-kafka."""

import time
from collections import defaultdict
from datetime import datetime

import orjson
from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition

from tests.benchmarks.events import SNAPSHOT
from tests.support.broker import wait_for
from tests.support.wire import OUTPUT_TOPICS, Sender

PATIENCE_S = 300


class Driver:
    """`outputs` has all that was read, by cluster and in the order of `seq`."""

    def __init__(self, connection, partitions=1):
        self.outputs = defaultdict(list)
        self._early, self._connection = {}, connection
        self._producer = Sender(
            connection, linger_ms=1, socket_nagle_disable=True, max_in_flight=5
        ).producer
        self._consumer = Consumer(
            {
                "bootstrap.servers": connection.brokers,
                "group.id": "unused",
                "enable.auto.commit": False,
                "isolation.level": "read_committed",
                "fetch.wait.max.ms": 100,
                "fetch.queue.backoff.ms": 10,
                "socket.nagle.disable": True,
            }
        )
        self._consumer.assign(
            [
                TopicPartition(connection.topic(name), partition, OFFSET_BEGINNING)
                for name in OUTPUT_TOPICS
                for partition in range(partitions)
            ]
        )

    def close(self):
        self._consumer.close()

    def send(self, topic, event):
        while len(self._producer) > 50_000:
            self._producer.poll(0.01)
        key = event.get("cluster", "default")
        self._producer.produce(self._connection.topic(topic), orjson.dumps(event), key)

    def publish(self, topic, events):
        for event in events:
            self.send(topic, event)
        assert self._producer.flush(PATIENCE_S) == 0

    def read(self, wait_s):
        """The records that have come, parsed, as soon as there is one."""
        first = self._consumer.poll(wait_s)
        messages = [] if first is None else [first, *self._consumer.consume(10_000, 0)]
        errors = [message.error() for message in messages if message.error()]
        assert not errors, errors
        return [orjson.loads(message.value()) for message in messages]

    def read_outputs(self, wait_s):
        """An output that overtook one on another topic is held back until that has come."""
        ordered = []
        for output in self.read(wait_s):
            name, seq = output["cluster"], output["seq"]
            known = self.outputs[name]
            assert seq > len(known) and (name, seq) not in self._early, f"doubled: {output}"
            self._early[name, seq] = output
            while due := self._early.pop((name, len(known) + 1), None):
                known.append(due)
                ordered.append(due)
        return ordered

    def await_outputs(self, kind, count=1):
        found, deadline = [], time.monotonic() + PATIENCE_S
        while len(found) < count:
            assert time.monotonic() < deadline, f"waited {PATIENCE_S} s for {kind}"
            found += [output for output in self.read_outputs(0.1) if output["type"] == kind]
        return found

    def snapshot(self, topic):
        """The default cluster, once all that was sent to this topic is decided."""
        self.publish(topic, [SNAPSHOT])
        return self.await_outputs("snapshot")[0]


def logged_at(worker, message):
    """Wait for the worker to log this, and return the Unix time at which it did."""

    def records():
        assert worker.running, worker.log.read_text()
        return worker.logged(message)

    return datetime.fromisoformat(wait_for(records, message)[0]["time"]).timestamp()
