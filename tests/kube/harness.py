"""A test's corner of the control plane, the part of its kubelets, and the bridge as a process."""

import json
import sys
import uuid
from contextlib import suppress
from pathlib import Path

from streams.dev.process import Child
from tests.kube import manifests
from tests.support.broker import wait_for
from tests.support.kubernetes import Refused
from tests.support.wire import Sender, read_outputs, read_topics

DEPLOY = Path(__file__).parents[2] / "deploy" / "bridge"
_NAMESPACED = ("Job", "Pod", "LocalQueue", "PodDisruptionBudget", "Event")
_INPUTS = ("config", "nodes", "pods", "tasks")


def install(plane):
    """The shipped RBAC, and some of Kueue's CRDs. Returns the bridge's kubeconfig."""
    plane.kubectl("apply", "-f", DEPLOY / "observe.yaml", "-f", DEPLOY / "act.yaml")
    install_crds(plane, "ResourceFlavor", "ClusterQueue", "LocalQueue")
    return plane.kubeconfig_for("sluicegate", "sluicegate-bridge")


def install_crds(plane, *kinds):
    crds = {"apiVersion": "v1", "kind": "List", "items": list(map(manifests.kueue_crd, kinds))}
    plane.kubectl("apply", "-f", "-", stdin=json.dumps(crds))
    plane.kubectl("wait", "--for=condition=Established", "crd", "--all", "--timeout=100s")


class BridgeProcess(Child):
    def __init__(self, connection, kubeconfig, log, *arguments):
        where = ["--brokers", connection.brokers, "--prefix", connection.prefix]
        command = [sys.executable, "-m", "streams", "kube", "--kubeconfig", str(kubeconfig)]
        super().__init__([*command, *where, *arguments], log)

    def logged(self, message=""):
        lines = self.log.read_text().split("\n")[:-1]
        records = [json.loads(line) for line in lines if line.startswith("{")]
        return [record for record in records if record["message"].startswith(message)]

    def wait_for_log(self, message, count=1):
        def found():
            assert self.running, self.log.read_text()
            return self.logged(message)[count - 1 :]

        return wait_for(found, f"the bridge to log {message!r}")[0]


