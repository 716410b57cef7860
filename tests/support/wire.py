"""The topics as a stranger sees them: through confluent-kafka, which shares no code with us."""

import json
import time
from contextlib import closing
from typing import NamedTuple

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, AlterConfigOpType, ConfigEntry, ConfigResource

from tests.support.broker import wait_for

OUTPUT_TOPICS = ("decisions", "evictions", "rejects")
_TOPIC_OF = {"node": "nodes", "pod": "pods", "gang": "tasks", "task": "tasks", "check": "tasks"}
_TIMEOUT_S = 180


class Record(NamedTuple):
    key: bytes | None
    value: bytes | None
    partition: int = 0
    offset: int = 0


def _client_config(connection):
    return {"bootstrap.servers": connection.brokers, "log_level": 0}


class Sender:
    """An idempotent producer that remembers what Kafka acknowledged. `config` is librdkafka's."""

    def __init__(self, connection, **config):
        self.connection = connection
        self.acknowledged = []  # (topic, key, value)
        defaults = {"enable.idempotence": True, "partitioner": "murmur2_random", "linger.ms": 2}
        # With more, librdkafka can report as delivered a first batch that the broker refused.
        defaults["max.in.flight"] = 1
        config = {key.replace("_", "."): value for key, value in config.items()}
        self.producer = Producer(_client_config(connection) | defaults | config)
        self._errors = []

    def queue(self, event, topic=None):
        """Send an event to its own topic, keyed by its cluster, without waiting."""
        topic = topic or _TOPIC_OF.get(event["type"].partition(".")[0], "config")
        self.queue_raw(topic, json.dumps(event).encode(), event.get("cluster", "default"))

    def queue_raw(self, topic, value, key, **options):
        def note(error, message):
            if error:
                self._errors.append(error)
            else:
                self.acknowledged.append((topic, message.key(), value))

        while len(self.producer) > 50_000:
            self.producer.poll(0.05)
        self.producer.produce(self.connection.topic(topic), value, key, on_delivery=note, **options)

    def flush(self):
        assert self.producer.flush(_TIMEOUT_S) == 0
        assert not self._errors, self._errors[:3]

    def send(self, events, topic=None):
        for event in events:
            self.queue(event, topic)
        self.flush()

    def send_raw(self, topic, value, key, **options):
        self.queue_raw(topic, value, key, **options)
        self.flush()


def read_topics(connection, names, isolation="read_committed"):
    """Each topic's records, up to its end as of now or later."""
    config = {
        "group.id": "unused",
        "enable.auto.commit": False,
        "enable.partition.eof": True,
        "isolation.level": isolation,
        "fetch.wait.max.ms": 10,
        "fetch.queue.backoff.ms": 10,
    }
    found = {connection.topic(name): [] for name in names}
    with closing(Consumer(_client_config(connection) | config)) as consumer:
        layout = consumer.list_topics(timeout=_TIMEOUT_S).topics
        unread = {(topic, partition) for topic in found for partition in layout[topic].partitions}
        consumer.assign([TopicPartition(*where, OFFSET_BEGINNING) for where in unread])
        deadline = time.monotonic() + _TIMEOUT_S
        while unread:
            assert time.monotonic() < deadline, f"never reached the end of {unread}"
            for message in consumer.consume(10_000, 0.02):
                if not message.error():
                    where = (message.partition(), message.offset())
                    found[message.topic()].append(Record(message.key(), message.value(), *where))
                    deadline = time.monotonic() + _TIMEOUT_S
                elif message.error().code() == KafkaError._PARTITION_EOF:
                    unread.discard((message.topic(), message.partition()))
    return {name: found[connection.topic(name)] for name in names}


def read_topic(connection, name, **options):
    return read_topics(connection, [name], **options)[name]


def read_outputs(connection, kind=None):
    """The committed outputs, or those of one type, by cluster and `seq`."""
    topics = read_topics(connection, OUTPUT_TOPICS).values()
    outputs = [json.loads(record.value) for records in topics for record in records]
    wanted = [output for output in outputs if kind in (None, output["type"])]
    return sorted(wanted, key=lambda output: (output["cluster"], output["seq"]))


def wait_for_outputs(connection, kind, count=1):
    def enough():
        outputs = read_outputs(connection, kind)
        return outputs if len(outputs) >= count else None

    return wait_for(enough, f"{count} of {kind}")


def admin_client(connection):
    return AdminClient(_client_config(connection))


def configure_topic(connection, name, settings):
    entries = [
        ConfigEntry(key, str(value), incremental_operation=AlterConfigOpType.SET)
        for key, value in settings.items()
    ]
    resource = ConfigResource("topic", connection.topic(name), incremental_configs=entries)
    admin = admin_client(connection)
    admin.incremental_alter_configs([resource])[resource].result(_TIMEOUT_S)
