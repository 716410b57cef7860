"""What the series show, when they show it, and how many there can be."""

import asyncio
import json
from types import SimpleNamespace

import pytest
from prometheus_client.parser import text_string_to_metric_families

from streams.engine import Engine
from streams.engine.tables import TABLE_NAMES
from streams.events.decode import decode
from streams.kafka import topics
from streams.worker import gauges, scrape, tallies
from streams.worker.arrival import Arrival
from streams.worker.batch import Counts
from streams.worker.decider import Decider
from streams.worker.inbox import Inbox
from streams.worker.metrics import ShardStats
from streams.worker.shard import Shard
from tests.console.scenes import KUEUE, flavor, gang, node, pod, queue, timed
from tests.support.workload import applied

CPU = {"cpu": 1}


def decided(events, cluster="default"):
    engine, counts, tallied = Engine(cluster), Counts(), tallies.Tallies()
    for event in events:
        for output in engine.apply(decode(json.dumps(event).encode())):
            counts.note(output, engine)
    tallied.add(counts.decisions)
    return engine, list(tallies.tally_families({0: tallied}))


def read(*engines):
    reading = gauges.Gauges()
    for engine in engines:
        reading.read(engine)
    return list(gauges.gauge_families({0: reading}))


def by(label, families, name):
    samples = [s for family in families for s in family.samples if s.name == f"sluice_{name}"]
    return {sample.labels[label]: sample.value for sample in samples}


def test_a_gang_that_awaits_a_check_reserves_and_does_not_use():
    check = applied("AdmissionCheck", "budget", {"controllerName": "x"}, KUEUE)
    strategy = {"admissionChecksStrategy": {"admissionChecks": [{"name": "budget"}]}}
    events = [flavor("a100"), check, queue("q", "c", {"cpu": 4}, **strategy)]
    families = read(decided([*events, gang("g", CPU, queue="q")])[0])
    assert by("cluster_queue", families, "cluster_queue_resource_reservation") == {"q": 1}
    assert by("cluster_queue", families, "cluster_queue_resource_usage") == {"q": 0}
    assert by("reason", families, "pending_workloads") == {"UnsatisfiedAdmissionChecks": 1}


def test_a_repeated_command_is_overdue_and_counts_once():
    engine, counters = decided(
        timed({0: [node("n", 1), pod("p", "n", 8)], 1000: [{"type": "tick"}]})
    )
    assert by("kind", read(engine), "overdue_evictions") == {"gang": 0, "pod": 1}
    assert by("reason", counters, "evicted_pods_total") == {"CpuSuppression": 1}


def test_a_dry_run_counts_apart():
    setup = [applied("Settings", "settings", {"dryRun": True}), node("n", 1), pod("p", "n", 8)]
    _, counters = decided(timed({0: setup, 400: [{"type": "tick"}]}))
    assert by("reason", counters, "dry_run_evictions_total") == {"CpuSuppression": 1}
    assert by("reason", counters, "evicted_pods_total") == {}


def test_past_the_caps_counts_still_add_up_and_amounts_are_said_to_be_missing(monkeypatch):
    monkeypatch.setattr(gauges, "MAX_SERIES", 2)
    monkeypatch.setattr(tallies, "MAX_SERIES", 2)
    events = [flavor("a100"), *(queue(name, None, CPU) for name in "abcde")]
    engine, counters = decided(events + [gang(name, CPU, queue=name) for name in "abcde"])
    families, folded = read(engine), {"a": 1, "b": 1, "(other)": 3}
    assert by("cluster_queue", counters, "admitted_workloads_total") == folded
    assert by("cluster_queue", counters, "admission_wait_time_seconds_count") == folded
    assert by("cluster_queue", families, "admitted_active_workloads") == folded
    assert by("cluster_queue", families, "cluster_queue_nominal_quota") == {"a": 1, "b": 1}
    assert by("shard", families, "omitted_series") == {"0": 3 * 4}


def test_clusters_past_the_cap_share_one_name():
    names = [f"c{number}" for number in range(gauges.MAX_NAMED_CLUSTERS + 3)]
    families = read(*(decided([gang("g", CPU, pool="/none")], name)[0] for name in names))
    waiting = by("cluster", families, "pending_workloads")
    assert waiting == dict.fromkeys(names[:-3], 1) | {"(other)": 3}
    assert by("shard", families, "omitted_series") == {"0": 3}


class SlowCommitter:
    """Each commit ends when the test says so."""

    def __init__(self):
        self.allowed = asyncio.Semaphore(0)

    async def commit(self, cut):
        batch = cut()
        await self.allowed.acquire()
        return batch, {}


def owned_shard():
    tables = {name: {} for name in TABLE_NAMES}
    decider = Decider(0, 1, tables, dict.fromkeys(topics.SETTINGS, 0), {})
    stats = ShardStats()
    return SimpleNamespace(shard=Shard(decider, Inbox({}), stats), stats=stats)


def submit(shard, name):
    raw = json.dumps(gang(name, CPU, pool="/none")).encode()
    with shard.staging():
        shard.decider.take(Arrival(raw, None, 0, ("tasks", 0)))


def waiting_in(text):
    return by("shard", list(text_string_to_metric_families(text.decode())), "pending_workloads")


def test_a_scrape_waits_for_the_commit_of_all_that_it_read(monkeypatch):
    monkeypatch.setattr(scrape, "_COMMIT_WAIT_S", 120)

    async def story():
        owned, committer = owned_shard(), SlowCommitter()
        committing = asyncio.create_task(owned.shard.commit_for_ever(committer))
        submit(owned.shard, "in the commit under way")
        await owned.shard.until(lambda: owned.shard.committing)
        submit(owned.shard, "in the next")
        scraping = asyncio.create_task(scrape.scrape({0: owned}))
        for _ in range(2):
            await asyncio.sleep(0.1)
            assert not scraping.done()
            committer.allowed.release()
        submit(owned.shard, "after the reading")
        assert waiting_in(await scraping) == {"0": 2}
        committing.cancel()

    asyncio.run(story())


@pytest.mark.parametrize("fate", ["stalls", "is lost", "is revoked"])
def test_what_is_never_committed_never_shows(monkeypatch, fate):
    monkeypatch.setattr(scrape, "_COMMIT_WAIT_S", 0.2)

    async def story():
        shards = {0: owned_shard()}
        submit(shards[0].shard, "doomed")
        scraping = asyncio.create_task(scrape.scrape(shards))
        await asyncio.sleep(0.01)
        if fate != "stalls":
            shards[0].shard = None
        if fate == "is revoked":
            shards.clear()
        return await scraping

    text = asyncio.run(story())
    assert waiting_in(text) == {}
    assert (b'shard="0"' in text) == (fate != "is revoked")
