"""The smallest events that showed each fault. They go through all the simulation's checks too."""

import orjson

from tests.simulation.events import about, applied, node, queue, submitted
from tests.simulation.run import replay

UNPLACEABLE = {
    "name": "main",
    "count": 1,
    "requests": {"memory": "4Gi"},
    "nodeSelector": {"a": "b"},
}


def outputs_of(*events):
    """With those of the usual ending, in which every timer fires and every gang finishes."""
    return [orjson.loads(output) for each in replay(events).answers for output in each]


def test_pausing_a_gang_does_not_renew_its_time_limit():
    outputs = outputs_of(
        node("n", cpu=1),
        applied("ResourcePool", "/a", resources={"cpu": {}}),
        submitted("job", {"cpu": 1}, pool="/a", maxExecutionTime=60),
        about("job", "gang.updated", active=False, time=50),
        about("job", "gang.stopped"),
        about("job", "gang.updated", active=True, time=100),
    )
    (expiry,) = (o for o in outputs if o["type"] == "evict.gang" and o["attempt"] == 2)
    assert expiry["time"] == "1970-01-01T00:01:50.000Z"


def test_a_gang_that_no_node_fits_does_not_spend_a_strict_preemptors_turn():
    policy = {"queueingStrategy": "StrictFIFO", "preemption": {"reclaimWithinCohort": "Any"}}
    pair = [{"name": "main", "count": 2, "requests": {"cpu": 1}}]
    outputs = outputs_of(
        applied("Settings", "settings", nodeFit="shape"),
        node("n", cpu=1),
        applied("ResourceFlavor", "f"),
        queue("a", {"f": {"cpu": 0}}, cohortName="org"),
        queue("b", {"f": {"cpu": 2}}, cohortName="org", **policy),
        submitted("victim", {}, queue="a", tasks=pair),
        submitted("too-large", {"cpu": 2}, queue="b"),
        submitted("preemptor", {"cpu": 1}, queue="b"),
    )
    assert [o["gang"] for o in outputs if o["type"] == "evict.gang"] == ["victim"]


def test_a_dry_run_names_a_victim_that_was_still_waiting_for_its_checks():
    policy = {"admissionChecks": ["k"], "preemption": {"withinClusterQueue": "LowerPriority"}}
    outputs = outputs_of(
        applied("Settings", "settings", dryRun=True),
        applied("ResourceFlavor", "f"),
        applied("AdmissionCheck", "k"),
        queue("q", {"f": {"cpu": 1}}, **policy),
        submitted("victim", {"cpu": 1}, queue="q"),
        submitted("preemptor", {"cpu": 1}, queue="q", priority=1),
        about("victim", "check.updated", check="k", state="Ready", id="ready"),
    )
    named = [(o["gang"], o["cause"]) for o in outputs if o["type"] == "evict.gang"]
    assert named == [("victim", "ready")]


def test_a_gang_parked_for_nodes_is_told_so_after_the_quota_has_gone_too():
    pair = [{"name": "main", "count": 2, "requests": {"cpu": 1}}]
    outputs = outputs_of(
        applied("Settings", "settings", nodeFit="shape"),
        node("n", cpu=1),
        applied("ResourceFlavor", "f"),
        queue("a", {"f": {"cpu": 0}}, cohortName="org"),
        queue("b", {"f": {"cpu": 2}}, cohortName="org"),
        submitted("too-large", {"cpu": 2}, queue="a"),
        submitted("owner", {}, queue="b", tasks=pair),
        submitted("as-large", {"cpu": 2}, queue="a"),
    )
    assert next(o["reason"] for o in outputs if o.get("gang") == "as-large") == "NoNodeFits"


def test_a_gang_that_finds_no_node_leaves_the_rounds_slack_entitlement_as_it_was():
    pool = {"resources": {"cpu": {}, "memory": {"reservation": "4Gi"}}, "slackLimitPercent": 100}
    outputs = outputs_of(
        applied("Settings", "settings", nodeFit="free"),
        node("n", cpu=1, memory="4Gi"),
        submitted("nowhere", {}, pool="/a", priority=2, tasks=[UNPLACEABLE]),
        submitted("revocable", {"memory": "1Gi"}, pool="/a", revocable=True, priority=1),
        submitted("ordinary", {"cpu": 1}, pool="/a"),
        applied("ResourcePool", "/a", **pool),
    )
    assert [o["gang"] for o in outputs if o["type"] == "gang.admitted"] == ["ordinary", "revocable"]


def test_a_head_that_gets_nothing_does_not_move_its_tree_ahead_of_another():
    reclaims = {"cohortName": "org", "preemption": {"reclaimWithinCohort": "Any"}}
    outputs = outputs_of(
        applied("Settings", "settings", queues={"fairSharing": True}),
        applied("ResourceFlavor", "full"),
        queue("a", {"full": {"cpu": 1}}, **reclaims),
        queue("b", {"late": {"cpu": 1}}, **reclaims),
        queue("alone", {"late": {"cpu": 1}}),
        submitted("holder", {"cpu": 1}, queue="a"),
        submitted("hopeless", {"cpu": 1}, queue="a"),
        submitted("older", {"cpu": 1}, queue="alone"),
        submitted("younger", {"cpu": 1}, queue="b"),
        applied("ResourceFlavor", "late"),
    )
    admitted = [o["gang"] for o in outputs if o["type"] == "gang.admitted"]
    assert admitted[:3] == ["holder", "older", "younger"]


def test_a_preemptor_whose_queue_turns_strict_and_stops_reclaiming_is_told_so():
    one = {"f": {"cpu": 1}}
    outputs = outputs_of(
        applied("ResourceFlavor", "f"),
        queue("a", one, cohortName="org", preemption={"reclaimWithinCohort": "Any"}),
        queue("b", one, cohortName="org", preemption={"withinClusterQueue": "LowerPriority"}),
        submitted("victim", {"cpu": 2}, queue="b"),
        submitted("reclaimer", {"cpu": 1}, queue="a"),
        submitted("urgent", {"cpu": 1}, queue="b", priority=1),
        queue("a", one, cohortName="org", queueingStrategy="StrictFIFO") | {"id": "strict"},
    )
    told = [(o["gang"], o["reason"]) for o in outputs if o["cause"] == "strict"]
    assert told == [("reclaimer", "WaitingForQuota")]
