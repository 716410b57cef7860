"""Decisions carried out, on a real control plane and worker, and under the shipped RBAC."""

from tests.kube.harness import DEPLOY
from tests.kube.manifests import GATE, QUEUE, RECLAIMED, SPOT_TOLERATION, job, node, pod, queues
from tests.kube.manifests import spot_flavor as flavor
from tests.support.broker import wait_for
from tests.support.wire import read_topic

LENDING = {"cohortName": "org", "preemption": {"reclaimWithinCohort": "Any"}}


def template(manifest):
    return manifest["spec"]["template"]["spec"]


def two_teams(site):
    site.create(flavor(), *queues("a", 2, **LENDING), *queues("b", 2, **LENDING))


def squeezed_node(site, **settings):
    site.apply("Settings", "settings", suppression={"minDuration": "0s"}, **settings)
    site.create(node("n", {"sluicegate/reclaim-pool": "1"}))


def squeezed_pod(site, name, **labels):
    """Six cores on a pool of one is over the default tolerance of 5."""
    return site.create(pod(name, "6", labels=labels, annotations=RECLAIMED))


def test_two_teams_borrow_are_reclaimed_and_run_again(site):
    two_teams(site)
    site.start_bridge()
    own = {"nodeSelector": {"disk": "ssd"}, "tolerations": [{"key": "own", "operator": "Exists"}]}
    borrower = site.create(job("borrower", "a", pods=4, template=own))
    running = template(site.wait_for_job(borrower, suspended=False))
    assert running["nodeSelector"] == {"disk": "ssd", "tier": "spot"}
    assert running["tolerations"] == [*own["tolerations"], SPOT_TOLERATION]
    borrowed = site.run_pods(borrower, 4)
    site.wait_for_event("gang.started", gang=site.gang(borrower), attempt=1)

    lender = site.create(job("lender", "b", pods=2))
    site.wait_for_job(borrower, suspended=True)
    assert site.wait_for_notice(borrower, "Evicting").startswith("InCohortReclamation: ")
    site.reap(borrowed[:3])
    site.wait_for_event("pod.deleted", uid=borrowed[2]["metadata"]["uid"])
    assert site.usage() == {"a": 4}
    assert site.published("gang.stopped") == []
    site.reap(borrowed[3:])
    site.wait_for_usage(b=2)
    assert template(site.get(borrower)) == template(borrower)
    why = site.wait_for_notice(borrower, "WaitingForQuota")
    assert why in site.plane.kubectl("describe", "job", "borrower", "--namespace", site.name)

    first, second = site.run_pods(lender, 2)
    site.end_pod(first)
    site.wait_for_usage(b=1)
    site.end_pod(second)
    site.wait_for_usage(a=4)
    assert template(site.get(borrower)) == running
    site.run_pods(borrower, 4)
    site.wait_for_event("gang.started", gang=site.gang(borrower), attempt=2)


def test_a_job_runs_with_its_admitted_count_and_gets_its_own_back(site):
    site.create(flavor(), *queues("q", 3))
    site.start_bridge()
    wide = site.create(job(pods=5, annotations={"kueue.x-k8s.io/job-min-parallelism": "2"}))
    assert site.wait_for_job(wide, suspended=False)["spec"]["parallelism"] == 3
    site.patch(wide, spec={"parallelism": 5})
    site.wait_for_usage(q=3)

    site.patch(wide, metadata={"annotations": {"sluicegate/active": "false"}})
    site.wait_for_event("gang.stopped", gang=site.gang(wide), attempt=1)
    assert site.get(wide)["spec"] == wide["spec"]


def test_a_changed_job_is_submitted_again_once_its_pods_are_gone(site):
    site.create(flavor(), *queues("q", 4))
    site.start_bridge()
    grower = site.create(job(queue="typo", pods=1, completions=9))
    site.wait_for_notice(grower, "Misconfigured")
    site.patch(grower, metadata={"labels": {QUEUE: "q"}})
    site.wait_for_usage(q=1)
    pods = site.run_pods(grower, 1)

    site.patch(grower, spec={"parallelism": 3})
    site.wait_for_job(grower, suspended=True)
    assert site.usage() == {"q": 1}
    site.reap(pods)
    site.wait_for_usage(q=3)
    site.wait_for_event("pod.updated", gang=f"{site.gang(grower)}.3")
    site.patch(grower, spec={"parallelism": 2})
    site.wait_for_usage(q=2)


def test_a_job_that_already_runs_is_kept_if_it_fits_and_suspended_if_not(site):
    site.create(flavor(), *queues("q", 2), job("older", pods=2))
    on_spot = {"nodeSelector": {"tier": "spot"}, "tolerations": [SPOT_TOLERATION]}
    fits = site.create(job("runs-1", pods=2, template=on_spot, suspend=False))
    site.create(job("runs-2", pods=2, template=on_spot, suspend=False))
    site.start_bridge()
    site.wait_for_usage(q=2)
    assert site.get(fits)["metadata"]["generation"] == 1


