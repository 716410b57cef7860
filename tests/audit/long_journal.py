"""Measures `status` and `replay --verify --from` at the end of a long journal.

    python -m tests.audit.long_journal FILE [EVENTS]

The first call has the worker's own code decide the events, with no broker, and keeps in FILE the
records that it would commit, but for the changelogs. It stops at the worst moment: just before a
checkpoint. Each call then loads FILE into a new broker and times the commands.
"""

import pickle
import random
import resource
import sys
import time
from collections import Counter
from itertools import count, repeat
from pathlib import Path

import orjson

from streams.events.decode import decode
from streams.kafka import topics
from streams.memory import collect_less_often
from streams.worker.batch import Batch
from streams.worker.cluster import Cluster, new_rows
from streams.worker.state import Progress
from tests.audit.histories import START, node, queue, set_up
from tests.support.broker import new_topics, running_kafka
from tests.support.commands import sluice
from tests.support.wire import Sender

NODES, PODS, QUEUES, GANGS = 1_000, 30_000, 20, 1_000
_BATCH = 2_000
_BUSY = 300_000


def events(at_least):
    """Ticks, which are cheap to decide, make the length. Then pods and gangs come and go."""
    yield from repeat({"type": "tick"}, max(at_least - _BUSY, 0))
    rng = random.Random(0)
    nodes = [node(f"n{n}", 64, reclaimPool=16) for n in range(NODES)]
    yield from set_up(*nodes, *(queue(f"q{n}", 200) for n in range(QUEUES)))
    for n in count():
        requests = {"cpu": rng.choice(["500m", 1, 2]), "memory": "2Gi"}
        place = {"node": f"n{rng.randrange(NODES)}", "requests": requests, "reclaimed": n % 3 == 0}
        yield {"type": "pod.updated", "uid": f"p{n}", **place}
        if n >= PODS:
            yield {"type": "pod.deleted", "uid": f"p{n - PODS}"}
        if n % 24 == 0:
            gang, tasks = n // 24, [{"requests": {"cpu": 2}}]
            yield {
                "type": "gang.submitted",
                "gang": f"g{gang}",
                "queue": f"q{gang % QUEUES}",
                "tasks": tasks,
            }
            if gang >= GANGS:
                yield {"type": "gang.finished", "gang": f"g{gang - GANGS}"}


def batches(at_least):
    cluster, source, ends = Cluster("default", new_rows(), Progress()), events(at_least), Counter()
    batch = Batch(0)
    cluster.add_to_index(batch, ends)
    while True:
        raws, began = [orjson.dumps(next(source)) for _ in range(_BATCH)], time.thread_time()
        for raw in raws:
            cluster.decide(decode(raw), raw, START * 1000 + cluster.engine.position, batch)
        cluster.progress.replay_s += time.thread_time() - began
        for rows in cluster.rows.values():
            rows.changed.clear()
        cluster.cut(batch, ends)
        is_last = batch.counts.checkpoints and cluster.engine.position >= at_least
        left_out = (
            topics.STATE,
            *([topics.CHECKPOINTS, topics.CHECKPOINT_INDEX] if is_last else []),
        )
        records = [
            (t, r[1]) for (t, _), rs in batch.records.items() if t not in left_out for r in rs
        ]
        ends.update(topic for topic, _ in records)
        yield records
        if is_last:
            return
        batch = Batch(0)


def build(path, at_least):
    collect_less_often()
    with path.with_suffix(".part").open("wb") as file:
        for records in batches(at_least):
            pickle.dump(records, file)
    path.with_suffix(".part").rename(path)


def measure(path):
    with running_kafka() as kafka, path.open("rb") as file:
        connection = new_topics(kafka.address, partitions=1)
        sender = Sender(connection, message_max_bytes=4 << 20, compression_type="lz4")
        while file.peek(1):
            for topic, value in pickle.load(file):
                sender.queue_raw(topic, value, "default")
            sender.flush()
            sender.acknowledged.clear()
        for arguments in [["status"], ["replay", "--verify", "--from", "latest"]] * 3:
            began, used = time.monotonic(), resource.getrusage(resource.RUSAGE_CHILDREN)
            result = sluice(connection, *arguments, "--output", "text")
            cpu_s = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - sum(used[:2])
            print(f"{' '.join(arguments)}: {time.monotonic() - began:.1f} s, {cpu_s:.1f} s of CPU")
            print(" ", (result.stdout or result.stderr).partition("\n")[0], flush=True)


if __name__ == "__main__":
    kept = Path(sys.argv[1])
    if not kept.exists():
        build(kept, int(sys.argv[2]) if sys.argv[2:] else 5_000_000)
    measure(kept)
