"""Values at the stated limits, and awkward names, which the random runs never produce."""

import orjson
import pytest

from streams.events.limits import MAX_AMOUNT, MAX_DURATION_MS, MAX_TASK_COUNT, MAX_TIME_MS
from streams.events.outputs import encode_output
from tests.simulation import variants
from tests.simulation.events import about, applied, node, queue, submitted
from tests.simulation.store import Store
from tests.simulation.trial import Trial


@pytest.mark.parametrize("node_fit", ["none", "free"])
@pytest.mark.parametrize(("name", "resource"), [("v", "v"), ("a/b:é", "memory"), ("q", "cpu")])
def test_rows_at_the_limits_are_restored(name, resource, node_fit):
    most, longest = {resource: MAX_AMOUNT}, MAX_DURATION_MS // 1000
    huge = [{"count": MAX_TASK_COUNT, "minCount": 1, "requests": most}]
    gates = {"queue": name, "pool": "/p", "maxExecutionTime": longest}
    events = [
        applied("Settings", "settings", nodeFit=node_fit, evictions={"retryAfter": longest}),
        node(name, **most),
        node("other", **most),
        applied("ResourcePool", "/p", resources={resource: {"reservation": MAX_AMOUNT}}),
        applied("ResourceFlavor", name),
        queue(
            name, {name: most}, cohortName=name, preemption={"withinClusterQueue": "LowerPriority"}
        ),
        queue("lender", {name: most}, cohortName=name),
        submitted(name, {}, tasks=huge, priority=-(2**31), time=MAX_TIME_MS // 1000 - 1, **gates),
        submitted("aside", {}, tasks=huge, pool="/p"),
        submitted("urgent", most, priority=2**31 - 1, **gates),
        {"type": "snapshot.requested"},
        about(name, "task.finished", index=MAX_TASK_COUNT - 1),
        about(name, "gang.stopped"),
        {"type": "snapshot.requested"},
    ]
    trial, store = Trial(), Store()
    trial.records = [orjson.dumps(event) for event in events]
    outputs = [store.apply(record) for record in trial.records]
    trial.answers = [[encode_output(output) for output in each] for each in outputs]

    kinds = [output.type for each in outputs for output in each]
    assert "event.rejected" not in kinds and "evict.gang" in kinds
    variants.restarts_change_nothing(trial)
    variants.views_change_nothing(trial)
