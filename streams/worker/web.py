"""A worker's HTTP server: health and metrics, and nothing of its tables."""

import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

from aiohttp import web
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4

from streams.errors import SluiceError
from streams.worker import logs
from streams.worker.scrape import scrape

if TYPE_CHECKING:
    from streams.worker.worker import Worker

DEFAULT_PORT = 6066


def listen(host: str, port: int | None) -> socket.socket:
    """With no port given, a second worker on one machine takes any that is free."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, DEFAULT_PORT if port is None else port), family=family)
    except OSError as error:
        if port is None:
            return listen(host, 0)
        raise SluiceError(
            f"cannot listen on {host}:{port}: {error.strerror}; check --http-host and --http-port"
        ) from error


@asynccontextmanager
async def serving(worker: "Worker", listener: socket.socket) -> AsyncIterator[None]:
    async def health(_: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def readiness(_: web.Request) -> web.Response:
        if worker.ready:
            return web.Response(text="ready\n")
        return web.Response(status=503, text="not ready\n")

    async def metrics(_: web.Request) -> web.Response:
        headers = {"Content-Type": CONTENT_TYPE_PLAIN_0_0_4}
        return web.Response(body=await scrape(worker.owned), headers=headers)

    app = web.Application()
    routes = {"/healthz": health, "/readyz": readiness, "/metrics": metrics}
    app.add_routes([web.get(path, handler) for path, handler in routes.items()])
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    site = web.SockSite(runner, listener)
    await site.start()
    logs.info("serving health and metrics", url=site.name)
    try:
        yield
    finally:
        await runner.cleanup()
