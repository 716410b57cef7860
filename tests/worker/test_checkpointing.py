"""When a cluster gets a checkpoint, and where it tells a reader to go on."""

import json
from collections import defaultdict

import pytest

from streams.kafka import topics
from streams.kafka.checkpoints import decode_checkpoint
from streams.worker.arrival import Arrival
from streams.worker.cluster import CHECKPOINT_AFTER_S
from streams.worker.decider import Decider

LOG_ENDS = {name: 100 + n for n, name in enumerate(topics.SETTINGS)}


@pytest.fixture
def decider():
    return Decider(0, 1, defaultdict(dict), LOG_ENDS, {})


def checkpoints_after_an_event(decider):
    decider.take(Arrival(json.dumps({"type": "snapshot.requested"}).encode(), None, 5, ("pods", 0)))
    records = decider.cut().records[topics.CHECKPOINT_INDEX, 0]
    return [decode_checkpoint(value) for _, value, _ in records]


def test_a_new_cluster_is_listed_once(decider):
    [first] = checkpoints_after_an_event(decider)
    assert (first.position, first.seq, first.chunks) == (0, 0, 0)
    assert first.journal_offset == LOG_ENDS["journal"]
    assert first.output_offsets == {name: LOG_ENDS[name] for name in topics.OUTPUTS}
    assert checkpoints_after_an_event(decider) == []


@pytest.mark.parametrize(
    ("field", "change"), [("replay_s", CHECKPOINT_AFTER_S), ("checkpointed_at_s", -86_400)]
)
def test_enough_work_or_a_day_brings_one_checkpoint(decider, field, change):
    checkpoints_after_an_event(decider)
    progress = decider.clusters["default"].progress
    setattr(progress, field, getattr(progress, field) + change)

    [checkpoint] = checkpoints_after_an_event(decider)
    assert (checkpoint.position, checkpoint.seq, checkpoint.clock_ms) == (2, 2, 5)
    assert (checkpoint.chunks, checkpoint.hash) == (1, progress.hash)
    assert checkpoints_after_an_event(decider) == []
