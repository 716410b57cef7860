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


def test_a_gang_reclaims_in_its_second_flavor_and_then_borrows_in_its_first():
    def events(*order):
        gpus = {flavor: {"gpu": int(flavor == "owned")} for flavor in order}
        return [
            *(applied("ResourceFlavor", name) for name in ("f", "lent", "owned")),
            queue("a", {"f": {"cpu": 0}}, {"lent": {"gpu": 1}}, cohortName="org"),
            queue("b", {"f": {"cpu": 1}}, gpus, **RECLAIMS),
            submitted("victim", {"cpu": 1}, queue="a"),
            submitted("preemptor", {"cpu": 1, "gpu": 1}, queue="b"),
        ]

    assert replay(events("lent", "owned")).looped
    assert not replay(events("owned", "lent")).looped


def test_a_borrower_takes_what_was_freed_within_a_queue_and_its_victim_reclaims_it():
    def events(borrower_priority):
        policy = {"reclaimWithinCohort": "Any", "withinClusterQueue": "LowerPriority"}
        return [
            FLAVOR,
            queue("a", {"f": {"cpu": 1}}, cohortName="org"),
            queue("b", {"f": {"cpu": 2}}, cohortName="org", preemption=policy),
            submitted("resident", {"cpu": 1}, queue="b", priority=9),
            submitted("small", {"cpu": 1}, queue="b"),
            submitted("borrower", {"cpu": 2}, queue="a", priority=borrower_priority),
            submitted("large", {"cpu": 2}, queue="b", priority=1),
        ]

    assert replay(events(borrower_priority=2)).looped
    assert not replay(events(borrower_priority=0)).looped
