"""The live gangs, and what each task event does to one."""

from streams.engine.catalog import Catalog, local_name
from streams.engine.context import Context
from streams.engine.gangs.lifecycle import Lifecycle
from streams.engine.gangs.submission import finish_task, flaw_of, new_gang
from streams.engine.recent import Recent
from streams.engine.rows import Gang, Stage
from streams.events import inputs
from streams.events.base import Invalid, did_you_mean, quoted
from streams.events.manifests.kueue import ClusterQueue, WorkloadPriorityClass
from streams.events.outputs import GangRejected
from streams.events.times import parse_duration


def _references(gang: Gang) -> list[tuple[str, str]]:
    """The objects that it names and must follow, by kind and name."""
    names = []
    if gang.local_queue is not None:
        names.append(("LocalQueue", local_name(gang.namespace, gang.local_queue)))
    if gang.priority_class is not None:
        names.append(("WorkloadPriorityClass", gang.priority_class))
    return names


class Roster:
    """An event for a gang that is unknown or has ended changes nothing."""

    def __init__(self, context: Context, catalog: Catalog, lifecycle: Lifecycle) -> None:
        self._context, self._catalog, self._lifecycle = context, catalog, lifecycle
        self._gangs = context.tables.gangs
        self._ended = Recent(context.tables.recent, "gangs")
        self._naming: dict[tuple[str, str], dict[str, Gang]] = {}
        for gang in self._gangs.values():
            self._index(gang)

    def naming(self, kind: str, name: str) -> list[Gang]:
        """The gangs that name this object, oldest first."""
        return sorted(self._naming.get((kind, name), {}).values(), key=lambda gang: gang.order)

    def submit(self, event: inputs.GangSubmitted) -> None:
        if event.gang in self._gangs or event.gang in self._ended:
            return
        if flaw := flaw_of(event, self._lifecycle.pools.tree):
            self._context.emit(GangRejected(event.gang, *flaw))
            return
        gang = new_gang(event, self._context.progress.position, self._context.now_ms)
        name = gang.priority_class
        if name is not None and (named := self._catalog.get(WorkloadPriorityClass, name)):
            gang.priority = named.value
        if gang.pool is not None:
            self._lifecycle.pools.named[gang.pool] += 1
        self._index(gang)
        self._lifecycle.advance(gang)

    def finish(self, event: inputs.GangFinished | inputs.TaskFinished) -> None:
        self._ended.add(event.gang)
        if (gang := self._gangs.get(event.gang)) is None:
            return
        lifecycle = self._lifecycle
        lifecycle.release(gang)
        if gang.queue is not None:
            lifecycle.queues.wake(gang.queue)
        if gang.pool is not None:
            lifecycle.pools.named[gang.pool] -= 1
            if not lifecycle.pools.named[gang.pool]:
                del lifecycle.pools.named[gang.pool]
        self._unindex(gang)
        del self._gangs[gang.id]

    def check_task(self, event: inputs.TaskFinished) -> None:
        if (gang := self._gangs.get(event.gang)) is None:
            return
        counts = {task.name: task.count for task in gang.tasks}
        if event.task not in counts:
            hint = did_you_mean(event.task, counts) or f"; its first is {gang.tasks[0].name!r}"
            raise Invalid("task", f"the gang has no task {quoted(event.task)}{hint}")
        if event.index >= (count := counts[event.task]):
            raise Invalid("index", f"{event.index} is out of range; give one below {count}")

    def finish_task(self, event: inputs.TaskFinished) -> None:
        if (gang := self._gangs.get(event.gang)) is None:
            return
        number = next(n for n, task in enumerate(gang.tasks) if task.name == event.task)
        if not finish_task(gang.tasks[number], event.index):
            return
        if any(task.left for task in gang.tasks):
            self._lifecycle.fit.task_finished(gang, number)
            self._lifecycle.resized(gang)
        else:
            self.finish(event)

    def start(self, event: inputs.GangStarted) -> None:
        if gang := self._running(event.gang, event.attempt):
            gang.started, gang.unready_ms = True, None
            self._readiness_changed(gang)

    def lose_readiness(self, event: inputs.GangUnready) -> None:
        gang = self._running(event.gang, event.attempt)
        if gang and gang.started and gang.unready_ms is None:
            gang.unready_ms = self._context.now_ms
            self._readiness_changed(gang)

    def stop(self, event: inputs.GangStopped) -> None:
        if gang := self._running(event.gang, event.attempt):
            self._lifecycle.start_over(gang)

    def update(self, event: inputs.GangUpdated) -> None:
        if (gang := self._gangs.get(event.gang)) is None:
            return
        if event.priority is not None:
            self._unindex(gang)
            gang.priority_class = None
            self._index(gang)
            self.set_priority(gang, event.priority)
        if event.active is False:
            self._deactivate(gang, "gang.updated asked for that")
        elif event.active and gang.deactivated is not None:
            gang.deactivated, gang.timeouts, gang.not_before_ms = None, 0, None
            # A time limit that is used up counts afresh from now, even if it has not stopped yet.
            run_ms = self._context.now_ms - gang.admitted_ms if gang.stage is Stage.ADMITTED else 0
            if gang.max_execution_ms and gang.ran_ms + run_ms >= gang.max_execution_ms:
                gang.ran_ms = -run_ms
            self._context.save(gang)
            self._lifecycle.reconsider(gang)

    def set_priority(self, gang: Gang, priority: int) -> None:
        self._context.save(gang)
        if gang.priority != priority:
            gang.priority = priority
            self._lifecycle.resized(gang)

    def update_check(self, event: inputs.CheckUpdated) -> None:
        if (gang := self._gangs.get(event.gang)) is None:
            return
        now_ms, checks = self._context.now_ms, gang.reservation.checks if gang.reservation else {}
        backing_off = gang.stage is Stage.PAUSED and (gang.not_before_ms or 0) > now_ms
        if event.check not in checks and not (backing_off and self._may_check(event.check, gang)):
            return
        if event.state == "Rejected":
            self._deactivate(gang, f"AdmissionCheck {event.check} rejected it")
            return
        if event.check in checks:
            checks[event.check] = event.state
        if event.state == "Retry":  # Of several, the latest deadline stands.
            retry_ms = now_ms + parse_duration(event.retry_after)
            gang.not_before_ms = max(gang.not_before_ms or 0, retry_ms)
        self._context.save(gang)
        if event.state == "Retry" and gang.stage is not Stage.ADMITTED:
            gang.requeued_ms = now_ms if checks else gang.requeued_ms
            self._lifecycle.start_over(gang)
        else:
            self._lifecycle.reconsider(gang)

    def _may_check(self, check: str, gang: Gang) -> bool:
        queue = self._catalog.get(ClusterQueue, gang.queue or "")
        return queue is not None and any(rule.name == check for rule in queue.spec.checks)

    def _deactivate(self, gang: Gang, why: str) -> None:
        if gang.deactivated is None:
            gang.deactivated = why
            self._context.save(gang)
            self._lifecycle.reconsider(gang)
            if gang.queue is not None:
                self._lifecycle.queues.wake(gang.queue)

    def _running(self, gang_id: str, attempt: int | None) -> Gang | None:
        gang = self._gangs.get(gang_id)
        if gang is None or gang.stage is not Stage.ADMITTED or attempt not in (None, gang.attempt):
            return None
        return gang

    def _readiness_changed(self, gang: Gang) -> None:
        self._context.save(gang)
        if gang.reservation is not None:
            self._lifecycle.queues.readiness_changed(gang)
            self._lifecycle.reconsider(gang)

    def _index(self, gang: Gang) -> None:
        for reference in _references(gang):
            self._naming.setdefault(reference, {})[gang.id] = gang

    def _unindex(self, gang: Gang) -> None:
        for reference in _references(gang):
            del self._naming[reference][gang.id]
            if not self._naming[reference]:
                del self._naming[reference]
