"""The long fault run: `python -m tests.worker.long_run [--kills N] [--events N] [--seed N]`.

Three workers share four shards while compaction runs. They are killed in turn, at each step of
the commit, during restores and at random, and now and then one freezes or loses a request. The
events are spread over the faults. At the end the checker reads everything.
"""

import argparse
import random
import tempfile
import threading
import time
from collections import Counter
from itertools import count, islice
from pathlib import Path

from tests.support.broker import new_topics, running_kafka, wait_for
from tests.support.checker import CHANGELOGS, verify
from tests.support.wire import Sender, configure_topic
from tests.support.workload import workload
from tests.worker.faulty import COMMIT_STEPS
from tests.worker.forked import ForkedWorker
from tests.worker.stories import cluster_on

_PARTITIONS = 4
_WORKERS = 3
_SESSION_S = 2
_TRICKLE_PER_S = 200
_MAX_LAG = 20_000  # So that the events are decided among the faults, and not after the last.
_COMPACTION = {"segment.ms": 5_000, "min.cleanable.dirty.ratio": 0.3}
_KILLS = [*COMMIT_STEPS, "restoring", "random", "random"]
_OTHER_FAULTS = [("freeze", "cut"), ("freeze", "sent"), ("fail", "answer"), ("fail", "send")]


class Load(threading.Thread):
    """Sends up to `allowance` at full speed, and beyond it a trickle, so that commits never end."""

    def __init__(self, sender, events):
        super().__init__(daemon=True)
        self.sender, self.events = sender, events
        self.allowance = self.sent = 0
        self.finishing = False

    def run(self):
        while not self.finishing or self.sent < self.allowance:
            time.sleep(0.05)
            size = 500 if self.sent < self.allowance else _TRICKLE_PER_S // 20
            for event in islice(self.events, size):
                self.sender.queue(event)
            self.sent += size


class Fleet:
    def __init__(self, connection, directory, rng):
        self._connection, self._directory, self._rng = connection, directory, rng
        self._numbers = count()
        self.faults = Counter()
        self.workers = [self._start() for _ in range(_WORKERS)]

    def kill_one(self):
        """Only a worker that holds a shard, or is restoring one, is worth killing."""
        step = self._rng.choice(_KILLS)
        if step == "restoring":
            victim = self._start(fault=("kill", step))
            wait_for(lambda: victim.struck, "a restore")
        else:
            victim = self._strike("kill", step)
            self.workers[self.workers.index(victim)] = self._start()
        assert victim.kill() == -9
        self.faults[f"kill {step}"] += 1

    def upset_one(self):
        action, step = self._rng.choice(_OTHER_FAULTS)
        victim = self._strike(action, step)
        if action == "freeze":
            time.sleep(2 * _SESSION_S + 1)
            victim.thaw()
        self.faults[f"{action} {step}"] += 1

    def catch_up(self, lag):
        def close_enough():
            restored = sum(len(worker.shards()) for worker in self.workers) == _PARTITIONS
            series = [s for worker in self.workers for s in worker.samples("sluice_lag_records")]
            time.sleep(0.3)
            return (
                restored and len(series) == 4 * _PARTITIONS and sum(s.value for s in series) <= lag
            )

        wait_for(close_enough, "the workers to catch up", timeout_s=900)

    def _strike(self, action, step):
        while True:
            victim = wait_for(self._one_with_a_shard, "a worker with a shard")
            if step == "random":
                time.sleep(self._rng.random() / 2)
                return victim
            victim.arm(action, step)
            deadline = time.monotonic() + 3
            while not victim.struck and time.monotonic() < deadline:
                time.sleep(0.01)
            if not victim.disarm():
                return victim

    def _one_with_a_shard(self):
        for worker in self.workers:
            assert worker.running, f"a worker ended by itself:\n{worker.log.read_text()}"
        started = [worker for worker in self.workers if worker.logged("shard restored")]
        self._rng.shuffle(started)
        return next((worker for worker in started if worker.shards()), None)

    def _start(self, **options):
        log = self._directory / f"worker-{next(self._numbers)}.log"
        return ForkedWorker(self._connection, log, session_s=_SESSION_S, **options)


def run(address, directory, kills, events, seed):
    began = time.monotonic()
    connection = new_topics(address, partitions=_PARTITIONS)
    for changelog in CHANGELOGS:
        configure_topic(connection, changelog, _COMPACTION)
    clusters = [cluster_on(p, _PARTITIONS, skip) for p in range(_PARTITIONS) for skip in (0, 1)]
    # librdkafka's own partitioner, so that most events must be forwarded as well.
    sender = Sender(connection, partitioner="consistent_random", linger_ms=10)
    load = Load(sender, workload(clusters, seed))
    fleet = Fleet(connection, directory, random.Random(seed))
    load.start()
    for done in range(1, kills + 1):
        load.allowance = events * done // kills
        fleet.kill_one()
        if done % 10 == 0:
            fleet.upset_one()
            fleet.catch_up(_MAX_LAG)
            print(
                f"{time.monotonic() - began:4.0f} s: {done} kills, {load.sent} events", flush=True
            )
    load.finishing = True
    load.join()
    sender.flush()
    fleet.catch_up(0)
    print(f"{time.monotonic() - began:4.0f} s: checking", flush=True)
    checked = verify(sender, *(worker.wait_until_ready() for worker in fleet.workers))
    print("Faults:", ", ".join(f"{n} {fault}" for fault, n in sorted(fleet.faults.items())))
    print("Checked:", ", ".join(f"{n:,} {what}" for what, n in checked.items()))
    print(f"Nothing lost, doubled or changed. It took {time.monotonic() - began:.0f} s.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--events", type=int, default=1_000_000)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    directory = Path(tempfile.mkdtemp(prefix="sluice-long-run-"))
    print(f"The workers' logs go to {directory}", flush=True)
    with running_kafka() as kafka:
        run(kafka.address, directory, options.kills, options.events, options.seed)


if __name__ == "__main__":
    main()
