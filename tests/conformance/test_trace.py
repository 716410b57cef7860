"""Alibaba's 2023 GPU trace, which may not be redistributed, so this runs only where it is."""

import json
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

GENERATOR = Path(__file__).parents[3] / "shared" / "traces" / "alibaba_events.py"
EXPECTED = {
    "pools": {"admitted": 4978, "OverEntitlement": 14, "OverSlackEntitlement": 17},
    "queues": {"admitted": 7087, "InCohortReclamation": 79, "InClusterQueue": 1},
}

pytestmark = pytest.mark.skipif(not GENERATOR.exists(), reason="the trace is not here")


def run_trace(gate):
    python = sys.executable
    events = subprocess.check_output([python, GENERATOR, "--gate", gate])
    events += b'{"type": "snapshot.requested", "cluster": "alibaba"}\n'
    printed = subprocess.check_output([python, "-m", "streams", "run", "-"], input=events)
    return [json.loads(line) for line in printed.splitlines()]


@pytest.mark.parametrize("gate", EXPECTED)
def test_one_gate_gives_the_counts_of_a_plain_model(gate):
    counted = ("gang.admitted", "evict.gang", "evict.pod")
    counts = Counter(o.get("reason", "admitted") for o in run_trace(gate) if o["type"] in counted)
    assert counts == EXPECTED[gate] | {"CpuSuppression": 277}


def test_both_gates_reserve_before_admitting_and_end_empty():
    *outputs, snapshot = run_trace("both")
    reserved = set()
    for output in outputs:
        if output["type"] == "gang.reserved":
            reserved.add(output["gang"])
        assert output["type"] != "gang.admitted" or output["gang"] in reserved
    assert len(reserved) > 5000
    assert snapshot["pools"]["/"]["allocation"]["total"] == {}
    assert snapshot["cohorts"]["cluster"]["usage"] == {}
