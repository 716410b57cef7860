"""Creates the topics, and checks that they are fit for the guarantee."""

import asyncio
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import orjson
from aiokafka import TopicPartition
from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from aiokafka.errors import TopicAlreadyExistsError, for_code

from streams.errors import SluiceError, UsageError
from streams.kafka import topics
from streams.kafka.connection import Connection, KafkaFailed
from streams.kafka.formats import FORMAT, require_known_format

_SETTLE_TIMEOUT_S = 30
HOW_TO_GROW = "partitions cannot be added in place; see 'Growing' in docs/guarantees.md"


@dataclass(frozen=True)
class Topic:
    """A topic as the brokers describe it."""

    partitions: int
    replicas: int
    config: Mapping[str, str]


async def describe_topics(connection: Connection) -> dict[str, Topic]:
    """Those of our topics that exist, by their names without the prefix."""
    async with connection.admin() as admin:
        return await _describe(admin, connection)


def find_problems(connection: Connection, found: Mapping[str, Topic]) -> Iterator[str]:
    """What is wrong with the topics that exist, each with its remedy."""
    usual = _usual_partitions(found)
    for name, topic in found.items():
        full_name = connection.topic(name)
        if topic.partitions != usual:
            yield (
                f"{full_name} has {topic.partitions} partitions and the other topics have {usual}; "
                + HOW_TO_GROW
            )
        for key, wanted in topics.SETTINGS[name].required.items():
            if not _satisfies(key, actual := topic.config.get(key, wanted), wanted):
                yield (
                    f"{full_name} has {key}={actual} and needs {wanted}; mend it with "
                    f"`kafka-configs.sh --alter --topic {full_name} --add-config {key}={wanted}`"
                )


async def check_topics(connection: Connection) -> int:
    """Return the number of partitions, or raise if a topic is missing or unfit."""
    found = await describe_topics(connection)
    if missing := [name for name in topics.SETTINGS if name not in found]:
        raise connection.missing(missing[0])
    _refuse_problems(connection, found)
    return _usual_partitions(found)


async def create_topics(
    connection: Connection, partitions: int | None = None, replicas: int | None = None
) -> list[str]:
    """Create the missing topics like those that exist, check all, and return the new ones' names.

    By default there are as many replicas as brokers, up to three.
    """
    async with connection.admin() as admin:
        found = await _describe(admin, connection)
        _refuse_problems(connection, found)
        if found and partitions not in (None, _usual_partitions(found)):
            raise SluiceError(
                f"the topics have {_usual_partitions(found)} partitions, not {partitions}; "
                + HOW_TO_GROW
            )
        partitions = partitions or _usual_partitions(found)
        missing = [name for name in topics.SETTINGS if name not in found]
        if missing:
            replicas = await _choose_replicas(admin, replicas)
            await _create(admin, [_new_topic(connection, n, partitions, replicas) for n in missing])
            await _wait_until_described(admin, connection)
    await pin_partitions(connection, partitions)
    await _wait_until_led(connection, missing, partitions)
    return missing


async def _wait_until_led(connection: Connection, names: list[str], partitions: int) -> None:
    """Until then a producer's first batch can be refused, and overtaken by its second."""
    if new := [TopicPartition(connection.topic(n), p) for n in names for p in range(partitions)]:
        async with connection.consumer(retry_backoff_ms=50) as consumer:
            await consumer.end_offsets(new)


async def pin_partitions(connection: Connection, partitions: int) -> None:
    """Record the number of partitions the first time, and refuse any other from then on.

    A cluster's state lies on the partition that its name hashed to. With another number, its
    events would go to a shard that has never heard of it.
    """
    layout = TopicPartition(connection.topic(topics.LAYOUT), 0)
    try:
        async with asyncio.timeout(_SETTLE_TIMEOUT_S):
            pinned = await _read_pinned(connection, layout)
            if pinned is None:
                value = orjson.dumps({"v": FORMAT, "partitions": partitions})
                async with connection.producer(enable_idempotence=False, acks="all") as producer:
                    await producer.send_and_wait(layout.topic, value, b"layout", layout.partition)
    except TimeoutError as error:
        raise KafkaFailed(f"{layout.topic} gave no answer at {connection.brokers}") from error
    if pinned not in (None, partitions):
        raise SluiceError(
            f"the topics have {partitions} partitions, but their state was built on {pinned}; "
            + HOW_TO_GROW
        )


