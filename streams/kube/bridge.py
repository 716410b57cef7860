"""The bridge: publishes one Kubernetes cluster's events, and carries out the decisions."""

import asyncio
import re
import time
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from functools import partial
from typing import Any

from streams.errors import SluiceError
from streams.events.outputs import EventRejected, EvictPod
from streams.kafka import topics
from streams.kafka.client import Connection, Follower, KafkaFailed, Opaque, follow
from streams.kube.api import NO_ANSWER, ApiError, ApiServer, Request
from streams.kube.evictions import Evictions
from streams.kube.executor import Executor
from streams.kube.lease import Lease, LeaseLost
from streams.kube.mirror import Mirror
from streams.kube.notices import REPEAT_AFTER_S, Notices, Problems, digest
from streams.kube.outbox import Fenced, Outbox, open_outbox
from streams.kube.steps import Target
from streams.kube.watching import KINDS, watch
from streams.kube.workloads import GangOutput, Workloads
from streams.worker import logs
from streams.worker.tasks import run_together

_BINDING = "binding"
_RESTART_PAUSE_S = 2
_STORE_PROGRESS_S = 1


@dataclass(frozen=True)
class Options:
    cluster: str
    observe: bool
    never_evict: tuple[str, ...]
    lease_namespace: str | None
    lease_duration_s: int
    rebind: bool


async def run_bridge(api: ApiServer, connection: Connection, options: Options) -> None:
    """Run until cancelled. What is wrong at the start is an error; later trouble is outlasted."""
    await connection.shards(*topics.INPUTS, *topics.OUTPUTS, topics.KUBE)
    await _check_access(api)
    home = await _identify(api)
    namespace = options.lease_namespace or api.namespace
    name = lease_name(connection.prefix, options.cluster)
    lease = Lease(api, namespace, name, options.lease_duration_s)
    while True:
        try:
            if options.observe:
                await _serve(api, connection, options, home)
            else:
                await _lead(lease, partial(_serve, api, connection, options, home))
        except (KafkaFailed, LeaseLost) as error:
            if options.observe and isinstance(error, Fenced):
                raise  # With no Lease between them, two bridges would take turns for ever.
            logs.warning("starting again", detail=str(error))
            await asyncio.sleep(_RESTART_PAUSE_S)


def lease_name(prefix: str, cluster: str) -> str:
    readable = re.sub("[^a-z0-9]+", "-", f"{prefix}-{cluster}".lower())[:40].strip("-")
    return f"{readable}-{digest(f'{prefix} {cluster}'.encode())[:8]}"


async def _check_access(api: ApiServer) -> None:
    try:
        for kind in KINDS:
            if not kind.optional:
                await api.send(Request("GET", kind.path(kind.api_versions[0])), limit=1)
    except ApiError as error:
        if error.status == NO_ANSWER:
            raise
        remedy = "check the credentials, and apply deploy/bridge/observe.yaml"
        raise ApiError(error.status, f"Kubernetes at {api.url} said: {error}; {remedy}") from error


async def _identify(api: ApiServer) -> str:
    """Kubernetes gives a cluster no id, but this namespace lasts as long as it does."""
    request = Request("GET", "/api/v1/namespaces")
    found = await api.send(request, fieldSelector="metadata.name=kube-system")
    if not found["items"]:
        raise SluiceError(f"Kubernetes at {api.url} has no namespace kube-system yet; try again")
    return str(found["items"][0]["metadata"]["uid"])


def _bind(outbox: Outbox, home: str, options: Options) -> None:
    """To a bridge in the wrong Kubernetes cluster, everything would look deleted."""
    bound = outbox.rows[_BINDING].get("kube-system")
    if bound not in (None, home) and not options.rebind:
        raise SluiceError(
            f"the cluster {options.cluster!r} belongs to another Kubernetes cluster, whose "
            f"kube-system has the UID {bound}; check --context and --cluster, or add --rebind"
        )
    if bound != home:
        outbox.stage(_BINDING, "kube-system", home)


async def _lead(lease: Lease, serve: Callable[[], Coroutine[Any, Any, None]]) -> None:
    await lease.acquire()
    logs.info("leading", identity=lease.identity)
    try:
        await run_together(lease.keep(), serve())
    finally:
        await lease.release()


async def _serve(api: ApiServer, connection: Connection, options: Options, home: str) -> None:
    async with open_outbox(connection, options.cluster) as outbox:
        _bind(outbox, home, options)
        await _Term(api, connection, options, outbox).run()


class _Term:
    """One spell of work. It starts from the outbox's rows and fresh lists, and keeps nothing."""

    def __init__(
        self, api: ApiServer, connection: Connection, options: Options, outbox: Outbox
    ) -> None:
        self._api = api
        self._connection = connection
        self._options = options
        self._outbox = outbox
        self._notices = Notices(None if options.observe else api)
        self._problems = problems = Problems(self._notices)
        self._executor = None if options.observe else Executor(api, self._refused)
        self._workloads = Workloads(outbox, self._executor, self._notices, problems)
        self._evictions = Evictions(outbox, self._executor, self._notices)
        self._mirror = Mirror(
            outbox, self._workloads, self._evictions, problems, options.cluster, options.never_evict
        )
        self._taken_seq = 0

    async def run(self) -> None:
        watches = [watch(self._api, kind, self._mirror) for kind in KINDS]
        await run_together(self._outbox.run(), self._notices.run(), self._act(), *watches)

    async def _act(self) -> None:
        # Queues and nodes go first, or a Job that runs would be told to wait for them.
        await self._mirror.all_listed.wait()
        await self._outbox.flushed()
        self._workloads.begin()
        self._evictions.begin()
        async with follow(self._connection, self._options.cluster, name="kube") as outputs:
            logs.info("in step", cluster=self._options.cluster, observing=self._options.observe)
            senders = [self._executor.run()] if self._executor else []
            await run_together(
                self._take(outputs), self._store_progress(outputs), self._explain_waits(), *senders
            )

    async def _take(self, outputs: Follower) -> None:
        while True:
            for output in await outputs.poll():
                if isinstance(output, GangOutput):
                    self._workloads.take(output)
                elif isinstance(output, EvictPod):
                    self._evictions.take(output)
                elif isinstance(output, EventRejected):
                    logs.warning("event rejected", position=output.position, detail=output.message)
                elif isinstance(output, Opaque):
                    logs.warning("output not understood", seq=output.seq)
                self._taken_seq = output.seq

    async def _store_progress(self, outputs: Follower) -> None:
        """A command is handled once it is in the outbox's rows, carried out or not."""
        while True:
            await asyncio.sleep(_STORE_PROGRESS_S)
            seq = self._taken_seq
            await self._outbox.flushed()
            await outputs.commit(seq)

    async def _explain_waits(self) -> None:
        while True:
            self._workloads.explain_waits()
            await asyncio.sleep(REPEAT_AFTER_S - time.time() % REPEAT_AFTER_S + 1)

    def _refused(self, target: Target, error: ApiError) -> None:
        self._problems.tell(target, "Retrying", str(error))
