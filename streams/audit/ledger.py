"""Watches an engine over a period, and keeps account of who held, waited for and lost what."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from streams.audit.history import timers_first
from streams.audit.series import Period, Series
from streams.engine import Engine
from streams.engine.rows import Gang, Stage
from streams.events.decode import Envelope
from streams.events.outputs import EvictGang, EvictPod, Output, Snapshot
from streams.events.quantities import CPU, Amounts
from streams.events.times import parse_time


class Owner(NamedTuple):
    kind: str  # cluster, queue, pool or namespace
    name: str


CLUSTER = Owner("cluster", "")


@dataclass(slots=True)
class Life:
    """One gang's part of the period."""

    gang: str
    since_ms: int  # When what follows last changed.
    owners: tuple[Owner, ...] = ()
    charged: tuple[Owner, ...] = ()
    size: Amounts = field(default_factory=dict)
    is_admitted: bool = False
    was_admitted: bool = False
    waited_ms: int = 0
    evictions: int = 0
    has_ended: bool = False


class Eviction(NamedTuple):
    time_ms: int
    reason: str
    owners: tuple[Owner, ...]
    lost: Amounts  # Amounts times milliseconds: what the attempt had used.


class Ledger:
    """The engine must stand at the start of the period."""

    def __init__(self, engine: Engine, period: Period) -> None:
        self.period = period
        self.lives: list[Life] = []
        self.evictions: list[Eviction] = []
        self.usage = defaultdict[tuple[Owner, str], Series](partial(Series, period))
        self.waiting = Series(period)
        # Quota, entitlement or capacity in the middle of each bucket, in the outputs' units.
        self.limits = dict[tuple[Owner, str], list[float]]()
        self._engine = engine
        self._live: dict[str, Life] = {}
        self._sampled = 0
        for gang in sorted(engine.tables.gangs.values(), key=lambda gang: gang.order):
            self._update(gang.id, period.start_ms)

    def apply(self, envelope: Envelope) -> list[Output]:
        if envelope.event and envelope.time_ms is not None:
            self._sample_until(envelope.time_ms)
        outputs = []
        for step in timers_first(self._engine, envelope):
            outputs += self._enter(step)
        return outputs

    def close(self) -> None:
        """Afterwards it is plain data, which can be pickled."""
        self._sample_until(self.period.end_ms + self.period.length_ms)
        for life in self._live.values():
            self._accrue(life, self.period.end_ms)
        del self._engine, self._live

    def _enter(self, envelope: Envelope) -> list[Output]:
        outputs, changed = self._engine.apply(envelope), {}
        if gang := getattr(envelope.event, "gang", None):
            changed[gang] = self._engine.clock_ms
        for output in outputs:
            if gang := getattr(output, "gang", None):
                changed[gang] = parse_time(output.time)
        for gang, time_ms in changed.items():
            self._update(gang, time_ms)
        for output in outputs:
            if isinstance(output, EvictGang | EvictPod) and not (output.retry or output.dry_run):
                self._note_eviction(output)
        return outputs

    def _update(self, gang_id: str, time_ms: int) -> None:
        gang, life = self._engine.tables.gangs.get(gang_id), self._live.get(gang_id)
        if life:
            self._accrue(life, time_ms)
        if gang is None:
            if life:
                self._live.pop(gang_id).has_ended = True
            return
        if life is None:
            life = self._live[gang_id] = Life(gang_id, max(time_ms, self.period.start_ms))
            self.lives.append(life)
        life.size, life.owners = gang.size, owners_of(gang)
        life.is_admitted = gang.stage is Stage.ADMITTED
        life.was_admitted |= life.is_admitted
        if life.is_admitted:
            life.charged = life.owners
        else:  # Quota is taken from its reservation on, but nothing runs yet.
            life.charged = (Owner("queue", gang.queue),) if gang.reservation and gang.queue else ()

    def _accrue(self, life: Life, time_ms: int) -> None:
        start_ms, end_ms = life.since_ms, min(time_ms, self.period.end_ms)
        if end_ms <= start_ms:
            return
        life.since_ms = end_ms
        if not life.is_admitted:
            life.waited_ms += end_ms - start_ms
            self.waiting.add(start_ms, end_ms, 1)
        for owner in life.charged:
            for resource, amount in life.size.items():
                self.usage[owner, resource].add(start_ms, end_ms, amount)

    def _note_eviction(self, output: EvictGang | EvictPod) -> None:
        time_ms, lost = parse_time(output.time), {}
        owners: tuple[Owner, ...] = (CLUSTER,)
        if isinstance(output, EvictPod):
            owners += (Owner("namespace", output.namespace),)
        elif gang := self._engine.tables.gangs.get(output.gang):
            self._live[gang.id].evictions += 1
            owners = owners_of(gang)
            lost = {r: amount * (time_ms - gang.admitted_ms) for r, amount in gang.size.items()}
        self.evictions.append(Eviction(time_ms, str(output.reason), owners, lost))

    def _sample_until(self, time_ms: int) -> None:
        first, period = self._sampled, self.period
        while self._sampled < period.buckets and period.middle_of(self._sampled) < time_ms:
            self._sampled += 1
        if self._sampled > first:
            for key, limit in _limits_in(self._engine.view.snapshot()).items():
                limits = self.limits.setdefault(key, [0] * period.buckets)
                limits[first : self._sampled] = [limit] * (self._sampled - first)


def owners_of(gang: Gang) -> tuple[Owner, ...]:
    names = (("queue", gang.queue), ("pool", gang.pool), ("namespace", gang.namespace))
    return (CLUSTER, *(Owner(kind, name) for kind, name in names if name is not None))


def _limits_in(snapshot: Snapshot) -> dict[tuple[Owner, str], float]:
    limits = defaultdict[tuple[Owner, str], float](float)
    for path, pool in snapshot.pools.items():
        owner = CLUSTER if path == "/" else Owner("pool", path)
        for resource, amount in pool.entitlement["total"].items():
            limits[owner, resource] += amount
        if slack_cpu := pool.entitlement["slack"].get(CPU):  # The total leaves it out.
            limits[owner, CPU] += slack_cpu
    for name, queue in snapshot.queues.items():
        for quotas in queue.quota.values():
            for resource, amount in quotas.items():
                limits[Owner("queue", name), resource] += amount
    if not snapshot.nodes:  # Then all the quota stands for the capacity.
        roots = [cohort.quota for cohort in snapshot.cohorts.values() if cohort.parent is None]
        roots += [queue.quota for queue in snapshot.queues.values() if queue.cohort is None]
        for quotas in (quotas for root in roots for quotas in root.values()):
            for resource, amount in quotas.items():
                limits[CLUSTER, resource] += amount
    return limits
