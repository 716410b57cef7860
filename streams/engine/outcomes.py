"""What a gate may decide about a gang. The lifecycle carries it out."""

from typing import Protocol

from streams.engine.evictions import Asker
from streams.engine.rows import Gang, GangEviction


class Outcomes(Protocol):
    def quota_reserved(self, gang: Gang) -> None:
        """The gang has left its queue's line, and holds its reservation."""

    def pool_passed(self, gang: Gang) -> None:
        """The gang has left its lane, having passed the pool's admitters."""

    def preempt(self, gang: Gang, eviction: GangEviction, asker: Asker) -> bool:
        """Make a holder leave. False if a dry run or the rate limit means that it stays."""
