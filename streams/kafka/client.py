"""The Python client: publish events, and follow what is decided. See docs/client.md."""

from streams.kafka.connection import Connection, KafkaFailed, Unreachable
from streams.kafka.following import Follower, Opaque, follow
from streams.kafka.publishing import Publisher, publisher

__all__ = [
    "Connection",
    "Follower",
    "KafkaFailed",
    "Opaque",
    "Publisher",
    "Unreachable",
    "follow",
    "publisher",
]
