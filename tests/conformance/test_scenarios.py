import json

import pytest

from streams.engine import Engine
from streams.events.decode import decode
from streams.events.outputs import encode_output
from tests.support.scenarios import FILES, scenarios_in


def assert_holds(expected, actual, path):
    """`actual` may have more fields than are expected, and may leave zeros out."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_holds(value, (actual or {}).get(key), f"{path}.{key}")
    elif isinstance(expected, list):
        assert len(actual or []) == len(expected), path
        for number, value in enumerate(expected):
            assert_holds(value, actual[number], f"{path}[{number}]")
    elif type(expected) in (int, float):
        # Peloton's entitlements come from a float loop that stops early, with memory in MiB.
        unit = 2**20 if path.endswith((".memory", ".disk")) else 1
        tolerance = 0.011 * unit if ".entitlement." in path else 1e-6
        assert abs((actual or 0) - expected) <= tolerance, path
    else:
        assert actual == expected, path


def check_step(expect, outputs, where):
    def of(*types):
        return [output for output in outputs if output["type"] in types]

    assert bool(of("event.rejected", "gang.rejected")) == expect.get("rejected", False), where
    for key, kind in (("admitted", "gang.admitted"), ("evicted", "evict.gang")):
        expected = expect.get(key, {})
        assert sorted(output["gang"] for output in of(kind)) == sorted(expected), where
        assert_holds(expected, {output["gang"]: output for output in of(kind)}, where)
    assert_holds(expect.get("evictedPods", []), of("evict.pod"), where)
    if "snapshot" in expect:
        assert_holds(expect["snapshot"], of("snapshot")[0], where)


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_decides_as_recorded(path):
    scenarios = scenarios_in(path)
    assert scenarios
    for scenario in scenarios:
        engine = Engine("default")
        for number, step in enumerate(scenario["steps"]):
            outputs = engine.apply(decode(json.dumps(step["event"]).encode()))
            outputs = [json.loads(encode_output(output)) for output in outputs]
            check_step(step.get("expect", {}), outputs, f"{scenario['name']} step {number}")
