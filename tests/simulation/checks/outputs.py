"""What a consumer can rely on from the outputs alone."""

from datetime import datetime

from tests.simulation.plain.amounts import millis
from tests.simulation.plain.quotas import QUEUE
from tests.simulation.step import check


def _time_ms(output):
    return millis(datetime.fromisoformat(output["time"]).timestamp())


@check
def seq_has_no_gaps(step):
    for output in step.outputs:
        step.history.seq += 1
        assert output["seq"] == step.history.seq, output
    times = [_time_ms(output) for output in step.outputs]
    assert times == sorted(times) and step.store.engine.clock_ms == step.books.now_ms


@check
def refused_events_change_nothing(step):
    if step.event is None:
        assert [output["type"] for output in step.outputs] in ([], ["event.rejected"])
        assert {table for table, _ in step.store.dirty} <= {"progress"}, step.store.dirty


@check
def admitted_whole(step):
    for output in step.of_type("gang.admitted"):
        gang, fact = step.books.gangs[output["gang"]], step.facts[output["gang"]]
        for task, left, given in zip(gang.tasks, gang.left, output["tasks"], strict=True):
            least = min(left, task.get("minCount", left)) if output["queue"] else left
            assert given["name"] == task["name"] and least <= given["count"] <= left, output
        assert [task["count"] for task in output["tasks"]] == gang.counts(fact), output
        assert [task["flavors"] for task in output["tasks"]] == fact.flavors, output


@check
def admitted_once_until_stopped(step):
    for output in step.of_type("gang.admitted"):
        name = output["gang"]
        assert name not in step.running and output["attempt"] == step.attempts[name] + 1, output
    admitted = {gang.id for gang, _ in step.in_stage("admitted")}
    assert admitted == {gang.id for gang in step.books.gangs.values() if gang.running}


@check
def one_command_for_each_target(step):
    history = step.history
    for output in step.of_type("evict."):
        target = output.get("uid") or (output["gang"], output["attempt"])
        if output["dryRun"]:
            assert target not in history.named, output
            history.named.add(target)
            continue
        retry, last_ms = history.commands.get(target, (-1, None))
        assert output["retry"] == retry + 1, output
        if last_ms is not None:
            wait_ms = millis(step.books.setting("evictions.retryAfter", 600))
            assert _time_ms(output) >= last_ms + wait_ms, output
        history.commands[target] = (output["retry"], _time_ms(output))


@check
def evictions_have_grounds(step):
    books = step.books
    for output in step.of_type("evict.gang"):
        gang, reason = books.gangs[output["gang"]], output["reason"]
        assert gang.running and output["attempt"] == gang.attempt, output
        if output["retry"]:
            continue
        if reason.startswith("Over"):
            assert gang.preemptible and gang.revocable == (reason == "OverSlackEntitlement"), output
            assert books.setting("pools.preemption", True), output
        elif reason.startswith("In"):
            preemptor = books.gangs[output["preemptor"]]
            queue = step.facts[preemptor.id].queue
            assert (queue == output["queue"]) == (reason == "InClusterQueue"), output
            field = "withinClusterQueue" if queue == output["queue"] else "reclaimWithinCohort"
            assert {
                "LowerPriority": gang.priority < preemptor.priority,
                "LowerOrNewerEqualPriority": gang.priority <= preemptor.priority,
                "Any": True,
            }.get(books.spec(QUEUE, queue)["preemption"][field]), output


@check
def within_max_per_minute(step):
    limit, sent_ms = step.books.setting("evictions.maxPerMinute"), step.history.sent_ms
    for output in step.of_type("evict."):
        sent_ms.append(_time_ms(output))
        recent = sum(ms > sent_ms[-1] - 60_000 for ms in sent_ms)
        assert limit is None or recent <= limit, output


@check
def dry_runs_change_nothing(step):
    dry_run = step.books.setting("dryRun", False)
    for output in step.of_type("evict."):
        assert output["dryRun"] == dry_run, output
    for name, fact in step.facts.items() if dry_run else ():
        assert not fact.leaving or (name in step.before and step.before[name].leaving), name
    for output in step.of_type("evict.pod") if dry_run else ():
        assert step.store.tables["pods"][output["uid"]].eviction is None, output


_REASONS = {
    "paused": ("Deactivated", "Backoff", "Misconfigured", "Suspended"),
    "queue": (
        *("WaitingForQuota", "ExceedsMaxQuota", "NoMatchingFlavor", "PendingEvaluation"),
        *("WaitingForPreemptedWorkloads", "WaitingForPodsReady", "EvictionsHeldBack"),
        *("Misconfigured", "Suspended", "NoNodeFits"),
    ),
    "checks": ("UnsatisfiedAdmissionChecks",),
    "pool": (
        *("PoolNotFound", "ExceedsLimit", "WaitingForEntitlement", "WaitingForSlackEntitlement"),
        *("WaitingForControllerLimit", "WaitingForReservation", "BehindInLane"),
    ),
    "nodes": ("NoNodeFits",),
    "admitted": (None,),
}


@check
def every_wait_has_a_reason(step):
    """The last one sent belongs to the gate at which the gang now waits."""
    books = step.books
    for name, fact in step.facts.items():
        gang = books.gangs[name]
        assert gang.told in _REASONS[fact.stage], (name, fact.stage, gang.told)
        if fact.stage == "queue" and gang.told in ("Misconfigured", "Suspended"):
            usable = books.is_active(fact.queue) and books.selects(fact.queue, gang.namespace)
            assert not usable, (name, gang.told)
        if fact.stage == "pool" and gang.pool in books.pools.specs:
            assert (gang.told == "ExceedsLimit") == (fact.lane is None), (name, gang.told)
