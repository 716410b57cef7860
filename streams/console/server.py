"""The console's HTTP server: the page's files, the API and a health check."""

import asyncio
import socket
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler

from streams.console import api
from streams.console.access import HEADERS, Access
from streams.console.source import Source
from streams.worker import logs

_STATIC = Path(__file__).with_name("static")
_HEALTH = "/healthz"


async def serve(source: Source, access: Access, listener: socket.socket) -> None:
    """Until cancelled."""
    runner = web.AppRunner(_application(source, access), access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        site = web.SockSite(runner, listener)
        await site.start()
        logs.info("serving the console", url=site.name)
        await asyncio.Event().wait()
    finally:
        await runner.cleanup()


def _application(source: Source, access: Access) -> web.Application:
    @web.middleware
    async def check_host(request: web.Request, handler: Handler) -> web.StreamResponse:
        if request.path == _HEALTH or access.allows_host(request):
            return await handler(request)
        problem = "without a token or --behind-proxy, the console answers only as localhost"
        return api.reply({"error": problem}, 403)

    async def data(request: web.Request) -> web.Response:
        if access.allows_reading(request):
            return await api.answer(source, request)
        refusal = api.reply({"error": "send the token as `Authorization: Bearer TOKEN`"}, 401)
        refusal.headers["WWW-Authenticate"] = "Bearer"
        return refusal

    app = web.Application(middlewares=[check_host])
    app.on_response_prepare.append(_add_headers)
    app.router.add_get("/api/v1/{name}", data)
    # These hold nothing of any cluster, and the page must load in order to ask for the token.
    app.router.add_get("/", _index)
    app.router.add_get(_HEALTH, _health)
    app.router.add_static("/static", _STATIC)
    return app


async def _add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(HEADERS)
    response.headers.setdefault("Cache-Control", "no-cache")


async def _index(_: web.Request) -> web.FileResponse:
    return web.FileResponse(_STATIC / "index.html")


async def _health(_: web.Request) -> web.Response:
    return web.Response(text="ok\n")
