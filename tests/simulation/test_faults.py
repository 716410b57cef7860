"""The simulation can fail: each fault, planted in the engine, is caught by the check named."""

from unittest.mock import patch

import pytest

from streams.engine.budget import Budget
from streams.engine.context import Context
from streams.engine.evictions import Evictions
from streams.engine.gangs.roster import Roster
from streams.engine.nodes.fit import NodeFit
from streams.engine.pools.entitlements import Entitlements
from streams.engine.quota import bounds, search
from streams.engine.quota.gate import QueueGate
from streams.engine.quota.holders import Reach
from streams.engine.quota.members import Member
from streams.engine.quota.parking import Parking
from tests.simulation import variants
from tests.simulation.run import simulate
from tests.simulation.trial import Trial, Violation
from tests.simulation.variants import before


def altered(owner, name, change):
    """Patch a function so that `change` has the last word on its result."""
    original = getattr(owner, name)
    return patch.object(owner, name, lambda *a, **k: change(original(*a, **k)))


def skipped(owner, name):
    return patch.object(owner, name, lambda *_, **__: None)


def borrowing_limits_are_ignored():
    return before(Member, "link", lambda _, cell: setattr(cell, "ceiling", None))


def entitlements_are_a_core_too_large():
    return altered(Entitlements, "non_slack", lambda entitled: entitled + 1000)


def pods_take_no_room():
    return skipped(NodeFit, "pod_changed")


def finished_tasks_keep_their_quota():
    return skipped(QueueGate, "recount")


def a_late_stop_ends_the_next_attempt():
    running = Roster._running
    return patch.object(Roster, "_running", lambda roster, gang, _: running(roster, gang, None))


def wake_ups_are_lost():
    return skipped(Parking, "wake")


def the_rate_limit_is_ignored():
    return patch.object(Budget, "spend", lambda *_: True)


def a_dry_run_forgets_whom_it_named():
    return before(Evictions, "evict_pod", lambda _, pod, *__: setattr(pod, "named", False))


def equals_preempt_each_other():
    return altered(search, "Reach", lambda reach: Reach(reach.below + 1))


def a_reason_is_noted_but_not_saved():
    emit_waits = Context.emit_waits

    def without_saving(context):
        context.save = lambda _: None
        emit_waits(context)
        del context.save

    return patch.object(Context, "emit_waits", without_saving)


def bars_are_a_core_too_high():
    return altered(bounds, "_room_needed", lambda needed: needed + 1000)


CAUGHT_BY = {
    borrowing_limits_are_ignored: "within_quota",
    entitlements_are_a_core_too_large: "within_entitlement",
    pods_take_no_room: "within_nodes",
    finished_tasks_keep_their_quota: "tables_equal_a_recount",
    a_late_stop_ends_the_next_attempt: "admitted_once_until_stopped",
    wake_ups_are_lost: "queues_are_settled",
    the_rate_limit_is_ignored: "within_max_per_minute",
    a_dry_run_forgets_whom_it_named: "one_command_for_each_target",
    equals_preempt_each_other: "evictions_stop",
    a_reason_is_noted_but_not_saved: "restarts_change_nothing",
    bars_are_a_core_too_high: "shortcuts_change_nothing",
}


def catches(check, seed):
    try:
        trial = simulate(seed, Trial(only=check))
        if check == "restarts_change_nothing":
            variants.restarts_change_nothing(trial, odds=0.1)
        elif check == "shortcuts_change_nothing":
            variants.shortcuts_change_nothing(trial, ["bars"])
    except Violation as violation:
        return violation.check == check
    return False


@pytest.mark.parametrize(("fault", "check"), CAUGHT_BY.items())
def test_a_planted_fault_is_caught(fault, check):
    with fault():
        seed = next((seed for seed in range(200) if catches(check, seed)), None)
    assert seed is not None
    assert not catches(check, seed), "the check fails without the fault too"
