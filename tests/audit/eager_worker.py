"""`sluice worker`, with a checkpoint every few hundred events."""

from streams.cli.main import main
from streams.worker import cluster

if __name__ == "__main__":
    cluster.CHECKPOINT_AFTER_S = 0.01
    main()
