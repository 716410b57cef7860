"""Requests to the API server, in plain JSON."""

from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import aiohttp
import orjson

from streams import __version__
from streams.errors import SluiceError
from streams.kube.objects import Json

NO_ANSWER = 0
NOT_FOUND = 404
CONFLICT = 409
PAGE_SIZE = 500
_WATCH_S = 300
_REQUEST_TIMEOUT = aiohttp.ClientTimeout(total=70, connect=10)  # The server's own is 60 s.
# A quiet watch still gets a bookmark about once a minute.
_WATCH_TIMEOUT = aiohttp.ClientTimeout(total=_WATCH_S + 30, connect=10, sock_read=150)


class ApiError(SluiceError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Request(NamedTuple):
    """A PATCH is a JSON merge patch."""

    method: str
    path: str
    body: Json | None = None


@dataclass(frozen=True)
class ApiServer:
    """Every failure, a lost connection included, is an `ApiError`."""

    session: aiohttp.ClientSession
    url: str
    namespace: str  # That of the kubeconfig's context, or of the pod.
    credentials: Callable[[], Awaitable[dict[str, str]]]
    options: Mapping[str, Any]

    async def send(self, request: Request, **query: str | int) -> Json:
        async with self._answer(request, query, _REQUEST_TIMEOUT) as response:
            answer: Json = orjson.loads(await response.read())
            return answer

    async def pages(self, path: str) -> AsyncIterator[Json]:
        """One consistent list."""
        token = ""
        while True:
            page = await self.send(Request("GET", path), limit=PAGE_SIZE, **{"continue": token})
            yield page
            if not (token := page["metadata"].get("continue", "")):
                return

    async def watch(self, path: str, version: str) -> AsyncIterator[tuple[str, Json]]:
        """Each change after `version`, until the server ends the watch some minutes later."""
        query: dict[str, str | int] = {
            "watch": "true",
            "resourceVersion": version,
            "allowWatchBookmarks": "true",
            "timeoutSeconds": _WATCH_S,
        }
        async with self._answer(Request("GET", path), query, _WATCH_TIMEOUT) as response:
            async for line in response.content:
                change = orjson.loads(line)
                if change["type"] == "ERROR":
                    raise ApiError(change["object"]["code"], change["object"]["message"])
                yield change["type"], change["object"]

    @asynccontextmanager
    async def _answer(
        self, request: Request, query: Mapping[str, str | int], limits: aiohttp.ClientTimeout
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        kind = "merge-patch+json" if request.method == "PATCH" else "json"
        headers = {"Content-Type": f"application/{kind}", "User-Agent": f"sluicegate/{__version__}"}
        try:
            async with self.session.request(
                request.method,
                self.url + request.path,
                params=query,
                data=request.body and orjson.dumps(request.body),
                headers=headers | await self.credentials(),
                timeout=limits,
                allow_redirects=False,
                **self.options,
            ) as response:
                if response.status >= 300:
                    raise ApiError(response.status, _reason(response, await response.read()))
                yield response
        except (aiohttp.ClientError, OSError, orjson.JSONDecodeError) as error:
            cause = str(error) or type(error).__name__
            raise ApiError(
                NO_ANSWER, f"no answer from Kubernetes at {self.url}: {cause}"
            ) from error


def _reason(response: aiohttp.ClientResponse, body: bytes) -> str:
    try:
        return str(orjson.loads(body)["message"])
    except (orjson.JSONDecodeError, KeyError, TypeError):
        return f"{response.status} {response.reason}"