async def _read_pinned(connection: Connection, layout: TopicPartition) -> int | None:
    async with connection.consumer(fetch_max_wait_ms=50) as consumer:
        consumer.assign([layout])
        if (await consumer.end_offsets([layout]))[layout] == 0:
            return None
        record = await consumer.getone()
    return int(require_known_format(record.value, layout.topic)["partitions"])


async def _describe(admin: AIOKafkaAdminClient, connection: Connection) -> dict[str, Topic]:
    names = {connection.topic(name): name for name in topics.SETTINGS}
    # Asking for them by name would create them, on a broker that creates topics on demand.
    layouts = {
        topic["topic"]: topic["partitions"]
        for topic in await admin.describe_topics()
        if topic["topic"] in names and topic["partitions"]
    }
    resources = [ConfigResource(ConfigResourceType.TOPIC, name) for name in layouts]
    found = {}
    for response in await admin.describe_configs(resources):
        for code, _, _, name, entries in response.resources:
            if code and not for_code(code).retriable:
                raise SluiceError(f"cannot read the settings of {name}: {for_code(code).__name__}")
            config = {entry[0]: entry[1] for entry in entries}
            found[names[name]] = Topic(
                len(layouts[name]), len(layouts[name][0]["replicas"]), config
            )
    return {name: found[name] for name in topics.SETTINGS if name in found}


def _usual_partitions(found: Mapping[str, Topic]) -> int:
    counts = Counter(topic.partitions for topic in found.values())
    return counts.most_common(1)[0][0] if counts else topics.DEFAULT_PARTITIONS


def _satisfies(key: str, actual: str, wanted: str) -> bool:
    return int(actual) >= int(wanted) if key == "max.message.bytes" else actual == wanted


def _refuse_problems(connection: Connection, found: Mapping[str, Topic]) -> None:
    if problems := list(find_problems(connection, found)):
        more = f" (and {len(problems) - 1} more problems)" if len(problems) > 1 else ""
        raise SluiceError(problems[0] + more)


async def _choose_replicas(admin: AIOKafkaAdminClient, asked: int | None) -> int:
    brokers = len((await admin.describe_cluster())["brokers"])
    if asked and asked > brokers:
        raise UsageError(f"{asked} replicas need as many brokers, and there are {brokers}")
    return asked or min(brokers, 3)


def _new_topic(connection: Connection, name: str, partitions: int, replicas: int) -> NewTopic:
    settings = topics.SETTINGS[name]
    in_sync = {"min.insync.replicas": str(min(replicas, 2))}
    config = {**settings.required, **settings.advised, **in_sync}
    return NewTopic(connection.topic(name), partitions, replicas, topic_configs=config)


async def _create(admin: AIOKafkaAdminClient, wanted: list[NewTopic]) -> None:
    for name, code, message in (await admin.create_topics(wanted)).topic_errors:
        if code not in (0, TopicAlreadyExistsError.errno):
            raise SluiceError(f"cannot create {name}: {message or for_code(code).__name__}")


async def _wait_until_described(admin: AIOKafkaAdminClient, connection: Connection) -> None:
    """The controller answers before the brokers have heard of the new topics."""
    for _ in range(_SETTLE_TIMEOUT_S * 10):
        if len(await _describe(admin, connection)) == len(topics.SETTINGS):
            return
        await asyncio.sleep(0.1)
    raise KafkaFailed(f"the new topics did not appear at {connection.brokers}; try again")
