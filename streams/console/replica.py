"""The console's own copy of a cluster, made by deciding its journal again."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any, TypeVar, get_args

from msgspec.structs import replace

from streams.audit.history import NOW, Journal, Mark, Moment, marks_before, play
from streams.audit.topics import TopicJournal
from streams.engine import Engine
from streams.errors import SluiceError
from streams.events.outputs import EventRejected, Output, OutputStream, Snapshot
from streams.worker import logs

T = TypeVar("T")

RECENT_OUTPUTS = 1_000  # Of each topic, so that a flood of decisions hides no eviction.
_KEPT_OF_REJECTED = 1_024
_ENOUGH_FOR_A_FEED = 100
_EVENTS_PER_TURN = 500
_RETRY_S = 2


class Replica:
    """Making one blocks. From then on, read it only while holding `lock`."""

    def __init__(self, journal: Journal, cluster: str, moment: Moment) -> None:
        self.lock = threading.Lock()
        self.is_live = False
        self.problem: str | None = None  # Why it does not follow just now.
        self.is_broken = False
        self._stop = threading.Event()
        self._derived: dict[Callable[[Engine], Any], Any] = {}
        marks = marks_before(journal, cluster, moment)
        self.start_ms = _start_of(journal, cluster, marks[0])
        # Just after a checkpoint the feed would be empty, so then the one before it is used.
        for mark in reversed(marks[-2:]):
            self._replay(journal, cluster, mark, moment)
            if self.engine.seq - mark.seq >= _ENOUGH_FOR_A_FEED:
                break
        if moment == NOW and isinstance(journal, TopicJournal):
            self.is_live = True
            threading.Thread(target=self._follow, args=(journal,), daemon=True).start()

    @property
    def now_ms(self) -> int:
        """A quiet cluster's clock stands still, though its waits and timers run on."""
        if self.is_live and self.engine.settings.clock == "wall":
            return max(self.engine.clock_ms, time.time_ns() // 10**6)
        return self.engine.clock_ms

    def derived(self, derive: Callable[[Engine], T]) -> T:
        """`derive(engine)`, worked out once for each state."""
        if derive not in self._derived:
            self._derived[derive] = derive(self.engine)
        result: T = self._derived[derive]
        return result

    def close(self) -> None:
        self._stop.set()

    def _replay(self, journal: Journal, cluster: str, mark: Mark, moment: Moment) -> None:
        self.engine = journal.engine(cluster, mark)
        self.recent = {s: deque[Output](maxlen=RECENT_OUTPUTS) for s in get_args(OutputStream)}
        for step in play(self.engine, journal.events(cluster, mark), moment):
            self._remember(step.outputs)

    def _remember(self, outputs: Iterable[Output]) -> None:
        for output in outputs:
            if type(output) is EventRejected:
                output = replace(output, original=output.original[:_KEPT_OF_REJECTED])
            if type(output) is not Snapshot:
                self.recent[output.stream].append(output)

    def _follow(self, journal: TopicJournal) -> None:
        while not self._stop.is_set():
            try:
                self._keep_up(journal)
            except SluiceError as error:
                self.problem = str(error)
                self._stop.wait(_RETRY_S)
            except Exception as error:
                logs.warning("replay failed", cluster=self.engine.cluster, error=repr(error))
                self.problem, self.is_broken = f"the replay failed: {error!r}", True
                return

    def _keep_up(self, journal: TopicJournal) -> None:
        for envelopes in journal.follow(self.engine.cluster, self.engine.position, self._stop):
            self.problem = None
            for start in range(0, len(envelopes), _EVENTS_PER_TURN):
                with self.lock:
                    self._derived.clear()
                    for envelope in envelopes[start : start + _EVENTS_PER_TURN]:
                        self._remember(self.engine.apply(envelope))
                time.sleep(0.001)  # Locks are not fair, and a request may be waiting.


def _start_of(journal: Journal, cluster: str, first: Mark) -> int:
    times = (e.time_ms for e in journal.events(cluster, first) if e.event and e.time_ms)
    return first.clock_ms or next(times, 0)
