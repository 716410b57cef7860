"""Dry runs, the rate limit and retries, for gangs and pods alike."""

LOWER = {"withinClusterQueue": "LowerPriority"}


def squeeze(c, *nodes):
    for node in nodes:
        c.node(node, 8, reclaimPool=1)
        c.pod(f"on-{node}", node, 8, reclaimed=True)


def overdraw(c):
    c.node("big", 4)
    c.pool("/a", cpu={})
    c.pool("/b", cpu={"reservation": 4})
    c.submit("a1", 2, pool="/a")
    c.submit("a2", 2, pool="/a")
    c.submit("owner", 4, pool="/b")


def test_a_dry_run_names_a_gang_once_and_nobody_leaves(c):
    c.settings(dryRun=True)
    c.queue("q", 4, preemption=LOWER)
    c.submit("low", 4, queue="q")
    assert c.submit("high", 4, queue="q", priority=1) == [
        "evict low InClusterQueue dry",
        "wait high EvictionsHeldBack",
    ]
    assert c.submit("higher", 4, queue="q", priority=2) == ["wait higher PendingEvaluation"]
    assert c.tick(10_000) == []
    assert c.settings() == ["evict low InClusterQueue", "wait high WaitingForPreemptedWorkloads"]


def test_a_dry_run_names_pods_and_pool_victims_once(c):
    c.settings(dryRun=True, pools={"overEntitlementFor": "0s"})
    overdraw(c)
    assert [o["gang"] for o in c.outputs if o.get("dryRun")] == ["a2", "a1"]
    c.node("n", 0, reclaimPool=1)
    c.pod("p", "n", 8, reclaimed=True)
    assert c.tick(10_000) == ["evict p CpuSuppression dry"]
    assert c.pod("p", "n", 9, reclaimed=True, time=20_000) == []
    assert c.settings(pools={"preemption": False}) == ["evict p CpuSuppression"]


def test_the_rate_limit_counts_gangs_and_pods_together(c):
    c.settings(evictions={"maxPerMinute": 2})
    squeeze(c, "n1")
    c.queue("q", 2, preemption=LOWER)
    c.submit("x", 1, queue="q")
    c.submit("y", 1, queue="q")
    assert c.tick(301) == ["evict on-n1 CpuSuppression"]
    assert c.submit("high", 2, queue="q", priority=1, time=330) == [
        "evict x InClusterQueue",
        "wait high EvictionsHeldBack",
    ]
    assert c.tick(360) == []
    assert c.tick(400) == ["evict y InClusterQueue", "wait high WaitingForPreemptedWorkloads"]
    assert c.last["time"] == "1970-01-01T00:06:00.001Z"


def test_what_was_held_back_is_decided_afresh(c):
    c.settings(evictions={"maxPerMinute": 1})
    squeeze(c, "n1", "n2", "n3")
    assert c.tick(301) == ["evict on-n1 CpuSuppression"]
    c.node("n2", 8, reclaimPool=8)
    assert c.tick(500) == ["evict on-n3 CpuSuppression"]
    assert c.last["time"] == "1970-01-01T00:06:00.001Z"


def test_a_pool_spares_a_held_back_victim_once_room_is_no_longer_short(c):
    c.settings(evictions={"maxPerMinute": 1})
    overdraw(c)
    assert c.tick(300) == ["evict a2 OverEntitlement"]
    c.node("more", 2)
    assert c.tick(800) == []


def test_a_limit_of_zero_pauses_evictions(c):
    c.settings(evictions={"maxPerMinute": 0})
    c.queue("q", 4)
    c.submit("a", 1, queue="q")
    assert c.queue("q", 4, stopPolicy="HoldAndDrain") == []
    assert c.tick(10_000) == []
    assert c.settings() == ["evict a ClusterQueueStopped"]


def test_a_command_is_repeated_while_its_target_is_there_and_once_for_a_long_outage(c):
    c.settings(evictions={"retryAfter": "100s"})
    c.queue("q", 4)
    c.submit("a", 1, queue="q")
    c.pod("a-0", "n", 1, gang="a")
    assert c.update("a", active=False) == ["evict a Deactivated"]
    assert c.last["pods"] == ["a-0"]
    assert c.tick(99) == []
    assert c.tick(5000) == ["evict a Deactivated retry=1"]
    assert c.tick(5099) == []
    assert c.tick(5100) == ["evict a Deactivated retry=2"]
    c.stop("a")
    assert c.tick(9000) == []


def test_a_pod_is_retried_until_it_is_deleted(c):
    squeeze(c, "n")
    assert c.tick(301) == ["evict on-n CpuSuppression"]
    assert c.pod("on-n", "n", 8, reclaimed=True, terminating=True, time=400) == []
    assert c.tick(901) == ["evict on-n CpuSuppression retry=1"]
    c.send("pod.deleted", uid="on-n")
    assert c.engine.next_timer_ms is None
