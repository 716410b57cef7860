"""The quick run. `python -m tests.simulation.run` is the long one."""

import os
import subprocess
import sys
from collections import Counter
from functools import cache

import orjson
import pytest

from streams.events.outputs import EvictionReason, WaitReason
from tests.simulation import variants
from tests.simulation.run import simulate

pytestmark = pytest.mark.xdist_group("simulation")  # The tests share their runs.
SEEDS = range(60)
trial_of = cache(simulate)


@pytest.mark.parametrize("seed", SEEDS)
def test_every_check_holds_after_every_event(seed):
    assert trial_of(seed).books.gangs == {}


@pytest.mark.parametrize("seed", SEEDS[:5])
def test_an_engine_rebuilt_after_every_event_decides_the_same(seed):
    variants.restarts_change_nothing(trial_of(seed))


def test_an_engine_rebuilt_now_and_then_decides_the_same():
    for seed in SEEDS[5:30]:
        variants.restarts_change_nothing(trial_of(seed), odds=0.05)


def test_reading_the_views_changes_no_output():
    for seed in SEEDS[:5]:
        variants.views_change_nothing(trial_of(seed))


def test_all_shortcuts_together_change_no_output():
    for seed in SEEDS[:30]:
        variants.shortcuts_change_nothing(trial_of(seed))


@pytest.mark.parametrize("shortcut", variants.SHORTCUTS)
def test_a_shortcut_changes_no_output(shortcut):
    for seed in SEEDS[:6]:
        variants.shortcuts_change_nothing(trial_of(seed), [shortcut])


@pytest.mark.parametrize("hash_seed", ["1", "2"])
def test_outputs_do_not_depend_on_the_hash_seed(hash_seed):
    script = """if True:
        import sys
        from streams.engine import Engine
        from streams.events.decode import decode
        from streams.events.outputs import encode_output
        for run in sys.stdin.buffer.read().split(b"\\0"):
            engine = Engine("default")
            for record in run.split(b"\\n"):
                for output in engine.apply(decode(record)):
                    sys.stdout.buffer.write(encode_output(output) + b"\\n")
    """
    trials = [trial_of(seed) for seed in SEEDS[:40]]
    child = subprocess.run(
        [sys.executable, "-c", script],
        input=b"\0".join(b"\n".join(trial.records) for trial in trials),
        env=os.environ | {"PYTHONHASHSEED": hash_seed},
        stdout=subprocess.PIPE,
        check=True,
    )
    assert child.stdout.splitlines() == [o for t in trials for each in t.answers for o in each]


def test_the_seeds_reach_nearly_every_reason():
    """Checks prove little on runs in which little happens."""
    outputs = [orjson.loads(o) for seed in SEEDS for each in trial_of(seed).answers for o in each]
    seen = {(output["type"], output.get("reason")) for output in outputs}
    wanted = {("gang.waiting", reason.value) for reason in WaitReason}
    wanted |= {("evict.gang", reason.value) for reason in EvictionReason}
    assert len(wanted - seen) <= 4  # The rarest need more seeds than the suite has time for.
    assert {("evict.pod", "CpuSuppression"), ("gang.reserved", None)} <= seen
    flags = Counter(
        flag for o in outputs for flag in ("retry", "dryRun", "borrowed") if o.get(flag)
    )
    assert len(flags) == 3 and min(flags.values()) >= 10
