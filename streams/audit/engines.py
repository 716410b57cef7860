"""One engine for each cluster in a stream of events."""

from streams.audit.checkpoint_lines import Assembler, part_in
from streams.audit.state import engine_from
from streams.engine import Engine
from streams.events.decode import Envelope
from streams.events.outputs import Output


class Engines:
    """A checkpoint in the stream, as an export may begin with, replaces its cluster's state."""

    def __init__(self) -> None:
        self.by_cluster: dict[str, Engine] = {}
        self._checkpoints = Assembler()

    def apply(self, envelope: Envelope) -> list[Output]:
        if envelope.event is None and (part := part_in(envelope)):
            if (rows := self._checkpoints.add(part)) is not None:
                self.by_cluster[part.cluster] = engine_from(part.cluster, rows)
            return []
        engine = self.by_cluster.get(envelope.cluster)
        if engine is None:
            self._checkpoints.require_whole()
            engine = self.by_cluster[envelope.cluster] = Engine(envelope.cluster)
        return engine.apply(envelope)

    def finish(self) -> None:
        """Raise `Damaged` if the stream ended inside a checkpoint."""
        self._checkpoints.require_whole()
