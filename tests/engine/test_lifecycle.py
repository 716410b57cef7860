"""Checks, stop policies, time limits, and objects that change while in use."""

import pytest

LOWER = {"withinClusterQueue": "LowerPriority"}


def usage(c, queue):
    return c.snapshot()["queues"][queue]["usage"].get("std", {}).get("cpu", 0)


def with_checks(c, *names, **spec):
    for name in names:
        c.apply("AdmissionCheck", name)
    return c.queue("q", 4, admissionChecks=list(names), **spec)


def test_a_gang_holds_quota_until_all_its_checks_are_ready(c):
    with_checks(c, "budget", "image")
    assert c.submit("a", 4, queue="q") == ["reserve a", "wait a UnsatisfiedAdmissionChecks"]
    assert c.outputs[0]["checks"] == ["budget", "image"]
    assert c.check("a", "budget", "Ready") == []
    assert c.check("a", "unheard-of", "Rejected") == []
    assert c.check("a", "image", "Ready") == ["admit a"]


def test_retry_before_admission_releases_at_once_and_loses_its_place(c):
    with_checks(c, "budget")
    c.submit("a", 4, queue="q", time=1)
    c.submit("b", 4, queue="q", time=2)
    c.submit("older-now", 4, queue="q", time=3)
    assert c.check("a", "budget", "Retry", retryAfter="30s", time=10) == [
        "reserve b",
        "wait a Backoff",
        "wait b UnsatisfiedAdmissionChecks",
    ]
    assert c.tick(40) == ["wait a WaitingForQuota"]
    assert c.finish("b")[0] == "reserve older-now"


def test_a_rejected_check_deactivates(c):
    with_checks(c, "budget")
    c.submit("a", 4, queue="q")
    assert c.check("a", "budget", "Rejected") == ["wait a Deactivated"]
    assert usage(c, "q") == 0
    assert c.update("a", active=True)[0] == "reserve a"


def test_a_check_applies_only_to_its_flavors(c):
    c.apply("AdmissionCheck", "bid")
    strategy = {"admissionChecks": [{"name": "bid", "onFlavors": ["spot"]}]}
    c.queue("q", 1, flavors=("std", "spot"), admissionChecksStrategy=strategy)
    assert c.submit("a", 1, queue="q") == ["admit a"]
    assert c.submit("b", 1, queue="q")[0] == "reserve b"
    assert c.queue("q", 1, flavors=("std", "spot")) == ["admit b"]


def test_an_inactive_check_makes_its_queue_inactive(c):
    with_checks(c, "budget")
    c.apply(
        "AdmissionCheck", "budget", status={"conditions": [{"type": "Active", "status": "False"}]}
    )
    assert c.submit("a", 1, queue="q") == ["wait a Misconfigured"]
    assert c.apply("AdmissionCheck", "budget")[0] == "reserve a"


def test_hold_cancels_reservations_and_drain_evicts_too(c):
    with_checks(c, "budget")
    c.submit("running", 2, queue="q")
    c.check("running", "budget", "Ready")
    c.submit("reserved", 2, queue="q")
    assert with_checks(c, "budget", stopPolicy="Hold") == ["wait reserved Suspended"]
    assert with_checks(c, "budget", stopPolicy="HoldAndDrain") == [
        "evict running ClusterQueueStopped"
    ]
    assert usage(c, "q") == 2
    assert c.stop("running") == ["wait running Suspended"]
    assert c.queue("q", 4) == ["admit running", "admit reserved"]


def test_a_local_queue_can_be_missing_stopped_and_deleted_but_not_repointed(c):
    c.queue("q", 4)
    assert c.submit("a", 1, localQueue="lq") == ["wait a Misconfigured"]
    assert c.apply("LocalQueue", "lq", {"clusterQueue": "q"}) == ["admit a"]
    assert c.apply("LocalQueue", "lq", {"clusterQueue": "other"}) == ["event.rejected"]
    drain = {"clusterQueue": "q", "stopPolicy": "HoldAndDrain"}
    assert c.apply("LocalQueue", "lq", drain) == ["evict a LocalQueueStopped"]
    assert c.stop("a") == ["wait a Suspended"]
    assert c.delete("LocalQueue", "lq") == ["wait a Misconfigured"]


def test_a_cohort_cycle_stops_admission_and_keeps_holders(c):
    c.queue("q", 4, cohortName="x")
    c.submit("a", 1, queue="q")
    c.apply("Cohort", "x", {"parentName": "y"})
    assert c.apply("Cohort", "y", {"parentName": "x"}) == []
    assert c.submit("b", 1, queue="q") == ["wait b Misconfigured"]
    assert (usage(c, "q"), c.last["queues"]["q"]["active"]) == (1, False)
    assert c.delete("Cohort", "y") == ["admit b"]


def test_a_deleted_queue_counts_in_its_cohort_until_its_holders_leave(c):
    c.queue("going", 2, cohortName="org")
    c.queue("staying", 2, cohortName="org")
    c.submit("a", 4, queue="going")
    assert c.delete("ClusterQueue", "going") == []
    assert c.submit("b", 2, queue="staying") == ["wait b WaitingForQuota"]
    assert c.finish("a") == ["admit b"]
    assert list(c.snapshot()["queues"]) == ["staying"]


def test_deleting_a_flavor_in_use_keeps_its_holders(c):
    c.queue("q", 4)
    c.submit("a", 1, queue="q")
    assert c.delete("ResourceFlavor", "std") == []
    assert c.submit("b", 1, queue="q") == ["wait b Misconfigured"]
    assert usage(c, "q") == 1


