import json

import pytest

from tests.audit.histories import preemption, queue, saved, set_up, sluice, submit

__all__ = ["saved", "sluice"]


def pod(uid, cpu="500m", memory="1Gi", **fields):
    return {"type": "pod.updated", "uid": uid, "requests": {"cpu": cpu, "memory": memory}, **fields}


def kubernetes_pod(name, cpu, namespace="shop", daemon_set=None, **spec):
    owner = {"apiVersion": "apps/v1", "kind": "DaemonSet", "name": daemon_set, "uid": "d"}
    metadata = {"name": name, "uid": name, "namespace": namespace}
    containers = [{"name": "c", "resources": {"requests": {"cpu": cpu, "memory": "100Mi"}}}]
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": metadata | {"ownerReferences": [owner] if daemon_set else []},
        "spec": {"containers": containers, **spec},
    }


def test_only_live_pods_count(sluice, saved):
    events = [
        pod("kept", version=2, id="once"),
        pod("kept", cpu=50, version=1),
        pod("repeat", id="once"),
        pod("placed", node="n1"),
        pod("done", phase="Succeeded"),
        pod("gone"),
        {"type": "pod.deleted", "uid": "gone"},
        pod("gone"),
    ]
    pool = sluice("size", saved(events)).json
    assert (pool["placement"], pool["vcpus"]) == ([["kept", "placed"]], 4)


def test_the_deductions_add_up(sluice, saved):
    path = saved([pod(uid) for uid in "abc"])
    pool = sluice("size", path).json
    assert (pool["nodes"], pool["vcpus"], pool["memoryGiB"]) == (1, 4, 5.75)
    deducted = sum(part["memory"] for part in pool["deductions"].values())
    assert pool["roomPerNode"] == {"cpu": 2.92, "memory": 5.75 * 2**30 - deducted, "pods": 110}
    shown = sluice("size", path, "-o", "text").out
    assert shown.startswith("1 × (4 vCPUs, 5.75 GiB) for 0.1336 an hour")
    assert all(name in shown for name in pool["deductions"])


def test_kubectl_s_list_with_daemon_sets_and_init_containers(sluice, tmp_path):
    init = [{"name": "i", "resources": {"requests": {"cpu": "2500m"}}}]
    items = [
        kubernetes_pod("web", "100m", initContainers=init),
        kubernetes_pod("logs-1", "400m", daemon_set="logs"),
        kubernetes_pod("logs-2", "500m", daemon_set="logs"),
        kubernetes_pod("dns", 60, "kube-system"),
    ]
    path = tmp_path / "pods.json"
    path.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": items}, indent=4))
    pool = sluice("size", path, "--min-nodes", 2).json
    assert (pool["vcpus"], pool["placement"]) == (6, [["web"], []])
    assert pool["deductions"]["DaemonSet shop/logs"] == {"cpu": 0.5, "memory": 100 << 20, "pods": 1}
    assert pool["systemPodsLeftOut"] == 1


def test_other_prices(sluice, saved):
    pool = sluice("size", saved([pod("a")]), "--vcpu-price", 1, "--gib-price", 2).json
    assert pool["hourlyCost"] == 2 * 1 + 3 * 2


def test_the_gangs_that_wait(sluice, saved):
    tasks = [{"name": "w", "count": 3, "requests": {"cpu": 2, "nvidia.com/gpu": 1}}]
    events = [*set_up(queue("q", 1)), submit(0, "runs", 1, queue="q"), pod("p")]
    events += [submit(0, "waits", 1, queue="q") | {"tasks": tasks}]
    pool = sluice("size", saved(events), "--waiting").json
    assert pool["placement"] == [["waits/w/0", "waits/w/1", "waits/w/2"]]
    assert (pool["vcpus"], pool["resourcesNotSized"]) == (8, ["nvidia.com/gpu"])


BILLION = submit(0, "g", 1, queue="q") | {"tasks": [{"count": 10**9}]}


@pytest.mark.parametrize(
    ("events", "arguments", "code", "message"),
    [
        ([], [], 1, "no live pods"),
        ([pod("a"), pod("b", cpu=-1)], [], 1, ".jsonl:2: requests.cpu"),
        (preemption(), ["--waiting"], 1, "no gang waits"),
        ([BILLION], ["--waiting"], 1, "1,000,000,000 tasks wait"),
        ([pod("a")], ["--vcpu-price", "nan"], 2, "take a number"),
    ],
)
def test_refusals(sluice, saved, events, arguments, code, message):
    result = sluice("size", saved(events), *arguments)
    assert result.code == code
    assert message in result.err
