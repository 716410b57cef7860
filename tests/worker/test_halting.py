"""A bug in the engine halts one cluster, and an operator resumes it."""

import base64
import json

from tests.support.broker import wait_for
from tests.support.checker import check, gather_evidence, read_journal, wait_until_decided
from tests.support.commands import sluice
from tests.support.wire import Sender, read_outputs, wait_for_outputs
from tests.worker.faulty import FaultyWorker
from tests.worker.stories import cluster_on, gang, room, snapshot, squeeze, under_load

SICK, NEIGHBOUR = cluster_on(0), cluster_on(0, skip=1)


def resume(connection, *arguments):
    return sluice(connection, "resume", "--cluster", SICK, "--timeout", 120, *arguments)


def admitted(connection):
    return [output["gang"] for output in read_outputs(connection, "gang.admitted")]


def halt_on_a_gang(connection, start_worker):
    sender = Sender(connection)
    sender.send([*room(SICK), *room(NEIGHBOUR)], "tasks")
    sender.send([gang("before", SICK), gang("poison", SICK), gang("after", SICK)])
    sender.send([gang("neighbour", NEIGHBOUR)])
    worker = start_worker(connection, kind=FaultyWorker, poison="poison", session_s=10)
    wait_for_outputs(connection, "gang.admitted", 2)
    return sender, worker


def test_nothing_of_the_event_is_published_and_a_mended_worker_goes_on(connection, start_worker):
    sender, worker = halt_on_a_gang(connection, start_worker)
    assert admitted(connection) == ["before", "neighbour"]
    assert len(read_journal(connection)[SICK]) == 3
    assert (worker.metric("sluice_halted_clusters"), worker.metric("sluice_held_events")) == (1, 2)
    assert "a planted bug" in worker.logged("the engine failed")[0]["traceback"]
    assert f"sluice resume --cluster {SICK}" in worker.logged("cluster halted")[0]["remedy"]

    in_vain = resume(connection)
    assert in_vain.returncode == 1
    assert "is still halted" in in_vain.stderr and "a planted bug" in in_vain.stderr

    assert worker.stop() == 0
    mended = start_worker(connection).wait_until_ready()
    assert mended.metric("sluice_halted_clusters") == 1
    assert resume(connection).returncode == 0
    assert admitted(connection) == ["before", "poison", "after", "neighbour"]
    assert mended.stop() == 0
    check(gather_evidence(connection), sender.acknowledged)


def test_a_skipped_event_is_rejected_and_a_busy_cluster_catches_up(connection, start_worker):
    sender, worker = halt_on_a_gang(connection, start_worker)
    sender.send({"type": "tick", "cluster": SICK, "id": f"queued-{n}"} for n in range(2500))
    with under_load(connection, [SICK], per_second=100) as load:
        wait_for(lambda: worker.metric("sluice_held_events") > 2500, "a queue")
        assert resume(connection, "--skip").returncode == 0
    load.flush()
    wait_until_decided(connection, load.acknowledged)
    assert worker.metric("sluice_halted_clusters") == 0
    assert worker.stop() == 0

    reject = read_outputs(connection, "event.rejected")[0]
    assert "an operator skipped this event" in reject["message"]
    assert json.loads(base64.b64decode(reject["original"])) == gang("poison", SICK)
    assert admitted(connection)[:2] == ["before", "after"]
    refusal = read_journal(connection)[SICK][3].raw
    sent = [(t, key, refusal if b"poison" in v else v) for t, key, v in sender.acknowledged]
    check(gather_evidence(connection), sent + load.acknowledged)


def test_a_bug_in_a_timer_halts_its_cluster_and_no_event_is_skipped_for_it(
    connection, start_worker
):
    Sender(connection).send(squeeze(1, SICK), "pods")
    worker = start_worker(connection, kind=FaultyWorker, poison='"tick"', session_s=10)
    wait_for(lambda: worker.metric("sluice_halted_clusters") == 1, "the halt")
    assert worker.stop() == 0
    assert read_outputs(connection) == []

    Sender(connection).send([snapshot(SICK)], "config")
    start_worker(connection)
    misspelt = sluice(connection, "resume", "--cluster", f"{SICK}x")
    assert misspelt.returncode == 1 and f"did you mean {SICK!r}?" in misspelt.stderr
    assert resume(connection, "--skip").returncode == 0
    assert [output["type"] for output in read_outputs(connection)] == ["evict.pod", "snapshot"]
    assert list(read_journal(connection)) == [SICK]
