import pytest

from tests.kube.harness import Site, install
from tests.support.broker import broker, new_topics  # noqa: F401
from tests.support.kubernetes import control_plane  # noqa: F401
from tests.support.workers import WorkerProcess


@pytest.fixture(scope="session")
def bridge_kubeconfig(control_plane):  # noqa: F811
    return install(control_plane)


@pytest.fixture(scope="module")
def decided(broker, tmp_path_factory):  # noqa: F811
    """Topics with a worker on them."""
    connection = new_topics(broker.address, partitions=1)
    worker = WorkerProcess(connection, tmp_path_factory.mktemp("worker") / "worker.log")
    yield connection
    worker.kill()
    print(worker.log.read_text()[-6000:])


@pytest.fixture
def site(decided, control_plane, bridge_kubeconfig, tmp_path):  # noqa: F811
    site = Site(control_plane, bridge_kubeconfig, decided, tmp_path)
    yield site
    site.close()
