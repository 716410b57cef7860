"""What every part of the engine shares: the tables, the clock, the settings and the way out."""

from msgspec.structs import replace

from streams.engine.rows import Gang, Progress
from streams.engine.tables import Tables
from streams.engine.timers import Timers
from streams.events.manifests.settings import SettingsSpec
from streams.events.outputs import GangWaiting, Output, WaitReason
from streams.events.times import format_time

PROGRESS = "progress"


class Context:
    def __init__(self, cluster: str, tables: Tables, settings: SettingsSpec) -> None:
        self.cluster = cluster
        self.tables = tables
        self.settings = settings
        self.timers = Timers(tables.timers)
        self.progress = tables.progress.get(PROGRESS) or Progress()
        self.now_ms = self.progress.clock_ms
        self.event_ms = self.now_ms  # While timers catch up with an event, `now_ms` is earlier.
        self.cause = ""
        self.outputs: list[Output] = []
        self._waits: dict[int, tuple[Gang, GangWaiting]] = {}

    def emit(self, output: Output) -> None:
        self.progress.seq = output.seq = self.progress.seq + 1
        output.cluster = self.cluster
        output.id = f"{self.cluster}:{output.seq}"
        output.time = format_time(self.now_ms)
        output.cause = self.cause
        self.outputs.append(output)

    def save(self, gang: Gang) -> None:
        self.tables.gangs[gang.id] = gang

    def reason_of(self, gang: Gang) -> WaitReason | None:
        """The reason that the gang will have been told when this settling ends."""
        wait = self._waits.get(gang.order)
        return wait[1].reason if wait else gang.reason

    def tell(self, gang: Gang, why: GangWaiting) -> None:
        """Say why a gang waits. Only the last word of a settling goes out, if it is news."""
        self._waits[gang.order] = (gang, why)

    def untell(self, gang: Gang) -> None:
        self._waits.pop(gang.order, None)

    def emit_waits(self) -> None:
        if not self._waits:
            return
        for order in sorted(self._waits):
            gang, why = self._waits[order]
            if why.reason is not gang.reason:
                gang.reason = why.reason
                self.save(gang)
                self.emit(replace(why, gang=gang.id, pool=gang.pool, queue=gang.queue))
        self._waits.clear()


def waiting(reason: WaitReason, message: str) -> GangWaiting:
    """A reason, not yet addressed to a gang."""
    return GangWaiting("", reason, message)
