"""Sends requests, several at a time. One that is refused is retried, and holds up no other."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass

from streams.kube.api import CONFLICT, NOT_FOUND, ApiError, ApiServer, Request
from streams.kube.steps import Target
from streams.worker.tasks import run_together

_FIRST_PAUSE_S = 0.25
_LONGEST_PAUSE_S = 15
_SENDERS = 16


@dataclass
class _Work:
    target: Target
    request: Request
    pause_s: float = _FIRST_PAUSE_S
    reported: bool = False
    retry: asyncio.TimerHandle | None = None


class Executor:
    """Holds at most one request for each key. `refused` hears of each one's first failure."""

    def __init__(self, api: ApiServer, refused: Callable[[Target, ApiError], None]) -> None:
        self._api = api
        self._refused = refused
        self._wanted: dict[str, _Work] = {}
        self._due: asyncio.Queue[tuple[str, _Work]] = asyncio.Queue()

    def want(self, key: str, target: Target, request: Request | None) -> None:
        """Replace what was wanted before. The same request again changes nothing."""
        if (last := self._wanted.get(key)) and last.request == request:
            return
        self.forget(key)
        if request:
            self._wanted[key] = _Work(target, request)
            self._due.put_nowait((key, self._wanted[key]))

    def forget(self, key: str) -> None:
        if (work := self._wanted.pop(key, None)) and work.retry:
            work.retry.cancel()

    async def run(self) -> None:
        await run_together(*(self._send_due() for _ in range(_SENDERS)))

    async def _send_due(self) -> None:
        while True:
            key, work = await self._due.get()
            if self._wanted.get(key) is work:
                try:
                    await self._api.send(work.request)
                except ApiError as error:
                    self._retry_later(key, work, error)

    def _retry_later(self, key: str, work: _Work, error: ApiError) -> None:
        # These two mean that a watch is about to bring news, and with it another request or none.
        if error.status not in (NOT_FOUND, CONFLICT) and not work.reported:
            work.reported = True
            self._refused(work.target, error)
        loop = asyncio.get_running_loop()
        work.retry = loop.call_later(work.pause_s, self._due.put_nowait, (key, work))
        work.pause_s = min(2 * work.pause_s, _LONGEST_PAUSE_S)
