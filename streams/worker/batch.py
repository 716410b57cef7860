"""What one transaction publishes."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from streams.engine import Engine
from streams.events.outputs import EvictGang, EvictPod, GangAdmitted, Output

# With how many milliseconds the gang waited, if this is its first admission.
Decision = tuple[GangAdmitted | EvictGang | EvictPod, int | None]
Headers = list[tuple[str, bytes]]
Record = tuple[bytes, bytes | None, Headers]
_NO_HEADERS: Headers = []

# Deciding pauses at either bound until the batch is cut, so memory is flat however long the lag.
_MAX_EVENTS = 20_000
_MAX_BYTES = 8 << 20


@dataclass
class Counts:
    events: int = 0
    unknown_fields: int = 0
    forwarded: int = 0
    checkpoints: int = 0
    outputs: Counter[str] = field(default_factory=Counter)  # By type.
    decisions: list[Decision] = field(default_factory=list)

    def note(self, output: Output, engine: Engine) -> None:
        self.outputs[output.type] += 1
        if type(output) is GangAdmitted:
            gang = engine.tables.gangs.get(output.gang) if output.attempt == 1 else None
            self.decisions.append((output, gang.admitted_ms - gang.submitted_ms if gang else None))
        elif type(output) is EvictGang or type(output) is EvictPod:
            self.decisions.append((output, None))

    def add(self, other: "Counts") -> None:
        """All but the decisions, which are tallied and not kept."""
        for name, count in vars(other).items():
            if name != "decisions":
                setattr(self, name, getattr(self, name) + count)


class Batch:
    def __init__(self, partition: int) -> None:
        self.partition = partition
        self.records: defaultdict[tuple[str, int], list[Record]] = defaultdict(list)
        self.counts = Counts()
        self.size_bytes = 0

    @property
    def full(self) -> bool:
        return self.size_bytes >= _MAX_BYTES or self.counts.events >= _MAX_EVENTS

    def add(
        self,
        topic: str,
        key: bytes,
        value: bytes | None,
        headers: Headers = _NO_HEADERS,
        partition: int | None = None,
    ) -> None:
        where = (topic, self.partition if partition is None else partition)
        self.records[where].append((key, value, headers))
        self.size_bytes += len(value or b"")
