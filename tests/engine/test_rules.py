"""The rules common to all events: ids, the clock, rejection and what is remembered."""

import base64

import pytest

from streams.engine import CorruptState, Engine
from streams.events import limits
from streams.events.decode import decode


def test_a_repeated_id_is_ignored_and_does_not_move_the_clock(c):
    c.queue("q", 4)
    assert c.submit("a", 1, queue="q", id="same", time=10) == ["admit a"]
    assert c.submit("b", 1, queue="q", id="same", time=99) == []
    assert c.submit("b", 1, queue="q") == ["admit b"]
    assert (c.last["time"], c.last["cause"]) == ("1970-01-01T00:00:10.000Z", "5")


def test_the_id_of_a_rejected_event_may_be_used_again(c):
    c.queue("q", 4)
    assert c.submit("a", -1, queue="q", id="e1") == ["event.rejected"]
    assert c.last["cause"] == "e1"
    assert c.submit("a", 1, queue="q", id="e1") == ["admit a"]


def test_ids_and_ended_gangs_expire_so_that_rows_do_not_pile_up(monkeypatch):
    monkeypatch.setattr(limits, "REMEMBERED", 100)
    engine = Engine("default")

    def asks(event_id):
        return bool(engine.apply(decode(b'{"type":"snapshot.requested","id":"%d"}' % event_id)))

    assert all(asks(number) for number in range(1000))
    assert not any(asks(number) for number in range(900, 1000))
    assert asks(0)
    assert sum(len(block.keys) for block in engine.tables.recent.values()) <= 150


def test_a_bad_event_fires_no_timer_and_keeps_its_bytes(c):
    c.node("n", 8, reclaimPool=1)
    c.pod("p", "n", 8, reclaimed=True)
    assert c.send("task.finished", time=1000, gang="g") == ["event.rejected"]
    assert base64.b64decode(c.last["original"]).startswith(b'{"type": "task.finished"')
    assert c.engine.clock_ms == 0
    assert c.send("tick", time=400, id="late") == ["evict p CpuSuppression"]
    assert (c.last["time"], c.last["cause"]) == ("1970-01-01T00:05:00.001Z", "late")


def test_an_end_that_comes_first_is_remembered(c):
    c.queue("q", 4)
    c.finish("early")
    assert c.submit("early", 1, queue="q") == []
    c.send("pod.deleted", uid="p")
    c.pod("p", "n", 1)
    assert not c.engine.tables.pods


def test_an_older_version_of_a_node_or_pod_is_ignored(c):
    c.node("n", 8, version=5)
    c.node("n", 2, version=4)
    c.pod("p", "n", 1, version=5)
    c.pod("p", "n", 2)
    c.pod("p", "n", 3, version=4)
    assert c.snapshot()["nodes"]["n"]["allocatable"] == {"cpu": 8}
    assert c.engine.tables.pods["p"].requests == {"cpu": 2000}


def test_an_event_for_another_attempt_is_ignored(c):
    c.queue("q", 4)
    c.submit("a", 4, queue="q")
    assert c.stop("a", attempt=1) == ["admit a"]
    assert c.stop("a", attempt=1) == []
    assert c.stop("a", attempt=7) == []


def test_a_billion_tasks_allocate_nothing(c):
    c.settings(nodeFit="free")
    c.node("n", "1M")
    c.queue("q", "1M")
    assert c.submit("a", "1m", count=10**9, queue="q") == ["admit a"]
    for index in (5, 999_999_999, 6, 5):
        c.send("task.finished", gang="a", index=index)
    assert c.engine.tables.gangs["a"].tasks[0].finished == (5, 7, 999_999_999, 10**9)
    assert c.snapshot()["queues"]["q"]["usage"] == {"std": {"cpu": 999_999.997}}


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"task": "mian", "index": 0}, "task: the gang has no task 'mian'; did you mean 'main'?"),
        ({"index": 2}, "index: 2 is out of range; give one below 2"),
    ],
)
def test_finishing_a_task_that_does_not_exist_is_rejected(c, fields, message):
    c.submit("a", 1, count=2, queue="q")
    assert c.send("task.finished", gang="a", **fields) == ["event.rejected"]
    assert c.last["message"] == message


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"pool": "/a", "tasks": []}, "NoTasks"),
        ({"pool": "/"}, "NotALeafPool"),
        ({"pool": "/a", "revocable": True, "controller": True}, "InvalidFlags"),
        ({"queue": "q", "tasks": [{"requests": {"pods": 1}}]}, "InvalidTasks"),
        ({"queue": "q", "tasks": [{"name": n, "minCount": 1} for n in "ab"]}, "InvalidTasks"),
    ],
)
def test_a_gang_that_could_never_run_is_rejected(c, fields, reason):
    assert c.send("gang.submitted", gang="g", **{"tasks": [{}], **fields}) == [f"reject g {reason}"]
    assert not c.engine.tables.gangs


def test_cohorts_may_not_nest_past_the_limit(c):
    for depth in range(1, limits.MAX_TREE_DEPTH):
        assert c.apply("Cohort", f"c{depth}", {"parentName": f"c{depth - 1}"}) == []
    assert c.apply("Cohort", "c0", {"parentName": "above"}) == ["event.rejected"]
    assert "at most 64 levels" in c.last["message"]


@pytest.mark.parametrize("table", ["pool_allocation", "queue_usage"])
def test_a_restore_refuses_a_ledger_that_disagrees_with_the_gangs(c, table):
    c.node("n", 4)
    c.pool("/a", cpu={})
    c.queue("q", 4)
    c.submit("a", 1, queue="q", pool="/a")
    getattr(c.engine.tables, table).clear()
    with pytest.raises(CorruptState, match=table):
        Engine("default", c.engine.tables)
