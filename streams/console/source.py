"""Where the console's knowledge comes from: a journal, and the replays of it that are kept."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import NamedTuple

from streams.audit.history import NOW, Journal, Moment, NotFound
from streams.audit.story import Kind, Story, tell
from streams.console.jobs import Jobs
from streams.console.replica import Replica
from streams.errors import SluiceError
from streams.events.base import did_you_mean, quoted
from streams.worker import logs

_FOLLOWED = 16
_PAST_MOMENTS = 4
_STORIES = 64
_SURVEY_EVERY_S = 1
_SILENCE_S = 10


class Told(NamedTuple):
    story: Story
    position: int  # Of the cluster, when the telling began.


class Source:
    """It opens the journal in the background, so the page can say what keeps it from doing so."""

    def __init__(self, name: str, open_journal: Callable[[], Journal]) -> None:
        self.name = name
        self.clusters: list[str] | None = None  # None until the journal has answered.
        self._journal: Journal | None = None
        self._failure: str | None = None
        self._heard_at = time.monotonic()
        self._followed = Jobs[Replica](_FOLLOWED, Replica.close)
        self._past = Jobs[Replica](_PAST_MOMENTS)
        self._stories = Jobs[Told](_STORIES)
        threading.Thread(target=self._survey, args=(open_journal,), daemon=True).start()

    @property
    def problem(self) -> str | None:
        """Why what is shown may be out of date. Without a broker, clients wait and say nothing."""
        silent_s = time.monotonic() - self._heard_at
        if self._failure is None and silent_s > _SILENCE_S:
            return f"{self.name} has not answered for {silent_s:.0f} s"
        return self._failure

    def replica(self, cluster: str, moment: Moment) -> Future[Replica]:
        work = partial(Replica, self._journal_with(cluster), cluster, moment)
        if moment == NOW:
            return self._followed.get(cluster, work, lambda replica: replica.is_broken)
        # A moment that the cluster's clock had not come to may still change.
        due_ms = moment.time_ms or 0
        return self._past.get((cluster, moment), work, lambda r: r.engine.clock_ms < due_ms)

    def story(self, replica: Replica, name: str, kind: Kind | None, moment: Moment) -> Future[Told]:
        cluster, position = replica.engine.cluster, replica.engine.position
        journal = self._journal_with(cluster)
        return self._stories.get(
            (cluster, name, kind, moment),
            lambda: Told(tell(journal, cluster, name, moment, kind), position),
            lambda told: told.position != position,
        )

    def _journal_with(self, cluster: str) -> Journal:
        clusters = self.clusters or []
        if self._journal is None or cluster not in clusters:
            hint = did_you_mean(cluster, clusters)
            raise NotFound(f"the journal has no cluster {quoted(cluster)}{hint}")
        return self._journal

    def _survey(self, open_journal: Callable[[], Journal]) -> None:
        while True:
            try:
                self._journal = self._journal or open_journal()
                self.clusters = self._journal.clusters()
                self._failure, self._heard_at = None, time.monotonic()
            except (SluiceError, OSError) as error:
                if self._failure is None:
                    logs.warning("cannot read the journal", error=str(error))
                self._failure = str(error)
            time.sleep(_SURVEY_EVERY_S)
