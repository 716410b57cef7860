import pytest

from tests.support.broker import broker, connection, new_topics, prefix  # noqa: F401
from tests.support.workers import WorkerProcess, start_worker  # noqa: F401


@pytest.fixture(scope="session")
def served(broker, tmp_path_factory):  # noqa: F811
    """Topics with a worker. Each test takes a cluster of its own."""
    topics = new_topics(broker.address)
    worker = WorkerProcess(topics, tmp_path_factory.mktemp("worker") / "log")
    worker.wait_until_ready()
    yield topics
    worker.kill()


@pytest.fixture
def cluster(prefix):  # noqa: F811
    return prefix
