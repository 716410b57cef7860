"""A ledger, summed up for the cluster and for each queue, pool and namespace."""

import math
from collections import defaultdict
from statistics import fmean, median

import msgspec

from streams.audit.ledger import CLUSTER, Ledger, Life, Owner
from streams.engine.nodes.model import GIB
from streams.events.quantities import MILLI, counts_bytes

_HOUR_MS = 3_600_000
_KINDS = ("cluster", "queue", "pool", "namespace")


class Account(msgspec.Struct, rename="camel"):
    """Hours are of cores, GiB or devices. A gang's wait is all its time not admitted."""

    kind: str
    name: str
    gangs: int = 0
    admitted: int = 0  # Gangs, not admissions.
    still_waiting: int = 0
    wait_median_seconds: float = 0
    wait_p95_seconds: float = 0
    evictions: dict[str, int] = {}
    resource_hours: dict[str, float] = {}
    work_lost_hours: dict[str, float] = {}
    utilisation: dict[str, float] = {}  # Usage over capacity, quota or entitlement.

    @property
    def owner(self) -> Owner:
        return Owner(self.kind, self.name)


def in_units(resource: str, amount: float) -> float:
    """An amount in cores, GiB or devices."""
    return amount / (GIB if counts_bytes(resource) else MILLI)


def limits_of(ledger: Ledger, owner: Owner, resource: str) -> list[float]:
    """In cores, GiB or devices, for each bucket; empty if there never was one."""
    unit = GIB if counts_bytes(resource) else 1
    return [limit / unit for limit in ledger.limits.get((owner, resource), ())]


def accounts_of(ledger: Ledger) -> dict[Owner, Account]:
    """The cluster's first, then the others by kind and name."""
    lives = defaultdict[Owner, list[Life]](list, {CLUSTER: []})
    for life in ledger.lives:
        for owner in life.owners:
            lives[owner].append(life)
    owners = {
        *lives,
        *(o for o, _ in ledger.usage),
        *(o for e in ledger.evictions for o in e.owners),
    }
    in_order = sorted(owners, key=lambda owner: (_KINDS.index(owner.kind), owner.name))
    accounts = {owner: _opened(owner, lives[owner]) for owner in in_order}
    _add_usage(accounts, ledger)
    _add_evictions(accounts, ledger)
    return accounts


def _opened(owner: Owner, lives: list[Life]) -> Account:
    waits = sorted(life.waited_ms for life in lives) or [0]
    return Account(
        *owner,
        gangs=len(lives),
        admitted=sum(life.was_admitted for life in lives),
        still_waiting=sum(not (life.is_admitted or life.has_ended) for life in lives),
        wait_median_seconds=median(waits) / 1000,
        wait_p95_seconds=waits[math.ceil(0.95 * len(waits)) - 1] / 1000,
    )


def _add_usage(accounts: dict[Owner, Account], ledger: Ledger) -> None:
    for (owner, resource), series in sorted(ledger.usage.items(), key=lambda item: item[0]):
        used = in_units(resource, series.total)
        accounts[owner].resource_hours[resource] = round(used / _HOUR_MS, 6)
        if limit := fmean(limits_of(ledger, owner, resource) or [0]):
            accounts[owner].utilisation[resource] = round(used / ledger.period.length_ms / limit, 4)


def _add_evictions(accounts: dict[Owner, Account], ledger: Ledger) -> None:
    for _, reason, owners, lost in ledger.evictions:
        for account in (accounts[owner] for owner in owners):
            account.evictions[reason] = account.evictions.get(reason, 0) + 1
            for resource, amount in lost.items():
                hours = (
                    account.work_lost_hours.get(resource, 0) + in_units(resource, amount) / _HOUR_MS
                )
                account.work_lost_hours[resource] = round(hours, 6)
