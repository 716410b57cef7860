"""Finds the API server, and proves who we are. This is all that the `kube` extra is for."""

import os
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from kubernetes_asyncio import config
from kubernetes_asyncio.client import Configuration
from kubernetes_asyncio.client.rest import RESTClientObject
from kubernetes_asyncio.config.kube_config import KUBE_CONFIG_DEFAULT_LOCATION

from streams.errors import UsageError
from streams.kube.api import ApiError, ApiServer

_POD_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
_RENEW_AFTER_S = 60
_Renew = Callable[[Configuration], Awaitable[None]]


@asynccontextmanager
async def open_api(kubeconfig: Path | None, context: str | None) -> AsyncIterator[ApiServer]:
    """In kubectl's order: the file given, $KUBECONFIG or ~/.kube/config, the pod's own account."""
    settings: Any = Configuration()
    files = str(kubeconfig or KUBE_CONFIG_DEFAULT_LOCATION)
    found = _any_exists(files)
    if not found and (kubeconfig or context or "KUBERNETES_SERVICE_HOST" not in os.environ):
        raise UsageError(f"there is no kubeconfig at {files}; give one with --kubeconfig")
    try:
        namespace, renew = await _from_files(settings, files, context) if found else _own(settings)
        session = RESTClientObject(settings, maxsize=0).pool_manager
    except Exception as error:  # The library lets through whatever a malformed file causes.
        source = files if found else "the pod's service account"
        raise UsageError(f"cannot use {source}: {_first_line(error)}") from error
    async with session:
        options = {"proxy": settings.proxy, "server_hostname": settings.tls_server_name}
        yield ApiServer(session, settings.host, namespace, _Token(settings, renew).headers, options)


def _any_exists(files: str) -> bool:
    return any(Path(name).expanduser().is_file() for name in files.split(os.pathsep))


async def _from_files(settings: Any, files: str, context: str | None) -> tuple[str, _Renew | None]:
    loader: Any = await config.load_kube_config(files, context, settings, persist_config=False)
    return loader.current_context["context"].get("namespace", "default"), loader.load_and_set


def _own(settings: Any) -> tuple[str, _Renew | None]:
    """The library renews this token by itself."""
    config.load_incluster_config(settings)
    return _POD_NAMESPACE.read_text().strip(), None


def _first_line(error: Exception) -> str:
    """A YAML error goes on to quote the file, which holds secrets."""
    return str(error).partition("\n")[0] or type(error).__name__


class _Token:
    """Tokens from a file or a plugin expire, so they are loaded again now and then."""

    def __init__(self, settings: Any, renew: _Renew | None) -> None:
        self._settings = settings
        self._renew = renew
        self._loaded_at = time.monotonic()

    async def headers(self) -> dict[str, str]:
        try:
            if self._renew and time.monotonic() > self._loaded_at + _RENEW_AFTER_S:
                self._loaded_at = time.monotonic()
                await self._renew(self._settings)
            token = await self._settings.get_api_key_with_prefix("BearerToken")
        except Exception as error:
            raise ApiError(401, f"cannot renew the credentials: {_first_line(error)}") from error
        return {"Authorization": token.strip()} if token else {}
