"""Kubernetes objects as events."""

import json
import subprocess
import sys

import pytest

from streams.events.base import Invalid
from streams.events.files import read_events
from streams.kube.convert import converter, events_of
from tests.kube.manifests import RECLAIMED, container, job, kueue, node, pod, priority_class

MILLICPU = "resource.katalyst.kubewharf.io/reclaimed_millicpu"
BATCH_CPU = "kubernetes.io/batch-cpu"
BEST_EFFORT = {"koordinator.sh/qosClass": "BE"}
POOL = {"sluicegate/pool": "/team"}


def converted(manifest, convert=events_of):
    (event,) = json.loads(json.dumps(convert(manifest)))
    return event


def sidecar(cpu):
    return container(cpu, "sidecar", restartPolicy="Always")


def asking(requests=None, limits=None):
    return [container(resources={"requests": requests or {}, "limits": limits or {}})]


@pytest.mark.parametrize(
    ("spec", "cpu"),
    [
        pytest.param({"containers": [container("1"), container("250m")]}, "1.25", id="sum"),
        pytest.param({"initContainers": [container("3"), container("2")]}, "3", id="init"),
        pytest.param({"initContainers": [container("1100m")]}, "1.1", id="init is not rounded"),
        pytest.param({"initContainers": [sidecar("2")]}, "3", id="sidecar"),
        pytest.param({"initContainers": [sidecar("2"), container("4")]}, "6", id="sidecar first"),
        pytest.param({"initContainers": [container("4"), sidecar("2")]}, "4", id="sidecar last"),
        pytest.param({"initContainers": [container("3")], "overhead": {"cpu": "0.5"}}, "3.5"),
        pytest.param({"containers": asking(limits={"cpu": 2})}, "2", id="limit for request"),
        pytest.param({"resources": {"requests": {"cpu": 4}}, "overhead": {"cpu": 1}}, "5"),
        pytest.param({"resources": {"limits": {"cpu": 4}}}, "1", id="pod-level limit"),
    ],
)
def test_effective_request(spec, cpu):
    assert converted(pod(**spec))["requests"] == {"cpu": cpu}
    assert converted(job(template=spec))["tasks"][0]["requests"] == {"cpu": cpu}


@pytest.mark.parametrize(("reason", "cpu"), [("Deferred", "8"), ("Infeasible", "3")])
def test_a_resize_counts_the_most_that_the_pod_may_get(reason, cpu):
    held = {"allocatedResources": {"cpu": "2"}, "resources": {"requests": {"cpu": "3"}}}
    status = {
        "conditions": [{"type": "PodResizePending", "status": "True", "reason": reason}],
        "containerStatuses": [{"name": "main"} | held],
    }
    assert converted(pod(cpu="8") | {"status": status})["requests"] == {"cpu": cpu}


@pytest.mark.parametrize(
    ("marks", "requests", "cpu"),
    [
        ({"annotations": RECLAIMED}, {MILLICPU: "4k", "cpu": "0"}, "4"),
        ({"annotations": RECLAIMED}, {MILLICPU: "0", "cpu": "2"}, "2"),
        ({"labels": BEST_EFFORT}, {BATCH_CPU: "1500"}, "1.5"),
    ],
)
def test_reclaimed_millicores_win_when_positive(marks, requests, cpu):
    event = converted(pod(containers=asking(requests), **marks))
    assert (event["reclaimed"], event["requests"]) == (True, {"cpu": cpu})


@pytest.mark.parametrize(
    "manifest",
    [
        pod(labels=RECLAIMED),
        pod(annotations=RECLAIMED | {"kubernetes.io/config.mirror": "x"}),
        pod(annotations=RECLAIMED | {"kubernetes.io/config.source": "file"}),
        pod(annotations=RECLAIMED, priority=2_000_000_000),
        pod(annotations=RECLAIMED, labels={"sluicegate/never-evict": ""}),
    ],
)
def test_pods_that_suppression_must_spare(manifest):
    assert "reclaimed" not in converted(manifest)


def tolerance_of(annotation):
    annotations = RECLAIMED | {"katalyst.kubewharf.io/cpu_enhancement": annotation}
    return converted(pod(annotations=annotations)).get("suppressionTolerance")


@pytest.mark.parametrize(
    ("value", "rate"),
    [("1.2", 1.2), (1.2, 1.2), ("0", 0), ("1e1", 10), ("0x1p1", 2), ("1_0", 10), ("Inf", None)],
)
def test_tolerance(value, rate, caplog):
    assert tolerance_of(json.dumps({"suppression_tolerance_rate": value, "other": []})) == rate
    assert not caplog.records


@pytest.mark.parametrize(
    "annotation",
    ["{", "[]"]
    + [json.dumps({"suppression_tolerance_rate": v}) for v in ("NaN", "-1", " 2", "x", True, [])],
)
def test_a_malformed_tolerance_is_reported_and_left_out(annotation, caplog):
    assert tolerance_of(annotation) is None
    assert "maxToleranceRate applies" in caplog.text


