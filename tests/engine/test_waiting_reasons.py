"""Why not me? Each wait names the resource, what was asked, what is free and which limit binds."""


def test_the_limit_that_binds_in_a_cohort(c):
    c.queue("alone", 4)
    c.queue("capped", 2, cohortName="org", limits={"borrowingLimit": 1})
    c.queue("open", 4, cohortName="org")
    for queue in ("alone", "capped", "open"):
        c.submit(f"{queue}-1", 2, queue=queue)
    assert c.submit("a", 3, queue="alone") == ["wait a WaitingForQuota"]
    assert c.numbers() == ("cpu", 3, 2, "nominalQuota")
    c.submit("b", 2, queue="capped")
    assert c.numbers() == ("cpu", 2, 1, "borrowingLimit")
    c.submit("d", 3, queue="open")
    assert c.numbers() == ("cpu", 3, 2, "cohortQuota")
    assert c.last["message"] == (
        "It needs 3 cpu in flavor std and 2 is free: cohort org uses 4 of its shared quota of 6. "
        "It starts when 1 more is freed or added there."
    )


def test_a_reason_is_sent_once_and_again_only_when_its_kind_changes(c):
    assert c.submit("a", 8, queue="q") == ["wait a Misconfigured"]
    assert c.submit("b", 8, queue="q") == ["wait b Misconfigured"]
    assert c.queue("q", 4) == ["wait a ExceedsMaxQuota", "wait b ExceedsMaxQuota"]
    assert c.numbers() == ("cpu", 8, 4, "maxQuota")
    c.submit("small", 1, queue="q")
    assert c.queue("q", 8) == ["wait a WaitingForQuota", "wait b WaitingForQuota"]
    c.submit("brief", 1, queue="q")
    assert c.finish("brief") == []
    assert c.finish("small") == ["admit a"]


def test_a_flavor_mismatch_says_what_closed_each_flavor(c):
    c.apply("ResourceFlavor", "spot", {"nodeTaints": [{"key": "spot", "effect": "NoSchedule"}]})
    c.apply("ResourceFlavor", "east", {"nodeLabels": {"zone": "east"}})
    c.queue("q", 4, flavors=("spot", "east"))
    west = {"nodeSelector": {"zone": "west"}}
    assert c.submit("a", 1, task=west, queue="q") == ["wait a NoMatchingFlavor"]
    assert "spot has the taint spot:NoSchedule" in c.last["message"]
    assert "east has zone=east, and its nodeSelector asks for west" in c.last["message"]
    assert c.apply("ResourceFlavor", "spot") == ["admit a"]


def test_behind_a_strict_head(c):
    c.queue("q", 4, queueingStrategy="StrictFIFO")
    c.submit("running", 2, queue="q")
    assert c.submit("head", 3, queue="q") == ["wait head WaitingForQuota"]
    assert c.submit("small", 1, queue="q") == ["wait small PendingEvaluation"]
    assert "behind head" in c.last["message"]


def test_a_preemptor_names_its_victims_and_the_victim_its_preemptor(c):
    c.queue("guest", 1, cohortName="org")
    c.queue("owner", 3, cohortName="org", preemption={"reclaimWithinCohort": "Any"})
    c.submit("borrower", 4, queue="guest")
    assert c.last["borrowed"] == {"cpu": 3}
    assert c.submit("claimant", 2, queue="owner") == [
        "evict borrower InCohortReclamation",
        "wait claimant WaitingForPreemptedWorkloads",
    ]
    assert "queue guest uses 4 against a quota of 1" in c.outputs[0]["message"]
    assert c.last["message"] == "It starts once borrower has stopped."
    assert c.stop("borrower") == ["admit claimant", "wait borrower WaitingForQuota"]


def test_a_namespace_that_the_queue_does_not_select(c):
    c.queue("q", 4, namespaceSelector={"matchLabels": {"tier": "gold"}})
    assert c.submit("a", 1, queue="q", namespace="ml") == ["wait a Misconfigured"]
    assert "does not select the namespace ml" in c.last["message"]
    assert c.apply("Namespace", "ml", labels={"tier": "gold"}) == ["admit a"]


def test_each_admitter_of_a_pool(c):
    assert c.submit("early", 4, pool="/a", preemptible=False) == ["wait early PoolNotFound"]
    c.node("n", 10, reclaimPool=2)
    assert c.pool("/a", {"controllerLimitPercent": 20}, cpu={"reservation": 5}) == ["admit early"]
    assert c.submit("firm", 2, pool="/a", preemptible=False) == ["wait firm WaitingForReservation"]
    assert c.numbers() == ("cpu", 2, 1, "reservation")
    c.submit("boss", 1, pool="/a", controller=True)
    assert c.submit("b2", 1, pool="/a", controller=True) == ["wait b2 WaitingForControllerLimit"]
    c.submit("idle", 2, pool="/a", revocable=True)
    assert c.submit("i2", 1, pool="/a", revocable=True) == ["wait i2 WaitingForSlackEntitlement"]
    assert c.submit("big", 6, pool="/a") == ["wait big WaitingForEntitlement"]
    assert c.numbers() == ("cpu", 6, 5, "entitlement")
    assert c.submit("small", 1, pool="/a") == ["wait small BehindInLane"]
    assert c.submit("huge", 11, pool="/a") == ["wait huge ExceedsLimit"]
    assert c.numbers() == ("cpu", 11, 10, "ceiling")


def test_entitlements_are_recalculated_at_most_once_a_period(c):
    c.node("n", 10)
    c.pool("/a", cpu={})
    c.pool("/b", cpu={})
    c.settings(pools={"entitlementPeriod": "60s"})
    assert c.submit("half", 5, pool="/a", time=10) == ["admit half"]
    assert c.submit("more", 3, pool="/a", time=20) == ["wait more WaitingForEntitlement"]
    assert c.snapshot()["pools"]["/a"]["entitlement"]["total"] == {"cpu": 5}
    assert c.tick(59) == []
    assert c.tick(100) == ["admit more"]
    assert c.last["time"] == "1970-01-01T00:01:00.000Z"
