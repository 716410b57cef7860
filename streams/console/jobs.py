"""Slow work, done once in the background and shared by all who ask for it."""

import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from typing import Generic, TypeVar

T = TypeVar("T")

_AT_ONCE = 2
_MIN_REST_S = 1.0
_REST_PER_WORK = 10  # So a page that is left open costs a tenth of a core at most.


class _Job(Generic[T]):
    def __init__(self, work: Callable[[], T], turns: threading.Semaphore) -> None:
        self.future = Future[T]()
        self.successor: _Job[T] | None = None
        self.rests_until = 0.0
        # A daemon, unlike an executor's thread: a reading of Kafka that hangs must not delay exit.
        threading.Thread(target=self._run, args=(work, turns), daemon=True).start()

    def _run(self, work: Callable[[], T], turns: threading.Semaphore) -> None:
        with turns:
            if not self.future.set_running_or_notify_cancel():
                return
            began = time.thread_time()
            try:
                result = work()
            except Exception as error:
                self._rest(began)
                self.future.set_exception(error)
            else:
                self._rest(began)
                self.future.set_result(result)

    def _rest(self, began: float) -> None:
        rest_s = max(_MIN_REST_S, _REST_PER_WORK * (time.thread_time() - began))
        self.rests_until = time.monotonic() + rest_s


class Jobs(Generic[T]):
    """Keeps the results that were last asked for. Call it from one thread."""

    def __init__(self, kept: int, release: Callable[[T], None] = lambda _: None) -> None:
        self._kept, self._release = kept, release
        self._jobs = OrderedDict[Hashable, _Job[T]]()
        self._turns = threading.Semaphore(_AT_ONCE)

    def get(
        self, key: Hashable, work: Callable[[], T], is_outdated: Callable[[T], bool]
    ) -> Future[T]:
        """A failure or an outdated result is done again, and stands until that has finished."""
        job = self._jobs.pop(key, None) or _Job(work, self._turns)
        if job.successor and job.successor.future.done():
            self._drop(job.future)
            job = job.successor
        rested = job.future.done() and time.monotonic() > job.rests_until and not job.successor
        if rested and (job.future.exception() or is_outdated(job.future.result())):
            job.successor = _Job(work, self._turns)
        self._jobs[key] = job
        if len(self._jobs) > self._kept:
            _, oldest = self._jobs.popitem(last=False)
            for each in filter(None, (oldest, oldest.successor)):
                self._drop(each.future)
        return job.future

    def _drop(self, future: Future[T]) -> None:
        if not future.cancel():
            future.add_done_callback(lambda done: done.exception() or self._release(done.result()))
