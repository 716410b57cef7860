"""Quota that no node can hold admits nobody."""

import pytest

LOWER = {"withinClusterQueue": "LowerPriority"}


@pytest.fixture(params=[{"queue": "q"}, {"pool": "/a"}], ids=["queue", "pool"])
def gate(request, c):
    c.queue("q", 100, queueingStrategy="StrictFIFO")
    c.pool("/a", cpu={})
    return request.param


def test_shape_needs_one_node_that_is_large_enough_and_blocks_nobody(c, gate):
    c.settings(nodeFit="shape")
    for name in ("n1", "n2", "n3"):
        c.node(name, 4)
    assert c.submit("wide", 6, **gate) == ["wait wide NoNodeFits"]
    assert "3 of 3 schedulable nodes match it, and none is that large" in c.last["message"]
    assert c.submit("many", 4, count=3, **gate) == ["admit many"]
    assert c.node("off", 8, schedulable=False) == []
    assert c.node("off", 8) == ["admit wide"]


def test_free_keeps_room_for_admitted_gangs_until_their_pods_appear(c, gate):
    c.settings(nodeFit="free")
    for name, cpu in (("n1", 4), ("n2", 4), ("n3", 2), ("n4", 2)):
        c.node(name, cpu)
    assert c.submit("a", 3, count=2, **gate) == ["admit a"]
    assert c.submit("b", 3, **gate) == ["wait b NoNodeFits"]
    assert c.numbers() == ("pods", 1, 0, "nodeFit")
    assert c.pod("a-0", "n2", 3, gang="a") == []
    assert c.finish("a") == ["admit b"]
    assert c.submit("d", 3, **gate) == ["wait d NoNodeFits"]
    assert c.pod("a-0", "n2", 3, gang="a", phase="Succeeded") == ["admit d"]


def test_packing_takes_the_largest_task_first(c):
    c.settings(nodeFit="free")
    c.queue("q", 100)
    c.node("n1", 4)
    c.node("n2", 1)
    tasks = [{"name": "small", "requests": {"cpu": 1}}, {"name": "big", "requests": {"cpu": 4}}]
    assert c.send("gang.submitted", gang="a", queue="q", tasks=tasks) == ["admit a"]


def test_labels_and_taints_of_task_flavor_and_node_all_count(c):
    c.settings(nodeFit="shape")
    toleration = {"key": "gpu", "operator": "Exists"}
    c.apply("ResourceFlavor", "std", {"nodeLabels": {"kind": "gpu"}, "tolerations": [toleration]})
    c.queue("q", 100)
    term = {"matchExpressions": [{"key": "gen", "operator": "Gt", "values": ["2"]}]}
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
    c.submit("a", 1, task={"affinity": {"nodeAffinity": required}}, queue="q")
    taints = [{"key": "gpu", "effect": "NoSchedule"}]
    assert c.node("plain", 8, labels={"gen": "3"}) == []
    assert c.node("old", 8, labels={"kind": "gpu", "gen": "2"}) == []
    broken = [*taints, {"key": "broken", "effect": "NoExecute"}]
    assert c.node("new", 8, labels={"kind": "gpu", "gen": "3"}, taints=broken) == []
    assert c.node("new", 8, labels={"kind": "gpu", "gen": "3"}, taints=taints) == ["admit a"]
    assert c.last["tasks"][0]["nodeSelector"] == {"kind": "gpu"}
    assert c.last["tasks"][0]["tolerations"] == [toleration]


def test_a_nodes_pod_limit_counts(c):
    c.settings(nodeFit="free")
    c.queue("q", 100)
    c.send("node.updated", name="n", allocatable={"cpu": 64, "pods": 2})
    assert c.submit("a", 1, count=3, queue="q") == ["wait a NoNodeFits"]
    assert c.send("task.finished", gang="a", index=0) == ["admit a"]


def test_nobody_is_evicted_for_room_on_nodes(c):
    c.settings(nodeFit="free")
    c.queue("q", 100, preemption=LOWER)
    c.node("n", 4)
    c.submit("low", 4, queue="q")
    assert c.submit("high", 4, queue="q", priority=1) == ["wait high NoNodeFits"]


def test_preemption_for_quota_goes_ahead_only_if_the_gang_would_then_fit(c):
    c.settings(nodeFit="free")
    c.queue("q", 6, preemption=LOWER)
    c.node("n", 4)
    c.submit("low", 4, queue="q")
    c.pod("low-0", "n", 4, gang="low")
    assert c.submit("too-wide", 5, queue="q", priority=1) == ["wait too-wide NoNodeFits"]
    assert c.submit("high", 4, queue="q", priority=1)[0] == "evict low InClusterQueue"
    c.send("pod.deleted", uid="low-0")
    assert c.stop("low")[0] == "admit high"


def test_turning_node_fit_off_lets_gangs_in(c, gate):
    c.settings(nodeFit="shape")
    c.node("n1", 4)
    c.node("n2", 4)
    c.submit("wide", 6, **gate)
    assert c.settings() == ["admit wide"]


def test_turning_node_fit_on_keeps_room_for_gangs_whose_pods_have_not_appeared(c):
    c.queue("q", 100)
    c.node("n", 4)
    c.submit("a", 4, queue="q")
    c.settings(nodeFit="free")
    assert c.submit("b", 1, queue="q") == ["wait b NoNodeFits"]


def test_a_pod_that_came_before_its_gangs_admission_counts_once(c):
    c.settings(nodeFit="free")
    c.queue("q", 100)
    c.node("n", 4)
    c.pod("a-0", "n", 2, gang="a")
    assert c.submit("a", 2, queue="q") == ["admit a"]
    assert c.submit("b", 2, queue="q") == ["admit b"]
