"""The JSON API. See docs/console.md."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

import msgspec
from aiohttp import web

from streams.audit.history import NotFound
from streams.console.pages import feed, nodes, search, summary, trees, waiting
from streams.console.query import Answer, Query
from streams.console.replica import Replica
from streams.console.source import Source
from streams.errors import SluiceError
from streams.events.base import Invalid, quoted
from streams.events.times import format_time

T = TypeVar("T")
Page = Callable[[Replica, Query], Answer]

_PATIENCE_S = 0.75
_PAGES: dict[str, Page] = {
    "summary": summary.summary,
    "queues": trees.queues,
    "pools": trees.pools,
    "waiting": waiting.waiting,
    "standing": waiting.standing,
    "nodes": nodes.nodes,
    "feed": feed.feed,
    "search": search.search,
}


class _Loading(Exception):
    pass


def reply(body: object, status: int = 200) -> web.Response:
    return web.Response(
        body=msgspec.json.encode(body),
        status=status,
        content_type="application/json",
        headers={"Cache-Control": "no-store"},
    )


async def answer(source: Source, request: web.Request) -> web.Response:
    try:
        return reply(await _route(source, request.match_info["name"], Query.of(request.query)))
    except _Loading:
        return reply({"loading": True}, 202)
    except Invalid as error:
        return reply({"error": str(error)}, 400)
    except NotFound as error:
        return reply({"error": str(error)}, 404)
    except SluiceError as error:
        return reply({"error": str(error)}, 503)


async def _route(source: Source, name: str, query: Query) -> object:
    if name not in (*_PAGES, "clusters", "story"):
        raise NotFound(f"the API has no {quoted(name)}")
    if source.clusters is None:
        raise SluiceError(source.problem) if source.problem else _Loading()
    if name == "clusters":
        return {"source": source.name, "clusters": source.clusters, "problem": source.problem}
    if name in ("story", "standing") and not query.name:
        raise Invalid("name", "give a gang's id, or a pod's UID or name")
    replica = await _soon(source.replica(query.cluster, query.moment))
    if name == "story":
        return (await _soon(source.story(replica, query.name, query.kind, query.moment))).story
    return await asyncio.to_thread(_read, _PAGES[name], replica, query, source.problem)


async def _soon(future: Future[T]) -> T:
    """Slow work goes on after the request, and a later one finds its result."""
    deadline = asyncio.get_running_loop().time() + _PATIENCE_S
    while not future.done() or future.cancelled():
        if asyncio.get_running_loop().time() > deadline:
            raise _Loading
        await asyncio.sleep(0.01)
    return future.result()


def _read(page: Page, replica: Replica, query: Query, problem: str | None) -> Answer:
    with replica.lock:
        if replica.is_broken:
            raise SluiceError(replica.problem)
        as_of = {
            "time": format_time(replica.now_ms),
            "seq": replica.engine.seq,
            "position": replica.engine.position,
            "live": replica.is_live,
            "problem": (replica.problem or problem) if replica.is_live else None,
        }
        return {"asOf": as_of, **page(replica, query)}
