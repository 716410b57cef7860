"""How a run ends: input stops, the executor catches up, and then every gang finishes."""

from collections import Counter

from tests.simulation.trial import Violation

_MOST_EVICTIONS = 12  # of one gang, once input has stopped
_MOST_SILENT_TICKS = 10  # In a dry run each tick starts a pool's timer again.


def let_evictions_stop(trial):
    """Obey every output in turn, and let every timer fire, until nothing more happens.

    Return whether it gave up on a loop that the rules themselves allow.
    """
    heard, losses, silent = [], Counter(), 0
    while silent < _MOST_SILENT_TICKS and (events := _owed(trial) or _next_tick(trial)):
        outputs = [output for event in events for output in trial.send(event)]
        silent = 0 if outputs or events[0]["type"] != "tick" else silent + 1
        heard += outputs
        # A holder that was never admitted is preempted with no command, and then reserves again.
        losses.update(o["gang"] for o in outputs if o["type"] in ("evict.gang", "gang.reserved"))
        if max(losses.values(), default=0) > _MOST_EVICTIONS:
            if not _victims_overtake(trial, heard[len(heard) // 2 :]):
                raise Violation("evictions_stop", losses.most_common(4))
            return True
    return False


def _victims_overtake(trial, outputs):
    """Whether these are the loops of test_loops.py, in which the preemptor never starts."""
    books, queues = trial.books, {n: row.queue for n, row in trial.store.tables["gangs"].items()}
    evictions = [output for output in outputs if output["type"] == "evict.gang"]
    admitted = {output["gang"] for output in outputs if output["type"] == "gang.admitted"}

    def is_overtaken(name):
        tasks = books.gangs[name].tasks
        elastic = any("minCount" in task for task in tasks)
        groups = books.spec("ClusterQueue", queues[name])["resourceGroups"]
        may_choose = elastic or any(len(group["flavors"]) > 1 for group in groups)
        return name not in admitted and (may_choose or books.setting("queues.fairSharing"))

    def loses_what_it_frees(output):
        """Within its queue, and to a borrower from whom the victim then reclaims."""
        return output["preemptor"] not in admitted and output["gang"] in reclaimers

    reclaimers = {o["preemptor"] for o in evictions if o["reason"] == "InCohortReclamation"}
    within = [output for output in evictions if output["reason"] == "InClusterQueue"]
    displaced = {output["gang"] for output in within}
    across = [output for output in evictions if output["reason"].startswith("InCohort")]
    return (
        0 < len(evictions) == len(within) + len(across)
        and all(map(loses_what_it_frees, within))
        and all(o["preemptor"] in displaced or is_overtaken(o["preemptor"]) for o in across)
    )


def _next_tick(trial):
    due_ms = trial.store.engine.next_timer_ms
    return [] if due_ms is None else [{"type": "tick", "time": due_ms / 1000}]


def _owed(trial):
    tables = trial.store.tables
    doomed = {name for name, row in tables["gangs"].items() if row.eviction}
    events = [
        {"type": "pod.deleted", "uid": uid}
        for uid, row in tables["pods"].items()
        if row.eviction or row.gang in doomed
    ]
    for name, row in tables["gangs"].items():
        run = {"gang": name, "attempt": row.attempt}
        if name in doomed:
            events.append({"type": "gang.stopped", **run})
        elif row.stage == "admitted" and (not row.started or row.unready_ms is not None):
            events.append({"type": "gang.started", **run})
        elif row.stage == "checks":
            ready = {"type": "check.updated", "gang": name, "state": "Ready"}
            events += [ready | {"check": check} for check in row.reservation.checks]
    return events


def finish_everything(trial):
    books = trial.books
    for name in list(books.gangs):
        trial.send({"type": "gang.finished", "gang": name})
    for uid in list(books.pods):
        trial.send({"type": "pod.deleted", "uid": uid})
    # Under a `maxPerMinute` of 0, what is held back would never get its turn.
    settings = {"kind": "Settings", "metadata": {"name": "settings"}}
    trial.send({"type": "config.deleted", "object": settings})
    trial.send({"type": "snapshot.requested", "time": books.now_ms / 1000 + 3600})
    for table in ("gangs", "pods", "pool_allocation", "queue_usage", "timers", "held_back"):
        if rows := trial.store.tables[table]:
            raise Violation("tables_return_to_zero", (table, dict(rows)))