@pytest.mark.parametrize(
    ("manifest", "pool"),
    [
        (node(), None),
        (node(**{BATCH_CPU: "2500"}), "2500m"),
        (node(**{MILLICPU: "4k", BATCH_CPU: "1"}), "4000m"),
        (node(annotations={"sluicegate/reclaim-pool": "6"}, **{MILLICPU: "4k"}), "6"),
    ],
)
def test_reclaim_pool(manifest, pool):
    assert converted(manifest).get("reclaimPool") == pool


def test_a_node_that_is_not_ready_takes_no_work():
    manifest = node()
    manifest["status"]["conditions"] = [{"type": "Ready", "status": "Unknown"}]
    assert converted(manifest)["schedulable"] is False


@pytest.mark.parametrize(
    ("parallelism", "completions", "succeeded", "count"),
    [(4, 9, 0, 4), (9, 4, 0, 4), (4, 9, 7, 2), (4, None, 0, 4), (4, None, 1, 3)],
)
def test_task_count(parallelism, completions, succeeded, count):
    manifest = job(pods=parallelism, completions=completions) | {"status": {"succeeded": succeeded}}
    assert converted(manifest)["tasks"][0]["count"] == count


def test_a_job_and_its_pod_name_one_gang():
    manifest, member = job("train"), pod(queue="q")
    manifest["metadata"] |= {"namespace": "ml", "uid": "u1"}
    owner = {"apiVersion": "batch/v1", "kind": "Job", "name": "train", "uid": "u1"}
    member["metadata"] |= {"namespace": "ml", "ownerReferences": [owner | {"controller": True}]}
    assert converted(manifest)["gang"] == converted(member)["gang"] == "ml/train@u1"


def test_only_live_work_that_opts_in_is_a_gang():
    complete = {"status": {"conditions": [{"type": "Complete", "status": "True"}]}}
    assert events_of(job(queue=None)) == events_of(job() | complete) == []
    assert [e["type"] for e in events_of(pod(annotations=POOL))] == [
        "gang.submitted",
        "pod.updated",
    ]


def test_reclaimed_work_in_a_pool_is_revocable():
    spare = pod(annotations=POOL, labels=BEST_EFFORT, containers=asking({BATCH_CPU: "500"}))
    gang, _ = events_of(spare)
    assert (gang["revocable"], gang["tasks"][0]["requests"]) == (True, {"cpu": "0.5"})


def test_a_job_takes_priority_and_overhead_from_the_classes_read_before_it():
    convert = converter()
    sandbox = {"metadata": {"name": "kata"}, "overhead": {"podFixed": {"cpu": "250m"}}}
    assert convert({"kind": "RuntimeClass"} | sandbox) == []
    assert convert(priority_class("high", 9)) == convert(priority_class("u", 2, globalDefault=True))
    named = job(template={"priorityClassName": "high", "runtimeClassName": "kata"})
    gang = converted(named, convert)
    assert (gang["priority"], gang["tasks"][0]["requests"]) == (9, {"cpu": "1.25"})
    assert converted(job(), convert)["priority"] == 2

    convert(kueue("WorkloadPriorityClass", "default", value=5))
    assert converted(named, convert)["priorityClass"] == "default"
    labelled = job(labels={"kueue.x-k8s.io/priority-class": "urgent"})
    assert converted(labelled, convert)["priorityClass"] == "urgent"


@pytest.mark.parametrize(
    ("manifest", "complaint"),
    [
        (pod(cpu="1 core"), "resources.requests.cpu: '1 core' is not a quantity"),
        (pod(containers="none"), "spec.containers: Expected `array`"),
        ({"kind": "Node"}, "missing required field `metadata`"),
        (job(annotations={"sluicegate/preemptible": "no"}), "sluicegate/preemptible: 'no'"),
        (job(annotations={"kueue.x-k8s.io/job-min-parallelism": "0"}), "whole number above 0"),
    ],
)
def test_an_object_that_cannot_be_converted_names_the_field(manifest, complaint):
    with pytest.raises(Invalid, match=complaint):
        events_of(manifest)


def test_a_bad_item_of_a_list_spoils_no_other(tmp_path):
    path = tmp_path / "list.json"
    items = [node(), pod(cpu="-1"), kueue("Cohort", "org"), job()]
    path.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))
    envelopes = [envelope for _, envelope in read_events(path, convert=events_of)]
    assert [envelope.error is None for envelope in envelopes] == [True, False, True, True]
    assert not any(envelope.warnings for envelope in envelopes)


def test_conversion_imports_no_client_library():
    program = "import sys, streams.kube.convert; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "streams.kube.convert" in loaded.stdout
    assert not {"aiohttp", "aiokafka", "faust", "kubernetes_asyncio"} & set(loaded.stdout.split())


def test_a_null_field_is_an_absent_one():
    manifest = pod(nodeSelector=None, initContainers=None) | {"status": None}
    manifest["metadata"]["ownerReferences"] = None
    assert events_of(manifest) == events_of(pod())
