"""The topics: their names without the prefix, their settings, and who is on which partition."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

from aiokafka.partitioner import murmur2

INPUTS = ("config", "nodes", "pods", "tasks")  # In the order that settles ties of time.
OUTPUTS = ("decisions", "evictions", "rejects")
JOURNAL = "journal"
CHECKPOINTS = "checkpoints"
CHECKPOINT_INDEX = "checkpoint-index"
HELD = "held"  # The events of halted clusters.
KUBE = "kube"  # What each Kubernetes bridge has published.
LAYOUT = "layout"  # One record: the number of partitions that the state was built on.

# Each topic in a transaction costs a marker, so only the tables meant for other readers have a
# changelog to themselves.
PUBLIC_TABLES = ("pool_allocation", "queue_usage")
STATE = "table.state"
CHANGELOGS = (STATE, *(f"table.{table}" for table in PUBLIC_TABLES))

# Every busy shard pays for its own transactions, so few are better than many.
DEFAULT_PARTITIONS = 4
MAX_MESSAGE_BYTES = 8 << 20


@dataclass(frozen=True)
class TopicSettings:
    required: Mapping[str, str]  # The guarantee rests on these, so a worker checks them.
    advised: Mapping[str, str]  # Set at creation; an operator may change them.


_SAFE = {"unclean.leader.election.enable": "false"}
_LOG = {**_SAFE, "cleanup.policy": "delete"}
_ROOMY = {"max.message.bytes": str(MAX_MESSAGE_BYTES)}
_FOR_EVER = {"retention.ms": "-1", "retention.bytes": "-1"}
# The open segment is never compacted, and a restore reads all of it.
_SMALL_SEGMENTS = {"segment.bytes": str(32 << 20), "segment.ms": "3600000"}
_COMPACTED = TopicSettings({**_SAFE, **_ROOMY, "cleanup.policy": "compact"}, _SMALL_SEGMENTS)
_ARCHIVE = TopicSettings(_LOG | _ROOMY, _FOR_EVER)

SETTINGS: Mapping[str, TopicSettings] = {
    **dict.fromkeys(
        INPUTS, TopicSettings({**_LOG, **_ROOMY, "message.timestamp.type": "LogAppendTime"}, {})
    ),
    **dict.fromkeys(OUTPUTS, TopicSettings(_LOG | _ROOMY, {})),
    **dict.fromkeys((JOURNAL, CHECKPOINTS, CHECKPOINT_INDEX), _ARCHIVE),
    HELD: TopicSettings(_LOG | _ROOMY | _FOR_EVER, {}),
    **dict.fromkeys((*CHANGELOGS, KUBE, LAYOUT), _COMPACTED),
}


def changelog_of(table: str) -> str:
    return f"table.{table}" if table in PUBLIC_TABLES else STATE


@lru_cache(maxsize=4096)
def partition_of(cluster: str, partitions: int) -> int:
    """Where Java's producer would put a record with this key."""
    return int(murmur2(cluster.encode()) & 0x7FFFFFFF) % partitions
