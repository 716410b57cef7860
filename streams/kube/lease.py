"""Leader election on a Lease.

The Lease only keeps replicas from working at once. Safety rests on Kafka, which fences the last
leader's producer, and on the preconditions of each request.
"""

import asyncio
import socket
import time
import uuid
from contextlib import suppress
from datetime import UTC, datetime

from streams.errors import SluiceError
from streams.kube.api import CONFLICT, NOT_FOUND, ApiError, ApiServer, Request
from streams.kube.objects import Json
from streams.worker import logs

_RELEASE_S = 3


class LeaseLost(SluiceError):
    pass


class Lease:
    def __init__(self, api: ApiServer, namespace: str, name: str, duration_s: int) -> None:
        self.identity = f"{socket.gethostname()}_{uuid.uuid4().hex[:8]}"
        self._api = api
        self._name = name
        self._leases = f"/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases"
        self._duration_s = duration_s
        self._pause_s = duration_s / 7
        self._seen: Json = {}
        self._seen_at = 0.0  # Expiry is judged by our own clock, so that the clocks need not agree.
        self._renewed_at = 0.0

    async def acquire(self) -> None:
        """Wait to lead. Raises `ApiError` if we may not have a Lease in this namespace."""
        told = None
        while True:
            try:
                if await self._try_to_hold():
                    return
                news = ("standing by", str(self._holder))
            except ApiError as error:
                if error.status in (403, NOT_FOUND, 422) and not self._seen:
                    raise ApiError(error.status, f"cannot hold a Lease: {error}") from error
                news = ("cannot reach the Lease", str(error))
            if news != told:
                logs.info(news[0], detail=news[1])
            told = news
            await asyncio.sleep(self._pause_s)

    async def keep(self) -> None:
        """Renew it for ever. Raises `LeaseLost` well before another replica may take it."""
        with suppress(TimeoutError):
            while True:
                async with asyncio.timeout_at(self._renewed_at + self._duration_s * 2 / 3):
                    await asyncio.sleep(self._pause_s)
                    with suppress(ApiError):
                        if not await self._try_to_hold():
                            break
        raise LeaseLost(f"the Lease {self._name} could not be renewed")

    async def release(self) -> None:
        """Let the next leader start at once."""
        with suppress(ApiError, TimeoutError):
            async with asyncio.timeout(_RELEASE_S):
                await self._read()
                if self._holder == self.identity:
                    await self._write({"holderIdentity": None})

    @property
    def _spec(self) -> Json:
        spec: Json = self._seen.get("spec", {})
        return spec

    @property
    def _holder(self) -> str | None:
        return self._spec.get("holderIdentity") or None

    async def _try_to_hold(self) -> bool:
        began = asyncio.get_running_loop().time()
        await self._read()
        expired = time.monotonic() > self._seen_at + self._spec.get("leaseDurationSeconds", 0)
        if self._holder not in (None, self.identity) and not expired:
            return False
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        spec = {"leaseDurationSeconds": self._duration_s, "renewTime": now}
        if self._holder != self.identity:
            spec |= {"holderIdentity": self.identity, "acquireTime": now}
        try:
            await self._write(spec)
        except ApiError as error:
            if error.status != CONFLICT:
                raise
            return False
        self._renewed_at = began
        return True

    async def _read(self) -> None:
        try:
            found = await self._api.send(Request("GET", f"{self._leases}/{self._name}"))
        except ApiError as error:
            if error.status != NOT_FOUND:
                raise
            found = {}
        if found != self._seen:
            self._seen, self._seen_at = found, time.monotonic()

    async def _write(self, changes: Json) -> None:
        """The version that was read goes with it, so of two writers one gets a conflict."""
        body = {"metadata": {"name": self._name}} | self._seen | {"spec": self._spec | changes}
        where = ("PUT", f"{self._leases}/{self._name}") if self._seen else ("POST", self._leases)
        await self._api.send(Request(*where, body))
