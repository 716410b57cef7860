"""What a change to a cluster's manifests would do, if it were applied now."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from streams.audit.history import Journal, tick
from streams.engine import Engine
from streams.events.decode import Envelope
from streams.events.outputs import (
    EventRejected,
    EvictGang,
    EvictPod,
    GangAdmitted,
    GangRejected,
    Output,
)
from streams.events.times import parse_duration


class Rehearsal(NamedTuple):
    rejections: list[str | None]  # One for each manifest.
    at_once: list[Output]
    # Pools and suppression evict only after a wait. These follow it, if nothing else happens.
    later: list[Output]


def rehearse(
    journal: Journal, cluster: str, manifests: Sequence[Envelope], now_ms: int
) -> Rehearsal:
    """Whatever would happen without the change too is left out."""
    changed, unchanged = _twins(journal, cluster, now_ms)
    rejections, outputs = [], []
    for manifest in manifests:
        time_ms = manifest.time_ms if changed.keeps_own_time(manifest) else now_ms
        decided = changed.apply(replace(manifest, id=None, time_ms=time_ms))
        rejections.append(next((o.message for o in decided if type(o) is EventRejected), None))
        outputs += decided
    settings = changed.settings
    waits = (settings.pools.over_entitlement_for, settings.suppression.min_duration)
    horizon = tick(cluster, changed.clock_ms + max(map(parse_duration, waits)) + 1)
    anyway = _effects(unchanged.apply(horizon))
    later = [o for key, o in _effects(changed.apply(horizon)).items() if key not in anyway]
    return Rehearsal(rejections, list(_effects(outputs).values()), later)


def _twins(journal: Journal, cluster: str, now_ms: int) -> list[Engine]:
    """Two engines in the cluster's present state, from one reading of a journal that grows."""
    if not (marks := journal.marks(cluster)):
        return [Engine(cluster), Engine(cluster)]
    engines = [journal.engine(cluster, marks[-1]) for _ in range(2)]
    for envelope in journal.events(cluster, marks[-1]):
        for engine in engines:
            engine.apply(envelope)
    for engine in engines:
        if engine.settings.clock == "wall":
            engine.apply(tick(cluster, now_ms))
    return engines


def _effects(outputs: Iterable[Output]) -> dict[tuple[str, str], Output]:
    effects: dict[tuple[str, str], Output] = {}
    for output in outputs:
        if isinstance(output, EvictPod):
            effects.setdefault((output.type, output.uid), output)
        elif isinstance(output, GangAdmitted | EvictGang | GangRejected):
            effects.setdefault((output.type, output.gang), output)
    return effects
