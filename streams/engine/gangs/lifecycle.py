"""Moving a gang through its stages: queue, checks, pool, nodes, admitted, and back."""

from streams.engine.catalog import Catalog
from streams.engine.context import Context, waiting
from streams.engine.evictions import Asker, Evictions
from streams.engine.gangs.admission import admitted
from streams.engine.gangs.obstacles import Obstacles, backoff_ms
from streams.engine.nodes.fit import NodeFit
from streams.engine.nodes.inventory import Inventory
from streams.engine.nodes.waitlist import Waitlist
from streams.engine.pools.gate import PoolGate
from streams.engine.quota.cycle import checks_for
from streams.engine.quota.gate import QueueGate
from streams.engine.rows import Gang, GangEviction, Stage
from streams.engine.timers import Due
from streams.events.outputs import EvictionReason, GangReserved, GangWaiting, WaitReason
from streams.events.times import show_duration

_TAKEN_BACK_TWICE_MS = 1000


class Lifecycle:
    def __init__(
        self, context: Context, catalog: Catalog, inventory: Inventory, evictions: Evictions
    ) -> None:
        self._context, self._catalog, self._evictions = context, catalog, evictions
        self._obstacles = Obstacles(context, catalog)
        self.fit = NodeFit(context, catalog, inventory)
        self.queues = QueueGate(context, catalog, self.fit, self)
        self.pools = PoolGate(context, catalog, inventory, evictions.budget, self)
        self._waitlist = Waitlist(self.fit)
        self._taken_back: set[str] = set()  # while handling the present event

        gangs = context.tables.gangs.values()
        self.queues.restore(gangs)
        self.pools.restore(gangs)
        for gang in gangs:
            if gang.stage is Stage.NODES:
                self._waitlist.add(gang)

    def settle(self, *, after_timer: bool) -> None:
        """Decide all that can be decided."""
        while True:
            if self.fit.freed:
                self.fit.freed = False
                self.queues.nodes_freed()
                for gang in self._waitlist.with_room():
                    self._waitlist.remove(gang)
                    self.advance(gang)
            self.queues.settle()
            self.pools.settle()
            if not (self.fit.freed or self.queues.unsettled):
                break
        self.queues.report()
        self.pools.report(after_timer=after_timer)
        self._context.emit_waits()

    def event_done(self) -> None:
        self._taken_back.clear()

    # Forwards

    def advance(self, gang: Gang) -> None:
        """Put a gang that is in no line into the first stage that it has yet to pass."""
        if (local := self._obstacles.local_queue(gang)) and gang.reservation is None:
            gang.queue = local.spec.cluster_queue
        if why := self._obstacles.to_waiting(gang):
            self._wait(gang, Stage.PAUSED, why)
            if why.reason is WaitReason.BACKOFF:
                self._context.timers.set(Due.GANG, gang.id, gang.not_before_ms)
        elif gang.queue is not None and gang.reservation is None:
            self._enter(gang, Stage.QUEUE)
            self.queues.enqueue(gang)
        elif why := _pending_checks(gang):
            self._wait(gang, Stage.CHECKS, why)
        elif gang.pool is not None:
            self._enter(gang, Stage.POOL)
            self.pools.enqueue(gang)
        else:
            self.pool_passed(gang)

    def quota_reserved(self, gang: Gang) -> None:
        assert gang.reservation is not None and gang.queue is not None
        if gang.pool is None and not gang.reservation.checks:
            self._admit(gang)  # The cycle has tested the nodes.
        else:
            self._context.emit(GangReserved(gang.id, gang.queue, list(gang.reservation.checks)))
            self.advance(gang)

    def pool_passed(self, gang: Gang) -> None:
        if self.fit.claim(gang):
            self._admit(gang)
        else:
            self._wait(gang, Stage.NODES, self.fit.why_not(gang, self.fit.demands(gang)))
            self._waitlist.add(gang)

    def _admit(self, gang: Gang) -> None:
        gang.attempt += 1
        gang.admitted_ms, gang.reason, gang.not_before_ms = self._context.now_ms, None, None
        self._enter(gang, Stage.ADMITTED)
        if gang.spots and gang.attempt == 1:
            self.fit.count_early_pods(gang)
        from_pools = {}
        if gang.pool is not None:
            self.pools.hold(gang)
            from_pools = self.pools.borrowed(gang)
        from_cohort = self.queues.borrowed(gang) if gang.reservation else {}
        self._context.emit(admitted(self._catalog, gang, from_cohort, from_pools))
        if self._context.settings.dry_run and gang.queue is not None:
            self.queues.retry(gang.queue)  # A preemptor can name it only now that it runs.
        if gang.max_execution_ms or self._context.settings.queues.wait_for_pods_ready:
            self._arm(gang)

    def _enter(self, gang: Gang, stage: Stage) -> None:
        gang.stage = stage
        self._context.untell(gang)
        self._context.save(gang)

    def _wait(self, gang: Gang, stage: Stage, why: GangWaiting) -> None:
        self._enter(gang, stage)
        self._context.tell(gang, why)

    def why(self, gang: Gang) -> GangWaiting | None:
        """Why a gang waits as of now, whatever it was last told."""
        match gang.stage:
            case Stage.QUEUE:
                return self.queues.why(gang)
            case Stage.POOL:
                return self.pools.why(gang)
            case Stage.NODES:
                return self.fit.why_not(gang, self.fit.demands(gang))
            case Stage.ADMITTED:
                return None
        return self._obstacles.to_waiting(gang) or _pending_checks(gang)

    # Changes

    def reconsider(self, gang: Gang) -> None:
        """Something that the gang depends on has changed, or one of its deadlines has come."""
        if gang.stage is Stage.ADMITTED:
            self._review(gang)
        elif self._obstacles.to_waiting(gang) or (
            gang.reservation is not None and self._obstacles.stop_policy(gang) != "None"
        ):
            self.start_over(gang)
        elif gang.stage is Stage.PAUSED or gang.reservation is not None:
            self._update_checks(gang)
            if gang.stage in (Stage.PAUSED, Stage.CHECKS) or _pending_checks(gang):
                self._withdraw(gang)
                self.advance(gang)

    def resized(self, gang: Gang) -> None:
        """Its tasks or its priority have changed."""
        self._context.save(gang)
        if gang.reservation is not None:
            self.queues.recount(gang)
        if gang.stage is Stage.QUEUE:
            self.queues.requeue(gang)
        elif gang.stage is Stage.POOL:
            self.pools.requeue(gang)
        elif gang.stage is Stage.ADMITTED:
            self._recount_in_pool(gang)
        elif gang.stage is not Stage.CHECKS:
            self._withdraw(gang)
            self.advance(gang)

    def flavors_changed(self) -> None:
        """A flavor's labels and tolerations decide which nodes its holders may use."""
        self.fit.freed |= self.fit.mode != "none"

    def _update_checks(self, gang: Gang) -> None:
        """Until it is admitted, a holder's checks follow its queue's manifest."""
        if (reservation := gang.reservation) is not None:
            names = checks_for(self.queues.queue_of(gang), reservation.flavors)
            if not reservation.checks.keys() >= set(names):  # A new check's controller must hear.
                self._context.emit(GangReserved(gang.id, gang.queue or "", names))
            reservation.checks = {name: reservation.checks.get(name, "Pending") for name in names}
            self._context.save(gang)

    def _recount_in_pool(self, gang: Gang) -> None:
        if gang.pool is not None:
            self.pools.release(gang)
            self.pools.hold(gang)

    # Backwards

    def preempt(self, gang: Gang, eviction: GangEviction, asker: Asker) -> bool:
        if gang.stage is Stage.ADMITTED:
            return self._evict(gang, eviction, asker)
        if self._context.settings.dry_run:
            return False
        # It has no pods to stop, so it gives its quota back at once. If it could then retake that
        # quota ahead of the preemptor, settling would never end; so the second time it waits.
        if gang.id in self._taken_back:
            gang.not_before_ms = self._context.event_ms + _TAKEN_BACK_TWICE_MS
        self._taken_back.add(gang.id)
        self.start_over(gang)
        return True

    def _evict(self, gang: Gang, eviction: GangEviction, asker: Asker) -> bool:
        if not self._evictions.evict_gang(gang, eviction, asker):
            return False
        self._context.timers.set(Due.GANG, gang.id, None)
        self._recount_in_pool(gang)
        if gang.reservation is not None:
            self.queues.leaving(gang)
        return True

    def _review(self, gang: Gang) -> None:
        if gang.eviction is not None:
            return
        self._deactivate_if_out_of_time(gang)
        self._arm(gang)
        if ground := self._obstacles.to_running(gang):
            eviction = GangEviction(*ground, None, self._context.now_ms)
            if self._evict(gang, eviction, (Due.GANG, gang.id)):
                self._note_eviction(gang, ground.reason)

    def _note_eviction(self, gang: Gang, reason: EvictionReason) -> None:
        now_ms, rule = self._context.now_ms, self._context.settings.queues.pods_ready
        if reason is EvictionReason.ADMISSION_CHECK:
            gang.requeued_ms = now_ms
        elif reason is EvictionReason.PODS_READY_TIMEOUT and rule is not None:
            gang.timeouts += 1
            gang.not_before_ms = now_ms + (backoff_ms(rule, gang.timeouts) or 0)
            if rule.requeuing_strategy.timestamp == "Eviction":
                gang.requeued_ms = now_ms
        elif reason is EvictionReason.DEACTIVATED and gang.deactivated is None:
            gang.deactivated, gang.timeouts = "its pods failed to start too often", 0
        self._context.save(gang)

    def _arm(self, gang: Gang) -> None:
        """A deadline that has passed was acted on, named in a dry run, or held back."""
        deadlines = [self._obstacles.ready_by_ms(gang)]
        if gang.max_execution_ms is not None and gang.deactivated is None:
            deadlines.append(gang.admitted_ms + gang.max_execution_ms - gang.ran_ms)
        ahead = [ms for ms in deadlines if ms is not None and ms > self._context.now_ms]
        self._context.timers.set(Due.GANG, gang.id, min(ahead, default=None))

    def _deactivate_if_out_of_time(self, gang: Gang) -> None:
        limit_ms, ran_ms = (
            gang.max_execution_ms,
            gang.ran_ms + self._context.now_ms - gang.admitted_ms,
        )
        if limit_ms is not None and ran_ms >= limit_ms and gang.deactivated is None:
            gang.deactivated = f"it reached its maxExecutionTime of {show_duration(limit_ms)}"
            self._context.save(gang)

    def start_over(self, gang: Gang) -> None:
        """Release all that the gang holds, and let it wait again."""
        if gang.stage is Stage.ADMITTED:
            self._deactivate_if_out_of_time(gang)
            gang.ran_ms += self._context.now_ms - gang.admitted_ms
        self.release(gang)
        self.advance(gang)

    def release(self, gang: Gang) -> None:
        self._withdraw(gang)
        self._context.untell(gang)
        if self._context.tables.timers or self._context.tables.held_back:
            self._evictions.forget(Due.GANG, gang.id)
        if gang.stage is Stage.ADMITTED:
            if gang.eviction is not None:
                self._evictions.forget(Due.RETRY_GANG, gang.id)
            if gang.pool is not None:
                self.pools.release(gang)
            if gang.spots:
                self.fit.keep(gang, ())
            gang.eviction = gang.unready_ms = None
            gang.started = gang.named = False
        if gang.reservation is not None:
            self.queues.release(gang)

    def _withdraw(self, gang: Gang) -> None:
        if gang.stage is Stage.QUEUE:
            self.queues.withdraw(gang)
        elif gang.stage is Stage.POOL:
            self.pools.withdraw(gang)
            self.fit.freed |= self.fit.mode == "free"  # It may have been woken ahead of others.
        elif gang.stage is Stage.NODES:
            self._waitlist.remove(gang)


def _pending_checks(gang: Gang) -> GangWaiting | None:
    if gang.reservation is None:
        return None
    names = [name for name, state in gang.reservation.checks.items() if state != "Ready"]
    if not names:
        return None
    message = f"It holds quota in {gang.queue}, and starts once {', '.join(names)} reports Ready."
    return waiting(WaitReason.UNSATISFIED_CHECKS, message)