def test_a_bare_pod_loses_its_gate_and_an_eviction_ends_it(site):
    two_teams(site)
    site.start_bridge()
    other = {"name": "example.com/other"}
    bare = site.create(pod("bare", "3", "a", schedulingGates=[other, GATE]))
    wait_for(lambda: site.get(bare)["spec"]["schedulingGates"] == [other], "the gate to go")
    opened = site.patch(bare, spec={"schedulingGates": []})
    assert opened["spec"]["nodeSelector"] == {"tier": "spot"}
    assert SPOT_TOLERATION in opened["spec"]["tolerations"]
    site.run_pod(opened)
    site.wait_for_event("gang.started", gang=site.gang(bare))

    site.create(job("lender", "b", pods=2))
    site.reap([bare])
    site.wait_for_usage(b=2)


def test_a_job_waits_for_its_pool(site):
    site.create(node(cpu="4"))
    site.start_bridge()
    pooled = site.create(job(queue=None, annotations={"sluicegate/pool": "/team"}))
    site.wait_for_notice(pooled, "PoolNotFound")
    site.apply("ResourcePool", "/team", resources={"cpu": {"reservation": 2}})
    site.wait_for_job(pooled, suspended=False)


def test_a_squeezed_pod_is_evicted_but_not_one_under_a_budget_or_a_namesake(site):
    squeezed_node(site)
    spec = {"minAvailable": 9, "selector": {"matchLabels": {"guarded": "yes"}}}
    head = {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "b"}}
    budget = site.create(head | {"spec": spec})
    guarded = site.run_pod(squeezed_pod(site, "guarded", guarded="yes"))
    replaced = site.run_pod(squeezed_pod(site, "replaced", guarded="yes"))
    precious = site.run_pod(squeezed_pod(site, "precious", precious="yes"))
    bridge = site.start_bridge("--never-evict", "precious")
    assert "disruption budget" in site.wait_for_notice(guarded, "Retrying")
    site.wait_for_notice(replaced, "Retrying")

    plain = site.run_pod(squeezed_pod(site, "plain"))
    wait_for(lambda: site.is_terminating(plain), "the eviction")
    assert site.wait_for_notice(plain, "Evicting").startswith("CpuSuppression: ")
    assert not site.is_terminating(guarded)

    site.crash(bridge)
    site.delete(replaced)
    namesake = site.run_pod(site.create(pod("replaced")))
    site.delete(budget)
    site.start_bridge("--never-evict", "precious")
    wait_for(lambda: site.is_terminating(guarded), "the eviction that the budget had refused")
    assert site.get(namesake) == namesake
    assert not site.is_terminating(precious)


def test_a_dry_run_is_never_carried_out(site):
    squeezed_node(site, dryRun=True)
    two_teams(site)
    site.start_bridge()
    squeezed = site.run_pod(squeezed_pod(site, "squeezed"))
    borrower = site.create(job("borrower", "a", pods=3))
    site.wait_for_job(borrower, suspended=False)
    site.create(job("lender", "b", pods=2))
    site.wait_for_notice(squeezed, "WouldEvict")
    site.wait_for_notice(borrower, "WouldEvict")
    site.wait_for_job(site.create(*queues("c", 1), job("later", "c")), suspended=False)
    assert not site.is_terminating(squeezed)
    assert not site.get(borrower)["spec"]["suspend"]


def test_an_observer_publishes_and_changes_nothing(site):
    squeezed_node(site)
    site.create(flavor(), *queues("q", 1))
    squeezed = site.run_pod(squeezed_pod(site, "squeezed"))
    admitted = site.create(job("admitted"))
    site.plane.kubectl("delete", "-f", DEPLOY / "act.yaml")
    try:
        observer = site.start_bridge("--observe")
        site.wait_for_output("gang.admitted", gang=site.gang(admitted))
        site.wait_for_output("evict.pod", uid=squeezed["metadata"]["uid"])
        # Its present scheduler starts it, and the observer has read far enough to report that.
        site.patch(admitted, spec={"suspend": False})
        site.run_pods(admitted, 1)
        site.wait_for_event("gang.started", gang=site.gang(admitted), attempt=1)
        assert [line["message"] for line in observer.logged()] == ["in step"]
    finally:
        site.plane.kubectl("apply", "-f", DEPLOY / "act.yaml")

    # The same holds where it would be allowed to act. Of two observers, the older gives way.
    second = site.start_bridge("--observe")
    over_quota = site.create(job("over-quota", suspend=False))
    site.wait_for_output("gang.waiting", gang=site.gang(over_quota))
    wait_for(lambda: not observer.running, "the first observer to exit")
    assert "another bridge has taken over" in observer.log.read_text()
    assert second.stop() == 0
    assert not site.get(over_quota)["spec"]["suspend"]
    assert "annotations" not in site.get(admitted)["metadata"]
    assert site.get(squeezed) == squeezed
    assert site.notices(over_quota) == {}


def test_an_eviction_that_an_observer_read_is_carried_out_unless_the_pod_is_now_protected(site):
    squeezed_node(site)
    victim, spared = (site.run_pod(squeezed_pod(site, name)) for name in ("victim", "spared"))
    observer = site.start_bridge("--observe")

    def kept():
        keys = [record.key for record in read_topic(site.connection, "kube")]
        return sum(key.startswith(f'["{site.name}","eviction"'.encode()) for key in keys) == 2

    wait_for(kept, "the observer to keep both commands")
    observer.stop()
    site.patch(spared, metadata={"labels": {"sluicegate/never-evict": ""}})
    site.start_bridge()
    wait_for(lambda: site.is_terminating(victim), "the eviction")
    assert not site.is_terminating(spared)
