"""The smallest events that showed each fault. They go through all the simulation's checks too."""

import orjson

from tests.simulation.events import about, applied, node, submitted
from tests.simulation.run import replay


def outputs_of(*events):
    """With those of the usual ending, in which every timer fires and every gang finishes."""
    return [orjson.loads(output) for each in replay(events).answers for output in each]


def test_pausing_a_gang_does_not_renew_its_time_limit():
    outputs = outputs_of(
        node("n", cpu=1),
        applied("ResourcePool", "/a", resources={"cpu": {}}),
        submitted("job", {"cpu": 1}, pool="/a", maxExecutionTime=60),
        about("job", "gang.updated", active=False, time=50),
        about("job", "gang.stopped"),
        about("job", "gang.updated", active=True, time=100),
    )
    (expiry,) = (o for o in outputs if o["type"] == "evict.gang" and o["attempt"] == 2)
    assert expiry["time"] == "1970-01-01T00:01:50.000Z"
