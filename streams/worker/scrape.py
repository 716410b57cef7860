"""One answer to Prometheus, which shows only what is committed."""

import asyncio
from collections.abc import Iterable, Mapping
from itertools import chain
from typing import TYPE_CHECKING

from prometheus_client import ProcessCollector, generate_latest
from prometheus_client.core import Metric
from prometheus_client.registry import Collector

from streams.worker.gauges import Gauges, gauge_families
from streams.worker.metrics import WorkerCollector

if TYPE_CHECKING:
    from streams.worker.ownership import Ownership

_COMMIT_WAIT_S = 3  # Well inside Prometheus' default timeout of 10 s.
_CLUSTERS_PER_TURN = 20


class _Collected(Collector):
    def __init__(self, families: Iterable[Metric]) -> None:
        self._families = families

    def collect(self) -> Iterable[Metric]:
        return self._families


async def scrape(owned: Mapping[int, "Ownership"]) -> bytes:
    shards = list(owned)
    readings = zip(shards, await asyncio.gather(*(_read(owned[n]) for n in shards)), strict=True)
    gauges = {shard: reading for shard, reading in readings if reading and shard in owned}
    counted = [*WorkerCollector(owned).collect(), *ProcessCollector(registry=None).collect()]
    # Nothing changes these any more, and writing them out is the larger part of the work.
    families = _Collected(chain(counted, gauge_families(gauges)))
    return await asyncio.to_thread(generate_latest, families)


async def _read(owned: "Ownership") -> Gauges | None:
    """Read the engines, then wait for the commit of what they had decided. None if none comes."""
    shard, gauges, commits = owned.shard, Gauges(), owned.stats.commit_s
    if shard is None:
        return None
    for number, (_, cluster) in enumerate(sorted(shard.decider.clusters.items()), 1):
        gauges.read(cluster.engine)
        if number % _CLUSTERS_PER_TURN == 0:
            await asyncio.sleep(0)
    covering = commits.count + shard.committing + shard.decider.has_changes
    try:
        async with asyncio.timeout(_COMMIT_WAIT_S):
            await shard.until(lambda: commits.count >= covering or owned.shard is not shard)
    except TimeoutError:
        return None
    return gauges if owned.shard is shard else None
