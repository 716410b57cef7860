"""Kubernetes Events, so that `kubectl describe` says why a workload waits or was evicted."""

import asyncio
import hashlib
import time

from streams.events.times import format_time
from streams.kube.api import CONFLICT, NO_ANSWER, ApiError, ApiServer, Request
from streams.kube.objects import Json
from streams.kube.steps import Target
from streams.worker import logs

# Kubernetes keeps an Event for an hour, and a gang may wait much longer.
REPEAT_AFTER_S = 45 * 60
_MAX_QUEUED = 100_000
_MAX_MESSAGE = 1024
_PAUSES_S = (1, 5, 15, 0)


def digest(data: bytes) -> str:
    return hashlib.blake2b(data, digest_size=8).hexdigest()


class Notices:
    """Sent one at a time, so that they take little from the requests that carry out decisions."""

    def __init__(self, api: ApiServer | None) -> None:
        """With no `api`, nothing is sent."""
        self._api = api
        self._queue: asyncio.Queue[tuple[Target, str, str, str, int]] = asyncio.Queue(_MAX_QUEUED)

    def post(
        self, target: Target, reason: str, message: str, *, warning: bool = False, seq: int = 0
    ) -> None:
        """The same notice again, even from another leader, makes one Event in each period."""
        if self._api and not self._queue.full():
            kind = "Warning" if warning else "Normal"
            self._queue.put_nowait((target, kind, reason, message[:_MAX_MESSAGE], seq))

    async def run(self) -> None:
        while True:
            notice = await self._queue.get()
            path = f"/api/v1/namespaces/{notice[0].namespace}/events"
            await self._send(Request("POST", path, _event(*notice)))

    async def _send(self, request: Request) -> None:
        assert self._api
        for pause_s in _PAUSES_S:
            try:
                await self._api.send(request)
                return
            except ApiError as error:
                if error.status == CONFLICT:
                    return
                if not pause_s or NO_ANSWER < error.status < 429:
                    logs.warning("Event not recorded", detail=str(error))
                    return
            await asyncio.sleep(pause_s)


def _event(target: Target, kind: str, reason: str, message: str, seq: int) -> Json:
    now = time.time()
    identity = f"{target.uid} {reason} {message} {seq} {now // REPEAT_AFTER_S}"
    stamp = format_time(int(now) * 1000)
    return {
        "metadata": {"name": f"{target.name[:200].rstrip('.-')}.{digest(identity.encode())}"},
        "involvedObject": {"apiVersion": target.api_version, **target._asdict()},
        "type": kind,
        "reason": reason,
        "message": message,
        "source": {"component": "sluicegate"},
        "firstTimestamp": stamp,
        "lastTimestamp": stamp,
        "count": 1,
    }


class Problems:
    """What is wrong with objects. Each problem is told once, in the log and as an Event."""

    def __init__(self, notices: Notices) -> None:
        self._notices = notices
        self._told: dict[Target, str] = {}

    def tell(self, target: Target, reason: str, problem: str) -> None:
        if self._told.get(target) == problem:
            return
        if len(self._told) >= _MAX_QUEUED:
            self._told.clear()
        self._told[target] = problem
        name = f"{target.namespace}/{target.name}".lstrip("/")
        logs.warning(reason, kind=target.kind, name=name, detail=problem)
        if target.kind in ("Job", "Pod"):
            self._notices.post(target, reason, problem, warning=True)