def test_priority_follows_its_class_until_it_is_set(c):
    c.queue("q", 4, preemption=LOWER)
    assert c.submit("a", 4, queue="q", priorityClass="batch") == ["wait a Misconfigured"]
    assert c.apply("WorkloadPriorityClass", "batch", value=10) == ["admit a"]
    c.submit("b", 4, queue="q", priority=5)
    assert c.apply("WorkloadPriorityClass", "batch", value=1)[0] == "evict a InClusterQueue"
    c.stop("a")
    assert c.update("a", priority=5) == []
    assert c.apply("WorkloadPriorityClass", "batch", value=99) == []
    assert c.update("a", priority=6)[0] == "evict b InClusterQueue"


def test_a_deactivated_gang_holds_its_quota_until_it_has_stopped(c):
    c.queue("q", 4)
    c.submit("a", 4, queue="q")
    c.submit("b", 4, queue="q")
    assert c.update("a", active=False) == ["evict a Deactivated"]
    assert c.stop("a") == ["admit b", "wait a Deactivated"]
    assert c.finish("b") == []
    assert c.update("a", active=True) == ["admit a"]


def test_execution_time_adds_up_over_attempts(c):
    c.queue("q", 4, preemption=LOWER)
    c.submit("a", 4, queue="q", maxExecutionTime="100s")
    c.submit("urgent", 4, queue="q", priority=1, time=60)
    c.stop("a")
    assert c.finish("urgent", time=500) == ["admit a"]
    assert c.tick(539) == []
    assert c.tick(540) == ["evict a Deactivated"]
    assert "maxExecutionTime of 1m40s" in c.last["message"]


def test_pods_that_never_start_back_off_twice_as_long_and_then_give_up(c):
    strategy = {"backoffBaseSeconds": 10, "backoffLimitCount": 2}
    c.settings(queues={"waitForPodsReady": {"timeout": "60s", "requeuingStrategy": strategy}})
    c.queue("q", 4)
    c.submit("a", 4, queue="q")
    for evicted, back in ((60, 70), (130, 150)):
        assert c.tick(evicted) == ["evict a PodsReadyTimeout"]
        assert c.stop("a") == ["wait a Backoff"]
        assert c.tick(back - 1) == []
        assert c.tick(back) == ["admit a"]
    assert c.tick(210) == ["evict a Deactivated"]
    assert c.stop("a") == ["wait a Deactivated"]


@pytest.mark.parametrize(("timestamp", "next_up"), [("Eviction", "b"), ("Creation", "a")])
def test_a_timeout_costs_the_gang_its_place_unless_told_otherwise(c, timestamp, next_up):
    strategy = {"backoffBaseSeconds": 0, "timestamp": timestamp}
    c.settings(queues={"waitForPodsReady": {"timeout": "60s", "requeuingStrategy": strategy}})
    c.queue("q", 4)
    c.submit("a", 4, queue="q")
    c.submit("b", 4, queue="q", time=1)
    c.tick(60)
    assert c.stop("a")[0] == f"admit {next_up}"


def test_a_started_gang_must_recover_in_time(c):
    c.settings(queues={"waitForPodsReady": {"timeout": "60s", "recoveryTimeout": "10s"}})
    c.queue("q", 4)
    c.submit("a", 4, queue="q")
    c.start("a", time=59)
    c.send("gang.unready", gang="a", time=100)
    assert c.start("a", time=109) == []
    c.send("gang.unready", gang="a", time=200)
    assert c.tick(210) == ["evict a PodsReadyTimeout"]


def test_block_admission_starts_one_gang_at_a_time_across_queues(c):
    c.settings(queues={"waitForPodsReady": {"blockAdmission": True}})
    c.queue("x", 4)
    c.queue("y", 4)
    c.submit("a", 1, queue="x")
    assert c.submit("b", 1, queue="x") == ["wait b WaitingForPodsReady"]
    assert c.submit("urgent", 1, queue="y", priority=1) == ["wait urgent WaitingForPodsReady"]
    assert c.start("a") == ["admit urgent"]
    assert c.finish("urgent") == ["admit b"]


def test_an_eviction_by_the_pool_releases_both_gates(c):
    c.node("n", 4)
    c.pool("/a", cpu={})
    c.pool("/b", cpu={"reservation": 4})
    c.queue("q", 4)
    assert c.submit("a", 4, queue="q", pool="/a") == ["reserve a", "admit a"]
    c.submit("queue-only", 4, queue="q", priority=1)
    c.submit("owner", 4, pool="/b")
    assert c.tick(300) == ["evict a OverEntitlement"]
    assert c.stop("a") == ["admit queue-only", "wait a WaitingForQuota"]
    assert c.snapshot()["pools"]["/a"]["allocation"]["total"] == {}


def test_an_eviction_by_the_queue_releases_both_gates(c):
    c.node("n", 4)
    c.pool("/a", cpu={})
    c.queue("q", 4, preemption=LOWER)
    c.submit("a", 4, queue="q", pool="/a")
    c.submit("pool-only", 4, pool="/a")
    assert c.submit("urgent", 4, queue="q", priority=1)[0] == "evict a InClusterQueue"
    assert c.stop("a") == ["admit urgent", "admit pool-only", "wait a WaitingForQuota"]


def test_a_holder_that_never_ran_is_preempted_without_a_command(c):
    c.queue("q", 4, preemption=LOWER)
    assert c.submit("a", 4, queue="q", pool="/later") == ["reserve a", "wait a PoolNotFound"]
    assert c.submit("urgent", 4, queue="q", priority=1) == [
        "admit urgent",
        "wait a WaitingForQuota",
    ]


def test_a_check_that_is_added_hears_of_the_gangs_that_already_hold_quota(c):
    with_checks(c, "budget")
    c.submit("a", 1, queue="q")
    assert with_checks(c, "budget", "image") == ["reserve a"]
    assert c.last["checks"] == ["budget", "image"]
