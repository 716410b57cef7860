"""The shipped manifests on a real API server, and what a wrong call is told."""

import subprocess
import sys
from contextlib import contextmanager

import pytest

from streams.dev.process import free_port
from tests.kube.harness import DEPLOY
from tests.kube.manifests import GATE, job, pod, queues
from tests.kube.manifests import spot_flavor as flavor
from tests.support.broker import wait_for
from tests.support.kubernetes import Refused

POOL = {"sluicegate/pool": "/team"}


def tried(site, manifest):
    """The spec that would be stored, or the refusal."""
    try:
        return site.plane.request("POST", site.collection(manifest) + "?dryRun=All", manifest)[
            "spec"
        ]
    except Refused as refusal:
        return str(refusal)


@contextmanager
def policy(site, name):
    probes = job("probe", suspend=False), pod("probe", queue="q")

    def changed():
        specs = [tried(site, probe) for probe in probes]
        return [isinstance(s, str) or s.get("suspend") or "schedulingGates" in s for s in specs]

    site.plane.kubectl("apply", "-f", DEPLOY / name)
    try:
        wait_for(lambda: all(changed()), "the policy to take effect")
        yield
    finally:
        site.plane.kubectl("delete", "-f", DEPLOY / name)
        wait_for(lambda: not any(changed()), "the policy to lapse")


def test_the_hold_policy_suspends_and_gates_what_opts_in(site):
    other = {"name": "example.com/other"}
    owned = pod(queue="q")
    owner = {"apiVersion": "batch/v1", "kind": "Job", "name": "j", "uid": "u", "controller": True}
    owned["metadata"]["ownerReferences"] = [owner]
    with policy(site, "hold-policy.yaml"):
        assert tried(site, job(suspend=False))["suspend"]
        assert tried(site, job(queue=None, annotations=POOL, suspend=False))["suspend"]
        assert not tried(site, job(queue=None, suspend=False))["suspend"]
        assert tried(site, pod(annotations=POOL))["schedulingGates"] == [GATE]
        for gates, held in ([other], [other, GATE]), ([GATE], [GATE]):
            assert tried(site, pod(queue="q", schedulingGates=gates))["schedulingGates"] == held
        assert "schedulingGates" not in tried(site, pod())
        assert "schedulingGates" not in tried(site, owned)


def test_the_guard_policy_lets_only_the_bridge_start_work(site):
    site.create(flavor(), *queues("q", 2))
    with policy(site, "guard-policy.yaml"):
        assert "keep spec.suspend: true" in tried(site, job(suspend=False))
        assert "keep the scheduling gate" in tried(site, pod(annotations=POOL))
        assert not tried(site, job(queue=None, suspend=False))["suspend"]
        held, gated = site.create(job()), site.create(pod(queue="q", schedulingGates=[GATE]))
        with pytest.raises(Refused, match="Sluicegate starts this Job"):
            site.patch(held, spec={"suspend": False})
        with pytest.raises(Refused, match="Sluicegate starts this Pod"):
            site.patch(gated, spec={"schedulingGates": []})

        site.start_bridge()
        site.wait_for_job(held, suspended=False)
        wait_for(lambda: "schedulingGates" not in site.get(gated)["spec"], "the gate to go")
        for started in held, gated:
            site.patch(started, metadata={"labels": {"edited": "later"}})


def test_the_deployment_is_valid_and_meets_the_restricted_pod_standard(site):
    plane, label = site.plane, "pod-security.kubernetes.io/warn"
    plane.kubectl("label", "namespace", "sluicegate", f"{label}=restricted")
    checked = [
        "apply",
        "--dry-run=server",
        "--warnings-as-errors",
        "--output=jsonpath={.spec.replicas}",
    ]
    assert plane.kubectl(*checked, "-f", DEPLOY / "deployment.yaml") == "2"


def test_a_wrong_call_is_told_in_one_line(site, tmp_path):
    def error(*arguments, kubeconfig=None):
        bridge = site.start_bridge(*arguments, until=None, kubeconfig=kubeconfig)
        status = bridge.process.wait(120)
        (line,) = bridge.log.read_text().splitlines()
        return f"{status} {line}"

    broken, silent = tmp_path / "broken", tmp_path / "silent"
    broken.write_text("users: [{token: secret")
    silent.write_text(
        site.kubeconfig.read_text().replace(f':{site.plane.port}"', f':{free_port()}"')
    )
    stranger = site.plane.write_kubeconfig("stranger", "wrong")
    assert error(kubeconfig=tmp_path / "none").startswith("2 error: there is no kubeconfig at")
    assert error(kubeconfig=broken).startswith(f"2 error: cannot use {broken}: while parsing")
    assert error(kubeconfig=silent).startswith("1 error: no answer from Kubernetes at https://")
    assert "said: Unauthorized; check the credentials" in error(kubeconfig=stranger)
    assert error("--lease-namespace", "default").startswith("1 error: cannot hold a Lease: ")


def test_without_the_extra_the_command_says_how_to_get_it(tmp_path):
    program = (
        "import sys; sys.modules['kubernetes_asyncio'] = None;"
        "from streams.cli.main import main; main()"
    )
    call = [sys.executable, "-c", program, "kube", "--kubeconfig", tmp_path / "none"]
    done = subprocess.run(call, capture_output=True, text=True)
    assert done.returncode == 1
    assert "pip install '.[kube]'" in done.stderr
