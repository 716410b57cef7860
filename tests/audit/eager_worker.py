"""`sluice worker`, with a checkpoint every 200 events or so, however fast the machine is."""

import math
from pathlib import Path

from streams.cli.main import main
from streams.worker.cluster import Cluster

# The options of a `WorkerProcess` that runs this.
EAGER = {
    "module": "tests.audit.eager_worker",
    "env": {"PYTHONPATH": str(Path(__file__).parents[2])},
}
_cut = Cluster.cut


def cut(cluster, batch, log_ends):
    stretches, before = cluster.engine.position // 200, getattr(cluster, "stretches", 0)
    cluster.stretches, cluster.progress.replay_s = stretches, math.inf if stretches > before else 0
    _cut(cluster, batch, log_ends)


if __name__ == "__main__":
    Cluster.cut = cut
    main()
