"""Whether the brokers and the topics are fit for the guarantee."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from streams.kafka import topics
from streams.kafka.admin import Topic, find_problems
from streams.kafka.connection import Connection, Unreachable
from streams.worker.doctor.findings import Finding, counted, some


async def check_brokers(connection: Connection) -> Finding:
    """Raise `Unreachable` if none answers."""
    addresses, silent = await connection.check(), []
    for address in addresses:
        try:
            await replace(connection, brokers=address).check()
        except Unreachable:
            silent.append(address)
    if silent:
        remedy = "check the network, and that advertised.listeners names what clients can reach"
        return Finding("brokers", "problem", f"no answer from {some(silent)}; {remedy}")
    return Finding("brokers", "ok", f"answering at {', '.join(addresses)}")


def check_presence(
    connection: Connection, found: Mapping[str, Topic], layouts: Sequence[Any]
) -> Finding:
    if missing := [connection.topic(name) for name in topics.SETTINGS if name not in found]:
        message = f"missing, or hidden from this user: {some(missing)}; run `sluice topics create`"
        return Finding("topics", "problem", message)
    if offline := [t["topic"] for t in layouts if any(p["leader"] < 0 for p in t["partitions"])]:
        message = f"partitions have no leader in {some(offline)}; start the brokers that hold them"
        return Finding("topics", "problem", message)
    shards = counted(found[topics.STATE].partitions, "partition")
    return Finding("topics", "ok", f"all {len(found)} exist, with {shards}")


def check_settings(connection: Connection, found: Mapping[str, Topic]) -> list[Finding]:
    unfit = [Finding("settings", "problem", text) for text in find_problems(connection, found)]
    unfit += _retention(connection, found)
    return unfit or [Finding("settings", "ok", "all are as the guarantee needs them")]


def _retention(connection: Connection, found: Mapping[str, Topic]) -> Iterator[Finding]:
    for name, topic in found.items():
        for key, advised in topics.SETTINGS[name].advised.items():
            if key.startswith("retention.") and topic.config.get(key, advised) != advised:
                yield Finding(
                    "settings",
                    "warning",
                    f"{connection.topic(name)} has {key}={topic.config[key]}, so old decisions "
                    "cannot be replayed or explained; to keep them, run `kafka-configs.sh --alter "
                    f"--topic {connection.topic(name)} --add-config {key}={advised}`",
                )


def check_replicas(
    connection: Connection, found: Mapping[str, Topic], layouts: Sequence[Any]
) -> Finding:
    lagging = [
        t["topic"]
        for t in layouts
        if any(len(p["isr"]) < len(p["replicas"]) for p in t["partitions"])
    ]
    thin = [
        connection.topic(name)
        for name, topic in found.items()
        if min(topic.replicas, int(topic.config.get("min.insync.replicas", 1))) < 2
    ]
    if lagging:
        message = f"replicas are out of sync in {some(lagging)}; bring their brokers back"
        return Finding("replicas", "warning", message)
    if thin:
        return Finding(
            "replicas",
            "warning",
            f"one copy confirms a write to {some(thin)}, so a lost disk can lose decisions; "
            "in production use 3 replicas and min.insync.replicas=2",
        )
    return Finding("replicas", "ok", "all are in sync, and each write needs two or more")
