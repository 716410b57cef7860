"""What the bridge tells the engine, from a real API server."""

import asyncio
import dataclasses
import json
import subprocess
import sys

from streams.kube import api, watching
from streams.kube.credentials import open_api
from tests.kube.harness import install_crds
from tests.kube.manifests import RECLAIMED, job, kueue, node, pod, priority_class, queues
from tests.kube.manifests import spot_flavor as flavor
from tests.support.broker import wait_for


def test_only_changes_that_matter_are_published_and_a_restart_adds_the_missed_deletions(site):
    cluster_queue, local_queue = queues("q", 4)
    site.create(flavor(), cluster_queue, local_queue, node("kept"), node("lost"))
    kept, lost = site.create(pod("kept", nodeName="kept")), site.create(pod("lost"))
    waiting = site.create(job(pods=9))
    bridge = site.start_bridge()
    site.wait_for_event("gang.submitted")
    before = site.published()

    heartbeat = {"type": "Ready", "status": "True", "lastHeartbeatTime": "2026-01-01T00:00:00Z"}
    site.patch(node("kept"), "/status", status={"conditions": [heartbeat]})
    site.patch(kept, metadata={"annotations": {"note": "of no interest"}})
    site.patch(waiting, metadata={"annotations": {"note": "of no interest"}})
    site.patch(cluster_queue, status={"pendingWorkloads": 1})
    site.patch(node("kept"), spec={"unschedulable": True})
    site.wait_for_event("node.updated", schedulable=False)
    site.crash(bridge)
    for gone in (lost, waiting, node("lost"), local_queue):
        site.delete(gone)
    site.start_bridge()
    site.wait_for_event("gang.finished", gang=site.gang(waiting))

    news = [event for event in site.published() if event not in before]
    assert len(site.published()) == len(before) + len(news)
    assert [(e["type"], e.get("name") or e.get("uid") or e.get("object")) for e in news] == [
        (
            "config.deleted",
            {"kind": "LocalQueue", "metadata": {"name": "q", "namespace": site.name}},
        ),
        ("node.updated", "kept"),
        ("node.deleted", "lost"),
        ("pod.deleted", lost["metadata"]["uid"]),
        ("gang.finished", None),
    ]


def test_what_cannot_be_converted_is_reported_and_stops_nothing_else(site):
    bridge = site.start_bridge()
    site.create(node("odd", {"sluicegate/reclaim-pool": "plenty"}))
    site.create(kueue("ClusterQueue", "odd", spec={"queueingStrategy": "Random"}))
    odd_job = site.create(job("odd", None, annotations={"sluicegate/pool": "no-slash"}))
    tolerance = {"katalyst.kubewharf.io/cpu_enhancement": '{"suppression_tolerance_rate": "NaN"}'}
    odd_pod = site.create(pod("odd", annotations=RECLAIMED | tolerance))
    site.create(node("fine"))

    site.wait_for_event("node.updated", name="fine")
    assert "no-slash" in site.wait_for_notice(odd_job, "NotConvertible")
    assert "maxToleranceRate applies" in site.wait_for_notice(odd_pod, "AnnotationIgnored")
    assert "suppressionTolerance" not in site.wait_for_event("pod.updated", reclaimed=True)
    bridge.wait_for_log("NotConvertible", 3)
    problems = {line["kind"]: line["detail"] for line in bridge.logged("NotConvertible")}
    assert "'plenty' is not a quantity" in problems["Node"]
    assert "queueingStrategy" in problems["ClusterQueue"]

    site.patch(odd_job, metadata={"annotations": {"sluicegate/pool": "/mended"}})
    site.wait_for_event("gang.submitted", gang=site.gang(odd_job), pool="/mended")


def test_priorities_come_from_classes_even_of_a_crd_installed_later(site):
    site.create(priority_class("high", 1000))
    site.start_bridge()
    urgent = site.create(job(template={"priorityClassName": "high"}))
    site.wait_for_event("gang.submitted", gang=site.gang(urgent), priority=1000)

    install_crds(site.plane, "WorkloadPriorityClass")
    site.create(kueue("WorkloadPriorityClass", "low", value=-5))
    site.patch(urgent, metadata={"labels": {"kueue.x-k8s.io/priority-class": "low"}})
    site.wait_for_event("gang.updated", gang=site.gang(urgent), priority=-5)


def test_kubectl_output_is_read_by_run_and_size(site, tmp_path):
    site.create(flavor(), *queues("q", 4), node(), pod(cpu="2", nodeName="n"))
    small, large = site.create(job("small", pods=2)), site.create(job("large", pods=3))

    def through(command, kinds, form):
        text = site.plane.kubectl("get", kinds, "--namespace", site.name, "--output", form)
        call = [sys.executable, "-m", "streams", command, "-", "--output", "json"]
        return subprocess.run(call, input=text, capture_output=True, text=True, check=True).stdout

    everything = "resourceflavors,clusterqueues,localqueues,nodes,pods,jobs"
    outputs = map(json.loads, through("run", everything, "yaml").splitlines())
    assert [(output["type"], output["gang"]) for output in outputs] == [
        ("gang.admitted", site.gang(large)),
        ("gang.waiting", site.gang(small)),
    ]
    assert json.loads(through("size", "pods", "json"))["vcpus"] == 4


def test_an_expired_version_leads_to_a_new_list_in_pages(site, monkeypatch):
    names = {f"n{number}" for number in range(5)}
    site.create(*(kueue("ResourceFlavor", name) for name in names))
    monkeypatch.setattr(api, "PAGE_SIZE", 2)
    lists, failures = [], []

    class FarBehind(api.ApiServer):
        """The server's history of a custom kind begins with its CRD, long after version 1."""

        async def watch(self, path, version):
            try:
                async for change in super().watch(path, "1"):
                    yield change
            except api.ApiError as error:
                failures.append(error.status)
                if len(failures) == 1:
                    site.delete(kueue("ResourceFlavor", "n0"))
                raise

    class Lists:
        async def changed(self, kind, key, document):
            pass

        def listed(self, kind, keys):
            lists.append(keys)

    async def watch_flavors():
        async with open_api(site.kubeconfig, None) as server:
            behind = FarBehind(*(getattr(server, f.name) for f in dataclasses.fields(server)))
            flavors = next(kind for kind in watching.KINDS if kind.name == "ResourceFlavor")
            task = asyncio.create_task(watching.watch(behind, flavors, Lists()))
            await asyncio.to_thread(wait_for, lambda: len(lists) > 1, "a second list")
            task.cancel()

    asyncio.run(watch_flavors())
    assert failures[0] == 410
    assert lists[:2] == [names, names - {"n0"}]
