"""The smallest cases in which the rules evict for ever: the victim overtakes its preemptor."""

from tests.simulation.events import applied, queue, submitted
from tests.simulation.run import replay

FLAVOR = applied("ResourceFlavor", "f")
RECLAIMS = {"cohortName": "org", "preemption": {"reclaimWithinCohort": "Any"}}


def test_a_gang_reclaims_for_its_smallest_size_and_then_queues_at_its_full_size():
    def events(**task):
        tasks = [{"name": "main", "count": 2, "requests": {"cpu": 1}, **task}]
        return [
            FLAVOR,
            queue("a", {"f": {"cpu": 1}}, cohortName="org"),
            queue("b", {"f": {"cpu": 1}}, **RECLAIMS),
            submitted("victim", {"cpu": 2}, queue="a"),
            submitted("preemptor", {}, queue="b", tasks=tasks),
        ]

    assert replay(events(minCount=1)).looped
    assert not replay(events()).looped


def test_under_fair_sharing_a_gang_reclaims_one_resource_and_loses_its_turn_on_another():
    def events(*, fair):
        return [
            applied("Settings", "settings", queues={"fairSharing": fair}),
            FLAVOR,
            queue("a", {"f": {"cpu": 0, "gpu": 1}}, cohortName="org"),
            queue("b", {"f": {"cpu": 2, "gpu": 0}}, **RECLAIMS),
            submitted("victim", {"cpu": 1}, queue="a"),
            submitted("preemptor", {"cpu": 2, "gpu": 1}, queue="b"),
        ]

    assert replay(events(fair=True)).looped
    assert not replay(events(fair=False)).looped
