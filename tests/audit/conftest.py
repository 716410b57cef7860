import json
from itertools import islice

import pytest

from tests.audit.eager_worker import EAGER
from tests.audit.histories import saved, sluice
from tests.support.broker import broker, connection, new_topics, prefix
from tests.support.checker import wait_until_decided
from tests.support.wire import Sender
from tests.support.workers import WorkerProcess, start_worker
from tests.support.workload import workload

__all__ = ["broker", "connection", "prefix", "saved", "sluice", "start_worker"]

CLUSTERS = ["a", "b", "é/東京"]
_POD = {"type": "pod.updated", "cluster": "a", "uid": "odd", "requests": {"cpu": 1}}
_ORPHAN = {
    "apiVersion": "sluicegate/v1",
    "kind": "ResourcePool",
    "metadata": {"name": "/no/parent"},
}
# Records whose bytes an export cannot simply print.
AWKWARD = [
    b"\xff\xfe not text\n",
    b"",
    json.dumps(_POD, indent=2).encode(),
    b"\xef\xbb\xbf" + json.dumps(_POD).encode() + b"\r\n",
    json.dumps(
        {"specversion": "1.0", "type": "tick", "id": "ce", "data": {"cluster": "a"}}
    ).encode(),
    json.dumps({"type": "config.applied", "cluster": "a", "object": _ORPHAN}).encode(),
    json.dumps(_POD | {"journal": {"position": 1, "hash": "00"}}).encode(),
    json.dumps({"type": "checkpoint", "cluster": "a", "v": 1}).encode(),
    json.dumps({"type": "record.raw", "cluster": "a", "base64": "e30=", "error": "no"}).encode(),
    json.dumps(
        {"type": "tick", "cluster": "wall", "id": "ahead", "time": "2999-01-01T00:00:00Z"}
    ).encode(),
    json.dumps({"type": "snapshot.requested", "cluster": "wall"}).encode(),
    json.dumps(_POD | {"name": "x" * 1_200_000}).encode(),
]


@pytest.fixture(scope="session")
def decided(broker, tmp_path_factory):
    """Topics on which a worker has decided a few thousand events, and stopped. Do not write."""
    connection = new_topics(broker.address)
    log = tmp_path_factory.mktemp("audit") / "worker.log"
    worker = WorkerProcess(connection, log, **EAGER)
    try:
        sender, events = (
            Sender(connection, message_max_bytes=4 << 20),
            workload(CLUSTERS, clock="events"),
        )
        for awkward in (AWKWARD[:6], AWKWARD[6:], [], []):
            sender.send(islice(events, 900), "tasks")
            for value in awkward:
                sender.send_raw("tasks", value, "wall" if b'"wall"' in value else "a")
            # The decoder keeps only the start of a huge record, so the checker would not know it.
            wait_until_decided(connection, [a for a in sender.acknowledged if len(a[2]) < 1 << 20])
        for cluster in CLUSTERS:
            sender.send([{"type": "snapshot.requested", "cluster": cluster, "id": "last"}], "tasks")
        wait_until_decided(connection, sender.acknowledged[-3:])
    finally:
        worker.stop()
    return connection


@pytest.fixture
def on(sluice):
    """`on(connection, *arguments)` runs a command against these topics."""
    return lambda c, *arguments: sluice(*arguments, "--brokers", c.brokers, "--prefix", c.prefix)
