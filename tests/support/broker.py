"""A real broker for the session, and fresh topics for each test.

In a conftest.py: `from tests.support.broker import broker, connection, prefix`.
"""

import asyncio
import tempfile
import time
import uuid
from contextlib import contextmanager
from pathlib import Path

import pytest

from streams.dev.broker import LocalKafka
from streams.kafka.admin import create_topics
from streams.kafka.connection import Connection

# Compaction, and the end of a dead producer's transaction, come soon enough to be tested.
PROMPT = {
    "log.cleaner.backoff.ms": 500,
    "transaction.abort.timed.out.transaction.cleanup.interval.ms": 1000,
}
_shared = pytest.StashKey[LocalKafka]()


@contextmanager
def running_kafka(**options):
    """A throwaway cluster; takes the options of `LocalKafka`."""
    options["properties"] = PROMPT | options.get("properties", {})
    with tempfile.TemporaryDirectory(prefix="sluice-test-") as directory:
        kafka = LocalKafka(Path(directory), **options)
        try:
            kafka.start()
            yield kafka
        finally:
            kafka.kill()


@pytest.fixture(scope="session")
def broker(pytestconfig):
    """One per process, however many conftest files import this fixture."""
    if _shared not in pytestconfig.stash:
        manager = running_kafka()
        pytestconfig.stash[_shared] = manager.__enter__()
        pytestconfig.add_cleanup(lambda: manager.__exit__(None, None, None))
    return pytestconfig.stash[_shared]


@pytest.fixture
def prefix():
    return new_prefix()


@pytest.fixture
def connection(broker, prefix):
    """Settings for new topics with two partitions."""
    return new_topics(broker.address, prefix)


def new_prefix():
    return f"t{uuid.uuid4().hex[:10]}"


def new_topics(address, prefix=None, partitions=2):
    connection = Connection(address, prefix or new_prefix())
    asyncio.run(create_topics(connection, partitions))
    return connection


def wait_for(condition, what="the condition", timeout_s=120):
    """Return the first true value of `condition()`."""
    deadline = time.monotonic() + timeout_s
    while True:
        began = time.monotonic()
        if value := condition():
            return value
        assert time.monotonic() < deadline, f"waited {timeout_s} s for {what}"
        # A costly condition is tried less often, or it would starve what it waits for.
        time.sleep(min(max(0.05, time.monotonic() - began), 2))


def wait_for_log(child, text, timeout_s=120):
    """If the process ends without having logged `text`, fail at once and show its log."""
    wait_for(lambda: not child.running or text in child.log.read_text(), repr(text), timeout_s)
    assert text in child.log.read_text(), child.log.read_text()
