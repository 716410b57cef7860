"""The executor that docs/client.md shows."""

import re
import signal
import sys
from pathlib import Path

from streams.dev.process import Child
from tests.support.broker import wait_for_log
from tests.support.commands import environment
from tests.support.wire import Sender

MANUAL = Path(__file__).parents[2] / "docs/client.md"
QUOTA = {"name": "any", "resources": [{"name": "gpu", "nominalQuota": 8}]}
QUEUE = {
    "namespaceSelector": {},
    "preemption": {"withinClusterQueue": "LowerPriority"},
    "resourceGroups": [{"coveredResources": ["gpu"], "flavors": [QUOTA]}],
}


def applied(kind, name, spec):
    manifest = {"kind": kind, "metadata": {"name": name}, "spec": spec}
    return {"type": "config.applied", "object": manifest}


def gang(name, priority):
    tasks = [{"requests": {"gpu": 8}}]
    return {
        "type": "gang.submitted",
        "gang": name,
        "queue": "q",
        "priority": priority,
        "tasks": tasks,
    }


def test_it_carries_out_a_preemption_and_goes_on_after_a_restart(served, tmp_path):
    source = re.search("```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1]
    assert len([line for line in source.splitlines() if line]) <= 20
    sender = Sender(served)

    def run_until(last_action, log):
        executor = Child([sys.executable, "-c", source], log, environment(served))
        try:
            wait_for_log(executor, last_action)
            actions = log.read_text().splitlines()
            executor.process.send_signal(signal.SIGINT)
            executor.process.wait(60)
            return actions
        finally:
            executor.kill()

    setup = [applied("ResourceFlavor", "any", {}), applied("ClusterQueue", "q", QUEUE)]
    sender.send([*setup, gang("sweep", 1), gang("hotfix", 9)], "tasks")
    assert run_until("start hotfix", tmp_path / "1") == [
        "start sweep",
        "stop sweep",
        "start hotfix",
    ]
    sender.send([{"type": "gang.finished", "gang": "hotfix"}])
    # The interrupt may have come while the last admission was in hand.
    assert run_until("start sweep", tmp_path / "2") in (
        ["start sweep"],
        ["start hotfix", "start sweep"],
    )
