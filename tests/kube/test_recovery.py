"""After each failure, the engine's usage equals a recount from the API server."""

import json
import signal

from tests.kube.manifests import job, node, pod, queues
from tests.kube.manifests import spot_flavor as flavor
from tests.support.broker import wait_for
from tests.support.wire import Sender

LENDING = {"cohortName": "org", "preemption": {"reclaimWithinCohort": "Any"}}
_BINDING = "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings/sluicegate-act"


def let_act(site, allowed):
    """Without the right to patch, the bridge is held between a decision and its action."""
    bridge = {"kind": "ServiceAccount", "name": "sluicegate-bridge", "namespace": "sluicegate"}
    site.plane.request("PATCH", _BINDING, {"subjects": [bridge] if allowed else []})


def crash_before_acting(site, bridge, manifest):
    let_act(site, False)
    try:
        created = site.create(manifest)
        assert "forbidden" in bridge.wait_for_log("Retrying")["detail"]
        site.crash(bridge)
    finally:
        let_act(site, True)
    return created


def test_a_kill_between_a_decision_and_its_action_loses_nothing(site):
    site.create(flavor(), *queues("a", 2, **LENDING), *queues("b", 2, **LENDING))
    borrower = crash_before_acting(site, site.start_bridge(), job("borrower", "a", pods=4))
    assert site.get(borrower)["spec"]["suspend"]
    bridge = site.start_bridge()
    site.wait_for_usage(a=4)
    pods = site.run_pods(borrower, 4)

    crash_before_acting(site, bridge, job("lender", "b", pods=2))
    assert not site.get(borrower)["spec"]["suspend"]
    site.start_bridge()
    site.reap(pods)
    site.wait_for_usage(b=2)
    assert len(site.published("gang.submitted")) == len(site.outputs("gang.admitted")) == 2
    assert len(site.published("gang.stopped")) == 1


def test_jobs_deleted_finished_and_recreated_while_the_bridge_is_down(site):
    site.create(flavor(), *queues("q", 6))
    deleted, finished, recreated = (site.create(job(name, pods=2)) for name in "abc")
    site.create(job("d", pods=5))
    bridge = site.start_bridge()
    site.wait_for_usage(q=6)
    site.crash(bridge)

    for each in site.run_pods(finished, 2):
        site.end_pod(each)
    site.delete(deleted)
    site.delete(recreated)
    namesake = site.create(job("c", pods=2))
    site.start_bridge()
    site.wait_for_usage(q=5)
    site.wait_for_notice(namesake, "WaitingForQuota")
    assert site.get(namesake)["metadata"]["generation"] == 1


def test_the_bridge_outlasts_a_restart_of_the_api_server(site):
    site.create(flavor(), *queues("q", 2), node())
    first, gone = site.create(job("first", pods=2)), site.create(pod("gone"))
    site.create(job("second", pods=1))
    bridge = site.start_bridge()
    site.wait_for_usage(q=2)

    site.plane.kill_api_server()
    bridge.wait_for_log("watch lost")
    bridge.process.send_signal(signal.SIGSTOP)  # So that no watch of its sees the deletions.
    site.plane.start_api_server()
    site.delete(first)
    site.delete(gone)
    bridge.process.send_signal(signal.SIGCONT)
    site.wait_for_usage(q=1)
    site.wait_for_event("pod.deleted", uid=gone["metadata"]["uid"])
    assert site.published("config.deleted") == site.published("node.deleted") == []
    assert bridge.running


def test_two_replicas_have_one_leader_and_a_frozen_one_is_replaced(site):
    site.create(flavor(), *queues("q", 9), job("a"))
    first = site.start_bridge(lease_s=6)
    second = site.start_bridge(until="standing by")
    site.wait_for_usage(q=1)

    first.process.send_signal(signal.SIGSTOP)
    site.create(job("b"))
    site.wait_for_usage(q=2)
    second.wait_for_log("leading")
    first.process.send_signal(signal.SIGCONT)
    first.wait_for_log("standing by")

    assert second.stop() == 0
    site.create(job("c"))
    site.wait_for_usage(q=3)
    wait_for(lambda: len(first.logged("leading")) > 1, "the first to lead again")
    assert len(site.published("gang.submitted")) == 3


def test_the_bridge_outlasts_a_restart_of_the_broker(site, broker):
    site.create(flavor(), *queues("q", 2))
    first = site.create(job("first", pods=2))
    bridge = site.start_bridge()
    site.wait_for_usage(q=2)
    broker.kill()
    try:
        site.delete(first)
        site.create(job("second"))
        bridge.wait_for_log("starting again")
    finally:
        broker.start()
    site.wait_for_usage(q=1)
    assert len(site.published("gang.submitted")) == 2


def test_a_name_that_belongs_to_another_kubernetes_cluster_is_refused(site):
    sender = Sender(site.connection)
    for table, key in ("binding", "kube-system"), ("Node", "theirs"):
        stored_key = json.dumps([site.name, table, key], separators=(",", ":"))
        sender.send_raw("kube", b'{"v":1,"row":"elsewhere"}', stored_key)
    bridge = site.start_bridge(until=None)
    assert bridge.process.wait(120) == 1
    assert "belongs to another Kubernetes cluster" in bridge.log.read_text()
    assert site.published() == []

    site.start_bridge("--rebind")
    site.wait_for_event("node.deleted", name="theirs")
