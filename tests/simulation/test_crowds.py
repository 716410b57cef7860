"""The queue gate's shortcuts, in the crowded cohorts that they are for."""

from collections import Counter
from functools import cache
from unittest.mock import patch

import pytest

from streams.engine.quota import flavors, waking
from streams.engine.quota.cycle import Cycle
from tests.simulation import variants
from tests.simulation.run import simulate_crowd
from tests.simulation.trial import Trial

pytestmark = pytest.mark.xdist_group("crowds")  # The tests share their runs.
SEEDS = range(16, 40)


@cache
def trial_of(seed):
    return simulate_crowd(seed, Trial(only="within_quota"))


@pytest.mark.parametrize("seed", SEEDS)
def test_the_shortcuts_change_no_output(seed):
    variants.shortcuts_change_nothing(trial_of(seed))


def test_an_engine_rebuilt_now_and_then_decides_the_same():
    for seed in SEEDS[:6]:
        variants.restarts_change_nothing(trial_of(seed), odds=0.05)


def test_the_crowds_take_the_shortcuts():
    """A comparison proves nothing about a shortcut that is never taken."""
    taken = Counter()

    def counted(module, name, counts):
        def count(*arguments):
            result = original(*arguments)
            taken[name] += counts(result)
            return result

        original = getattr(module, name)
        return patch.object(module, name, count)

    def reclaims(found):
        return bool(found) and len({holder.queue for holder in found.victims}) > 1

    def note_opening(_, tree, turns):
        taken["opening"] += bool(tree.opening) and tree.opening.turns[0].gang is turns[0].gang

    trials = [trial_of(seed) for seed in SEEDS]
    with (
        counted(waking, "run_race", bool),
        counted(flavors, "tallied_victims", reclaims),
        variants.before(Cycle, "_take_turns_from_opening", note_opening),
    ):
        for trial in trials:
            variants.restarts_change_nothing(trial, odds=0)
    assert len(taken) == 3 and min(taken.values()) >= 50, taken