class Site:
    """A namespace in Kubernetes, and a cluster of the same name in Sluicegate."""

    def __init__(self, plane, kubeconfig, connection, directory):
        self.plane = plane
        self.kubeconfig = kubeconfig
        self.connection = connection
        self.name = f"t{uuid.uuid4().hex[:8]}"
        self.bridges = []
        self._directory = directory
        self._created = []
        self._sender = Sender(connection)
        plane.request("POST", "/api/v1/namespaces", {"metadata": {"name": self.name}})

    def start_bridge(self, *arguments, until="in step", kubeconfig=None, lease_s=15):
        log = self._directory / f"bridge-{len(self.bridges)}.log"
        options = ["--cluster", self.name, "--lease-duration", str(lease_s), *arguments]
        bridge = BridgeProcess(self.connection, kubeconfig or self.kubeconfig, log, *options)
        self.bridges.append(bridge)
        if until:
            bridge.wait_for_log(until)
        return bridge

    def crash(self, bridge):
        """`kill -9`. Its Lease goes too, so that the next bridge need not wait it out."""
        bridge.kill()
        self.plane.request("DELETE", "/apis/coordination.k8s.io/v1/namespaces/sluicegate/leases")

    def close(self):
        for bridge in self.bridges:
            bridge.stop()
            print(f"--- {bridge.log.name}\n{bridge.log.read_text()[-6000:]}")
        for manifest in reversed(self._created):
            with suppress(Refused):
                self.delete(manifest)
        wait_for(self._remove_pods, "the pods to go")

    def _remove_pods(self):
        self.plane.request("DELETE", self._pods_path, {"gracePeriodSeconds": 0})
        return not self.pods()

    # Kubernetes

    @property
    def _pods_path(self):
        return f"/api/v1/namespaces/{self.name}/pods"

    def collection(self, manifest):
        version, kind = manifest["apiVersion"], manifest["kind"]
        scope = f"/namespaces/{self.name}" if kind in _NAMESPACED else ""
        return f"/{'apis' if '/' in version else 'api'}/{version}{scope}/{manifests.plural(kind)}"

    def path(self, manifest):
        return f"{self.collection(manifest)}/{manifest['metadata']['name']}"

    def create(self, *objects):
        """Returns the last of them, as the API server stored it."""
        for manifest in objects:
            self._created.append(self.plane.request("POST", self.collection(manifest), manifest))
        return self._created[-1]

    def get(self, manifest):
        return self.plane.request("GET", self.path(manifest))

    def patch(self, manifest, subresource="", **changes):
        return self.plane.request("PATCH", self.path(manifest) + subresource, changes)

    def delete(self, manifest):
        options = {"gracePeriodSeconds": 0, "propagationPolicy": "Background"}
        self.plane.request("DELETE", self.path(manifest), options)

    def items(self, version, kind):
        head = {"apiVersion": version, "kind": kind}
        return [head | item for item in self.plane.request("GET", self.collection(head))["items"]]

    def pods(self, job=None):
        def owners(pod):
            return [owner["uid"] for owner in pod["metadata"].get("ownerReferences", ())]

        pods = self.items("v1", "Pod")
        return [pod for pod in pods if not job or job["metadata"]["uid"] in owners(pod)]

    def notices(self, manifest):
        """The bridge's Events on an object, as messages by reason."""
        return {
            event["reason"]: event["message"]
            for event in self.items("v1", "Event")
            if event["involvedObject"]["uid"] == manifest["metadata"]["uid"]
            and event["source"].get("component") == "sluicegate"
        }

    def wait_for_notice(self, manifest, reason):
        return wait_for(lambda: self.notices(manifest).get(reason), f"the Event {reason}")

    def wait_for_job(self, job, *, suspended):
        def found():
            now = self.get(job)
            return now if now["spec"]["suspend"] == suspended else None

        return wait_for(found, f"{job['metadata']['name']} to have suspend={suspended}")

    def is_terminating(self, pod):
        return "deletionTimestamp" in self.get(pod)["metadata"]

    # What a scheduler and a kubelet would do

    def run_pod(self, pod, node="n"):
        if not pod["spec"].get("nodeName"):
            binding = {"metadata": {"name": pod["metadata"]["name"]}, "target": {"name": node}}
            self.plane.request("POST", self.path(pod) + "/binding", binding)
        ready = [{"type": "Ready", "status": "True"}]
        return self.patch(pod, "/status", status={"phase": "Running", "conditions": ready})

    def run_pods(self, job, count):
        def pending():
            pods = [pod for pod in self.pods(job) if pod["status"]["phase"] == "Pending"]
            return pods if len(pods) == count else None

        return [self.run_pod(pod) for pod in wait_for(pending, f"{count} pending pods")]

    def end_pod(self, pod):
        unready = [{"type": "Ready", "status": "False"}]
        self.patch(pod, "/status", status={"phase": "Succeeded", "conditions": unready})

    def reap(self, pods):
        for pod in pods:
            wait_for(lambda pod=pod: self.is_terminating(pod), "a pod to be told to stop")
            self.delete(pod)

    # Sluicegate

    def send(self, *events):
        self._sender.send([event | {"cluster": self.name} for event in events])

    def apply(self, kind, name, **spec):
        manifest = {"apiVersion": "sluicegate/v1", "kind": kind, "metadata": {"name": name}}
        self.send({"type": "config.applied", "object": manifest | {"spec": spec}})

    def published(self, kind=""):
        """The cluster's committed input events whose type starts with `kind`."""
        records = [r for topic in read_topics(self.connection, _INPUTS).values() for r in topic]
        events = [
            json.loads(record.value) for record in records if record.key == self.name.encode()
        ]
        return [event for event in events if event["type"].startswith(kind)]

    def wait_for_event(self, kind, **fields):
        def found():
            return [event for event in self.published(kind) if fields.items() <= event.items()]

        return wait_for(found, f"{kind} with {fields}")[-1]

    def outputs(self, kind=None):
        return [o for o in read_outputs(self.connection, kind) if o["cluster"] == self.name]

    def wait_for_output(self, kind, **fields):
        def found():
            return [output for output in self.outputs(kind) if fields.items() <= output.items()]

        return wait_for(found, f"{kind} with {fields}")[-1]

    def gang(self, workload):
        return f"{self.name}/{workload['metadata']['name']}@{workload['metadata']['uid']}"

    def snapshot(self):
        request = uuid.uuid4().hex
        self.send({"type": "snapshot.requested", "id": request})
        return self.wait_for_output("snapshot", cause=request)

    def usage(self):
        """Cores by queue, in the engine's ledger."""
        queues = self.snapshot()["queues"].items()
        cores = {name: queue["usage"].get("spot", {}).get("cpu") for name, queue in queues}
        return {name: amount for name, amount in cores.items() if amount}

    def recount(self):
        """Cores by queue, from the Jobs that the API server lets run."""
        cores = {}
        for job in self.items("batch/v1", "Job"):
            spec, queue = job["spec"], job["metadata"]["labels"][manifests.QUEUE]
            pods = min(spec["parallelism"], spec["completions"] - job["status"].get("succeeded", 0))
            if pods and not spec["suspend"]:
                each = spec["template"]["spec"]["containers"][0]["resources"]["requests"]["cpu"]
                cores[queue] = cores.get(queue, 0) + pods * int(each)
        return cores

    def wait_for_usage(self, **cores):
        wait_for(lambda: self.recount() == cores, f"Jobs to run with {cores}")
        wait_for(lambda: self.usage() == cores, f"the ledger to hold {cores}")
        assert self.recount() == cores
        assert self.outputs("event.rejected") == []
