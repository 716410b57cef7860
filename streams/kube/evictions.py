"""The `evict.pod` commands that are still to be carried out."""

from streams.events.outputs import EvictPod
from streams.kube import steps
from streams.kube.executor import Executor
from streams.kube.notices import Notices
from streams.kube.outbox import Outbox
from streams.kube.steps import Target

_EVICTIONS = "eviction"


class Evictions:
    """Each is remembered until its pod leaves, for a disruption budget may refuse it for days."""

    def __init__(self, outbox: Outbox, executor: Executor | None, notices: Notices) -> None:
        self._outbox = outbox
        self._executor = executor
        self._notices = notices
        self._evictable: set[str] = set()

    def begin(self) -> None:
        """Take up what the last leader left."""
        for row in self._outbox.rows[_EVICTIONS].values():
            self._carry_out(Target(*row))

    def take(self, command: EvictPod) -> None:
        """An observer keeps the command too, for a bridge that acts will not read it again."""
        if command.uid not in self._evictable:
            return
        pod = Target("Pod", command.namespace, command.name, command.uid)
        message = f"{command.reason}: {command.message}"
        if command.dry_run:
            self._notices.post(pod, "WouldEvict", message)
        else:
            self._notices.post(pod, "Evicting", message, warning=True)
            self._outbox.stage(_EVICTIONS, pod.uid, pod)
            self._carry_out(pod)

    def allow(self, uid: str, evictable: bool) -> None:
        """A pod that is leaving, or has become protected, loses its command."""
        if evictable:
            self._evictable.add(uid)
            return
        self._evictable.discard(uid)
        if uid in self._outbox.rows[_EVICTIONS]:
            self._outbox.stage(_EVICTIONS, uid, None)
            if self._executor:
                self._executor.forget(f"{_EVICTIONS} {uid}")

    def _carry_out(self, pod: Target) -> None:
        if self._executor:
            self._executor.want(f"{_EVICTIONS} {pod.uid}", pod, steps.eviction(pod))
