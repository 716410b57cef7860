"""Repeated and late commands. The test plays the engine, so that it can send them."""

import json

import pytest

from streams.events.inputs import GangSubmitted, Task
from streams.events.outputs import AdmittedTasks
from streams.kube import steps
from streams.kube.objects import Job, read
from streams.kube.runs import Phase, Run
from tests.kube.manifests import job, pod
from tests.support.broker import new_topics
from tests.support.kubernetes import Refused
from tests.support.wire import Sender


@pytest.fixture(scope="module")
def decided(broker):
    return new_topics(broker.address, partitions=1)


class Commands:
    def __init__(self, site):
        self.site, self.sender, self.seq = site, Sender(site.connection), 0

    def admit(self, manifest, attempt):
        task = {"name": "main", "count": 1, "flavors": {}, "nodeSelector": {}, "tolerations": []}
        fields = {"gang": self.site.gang(manifest), "attempt": attempt, "tasks": [task]}
        self._send("decisions", type="gang.admitted", pool=None, queue="q", **fields)

    def evict(self, manifest, attempt):
        fields = {"gang": self.site.gang(manifest), "attempt": attempt, "reason": "InClusterQueue"}
        rest = {"preemptor": None, "pods": [], "retry": 0, "dryRun": False}
        self._send("evictions", type="evict.gang", **fields, **rest)

    def settle(self):
        """Return once the bridge has acted on a later command."""
        marker = self.site.create(job(f"marker-{self.seq}"))
        self.site.wait_for_event("gang.submitted", gang=self.site.gang(marker))
        self.admit(marker, 1)
        self.site.wait_for_job(marker, suspended=False)

    def _send(self, topic, **output):
        self.seq += 1
        output |= {"cluster": self.site.name, "seq": self.seq, "message": ""}
        self.sender.send_raw(topic, json.dumps(output).encode(), self.site.name)


def test_a_stale_command_touches_neither_a_later_attempt_nor_a_namesake(site):
    first = site.create(job())
    site.start_bridge()
    commands = Commands(site)
    commands.evict(first, 1)
    site.wait_for_event("gang.stopped", attempt=1)
    commands.admit(first, 1)
    commands.settle()
    assert site.get(first)["spec"]["suspend"]

    commands.admit(first, 2)
    running = site.wait_for_job(first, suspended=False)
    commands.evict(first, 1)
    commands.admit(first, 2)
    commands.settle()
    assert site.get(first)["metadata"]["generation"] == running["metadata"]["generation"]

    site.delete(first)
    namesake = site.create(job())
    site.wait_for_event("gang.submitted", gang=site.gang(namesake))
    commands.admit(first, 3)
    commands.settle()
    assert site.get(namesake)["metadata"]["generation"] == 1


def test_the_api_server_refuses_a_request_that_arrives_late(site):
    created = site.create(job())
    grant = AdmittedTasks("main", 1, {}, {}, ())
    submitted = GangSubmitted(gang="g", queue="q", tasks=(Task(),))
    admitted = Run(submitted, phase=Phase.ADMITTED, attempt=1, grant=grant)
    resumption = steps.job_step(read(created, Job), admitted, outgrown=False, quiet=True)
    site.patch(created, metadata={"annotations": {"sluicegate/admission": "over"}})

    victim = site.create(pod())
    eviction = steps.eviction(steps.Target("Pod", site.name, "p", victim["metadata"]["uid"]))
    site.delete(victim)
    namesake = site.run_pod(site.create(pod()))

    for late in resumption, eviction:
        with pytest.raises(Refused) as refusal:
            site.plane.request(*late)
        assert refusal.value.status == 409
    assert site.get(created)["spec"]["suspend"]
    assert site.get(namesake) == namesake
