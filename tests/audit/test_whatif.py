from itertools import islice

import pytest

from tests.audit.histories import (
    KUEUE,
    START,
    at,
    lived,
    manifest,
    node,
    pool,
    preemption,
    queue,
    set_up,
    submit,
)
from tests.support.workload import workload


@pytest.fixture
def whatif(sluice, saved):
    return lambda history, changes, *more: sluice(
        "whatif", "--journal", saved(history), "-f", saved(changes), *more
    )


def waits(result):
    """Of the gangs that the change affects."""
    gangs = result.json["mostHelped"] + result.json["mostHurt"]
    return {g["gang"]: (g["baselineWaitSeconds"], g["changedWaitSeconds"]) for g in gangs}


def cluster_of(result):
    sides = result.json["accounts"][0]
    return sides["baseline"], sides["changed"]


def one_after_another():
    gangs = [submit(0, "a", 4, queue="q"), submit(10, "b", 4, queue="q")]
    return lived(set_up(node("n1", 8), queue("q", 4)) + gangs, {"a": 100, "b": 50})


def test_an_empty_change_shows_no_difference(whatif):
    history = list(islice(workload(["default"], clock="events"), 1500))
    result = whatif(history, [])
    baseline, changed = cluster_of(result)
    assert baseline == changed
    assert baseline["admitted"] > 20
    assert not result.json["differs"]
    assert "No difference." in whatif(preemption(), [], "-o", "text").out


def test_the_baseline_of_a_closed_loop_is_what_really_happened(whatif, sluice, saved, tmp_path):
    actual = sluice("report", tmp_path / "r.html", "--journal", saved(preemption())).json
    simulated = whatif(preemption(), []).json
    assert [sides["baseline"] for sides in simulated["accounts"]] == actual["accounts"]


def test_a_gang_runs_as_long_as_it_did_from_its_new_admission(whatif):
    result = whatif(one_after_another(), [queue("q", 8)])
    assert waits(result) == {"b": (90, 0)}
    baseline, changed = cluster_of(result)
    assert changed["resourceHours"] == baseline["resourceHours"]
    assert changed["utilisation"] == {"cpu": 0.5}


def test_an_evicted_gang_stops_queues_again_and_loses_its_work(whatif):
    gangs = [submit(0, "a", 4, queue="q"), submit(90, "b", 4, queue="q", priority=1)]
    history = lived([*set_up(queue("q", 4)), *gangs, at(999, "tick")], {"a": 100, "b": 50})
    result = whatif(history, [queue("q", 4, preemption={"withinClusterQueue": "LowerPriority"})])
    assert waits(result) == {"b": (10, 1), "a": (0, 50)}
    _, changed = cluster_of(result)
    assert changed["evictions"] == {"InClusterQueue": 1}
    assert changed["workLostHours"] == {"cpu": 0.1}
    assert changed["resourceHours"]["cpu"] == pytest.approx(4 * (91 + 50 + 100) / 3600, abs=1e-6)


def test_more_quota_spares_a_victim(whatif):
    result = whatif(preemption(), [queue("q", 12)])
    assert waits(result) == {"low": (200, 0), "high": (30, 0)}
    assert [side["evictions"] for side in cluster_of(result)] == [{"InClusterQueue": 1}, {}]


def test_a_gang_that_never_ran_is_cancelled_on_time_or_runs_like_its_peers(whatif):
    gangs = [submit(0, "a", 4, queue="q"), submit(0, "big", 6, queue="q")]
    events = [*set_up(queue("q", 4)), *gangs, at(30, "gang.finished", gang="big"), at(999, "tick")]
    result = whatif(lived(events, {"a": 360}), [queue("q", 10)])
    assert waits(result) == {"big": (30, 0)}
    assert [side["resourceHours"]["cpu"] for side in cluster_of(result)] == [0.4, 1]


def test_nodes_are_added_and_removed(whatif):
    gangs = [submit(0, name, 4, pool="/p") for name in "abc"]
    events = [*set_up(node("n1", 4), node("n2", 4), pool("/p", 0)), *gangs]
    history = lived(
        [*events, node("n2", 4, time=START + 50), at(999, "tick")], dict.fromkeys("abc", 100)
    )
    assert waits(whatif(history, [node("n3", 4)])) == {"c": (100, 0)}
    removed = whatif(history, [{"type": "node.deleted", "name": "n2"}])
    assert waits(removed) == {"b": (0, 100), "c": (100, 200)}


def test_a_period_takes_over_the_gangs_that_were_there(whatif):
    result = whatif(one_after_another(), [queue("q", 8)], "--from", START + 40)
    assert waits(result) == {"b": (60, 0)}
    assert cluster_of(result)[1]["resourceHours"]["cpu"] == pytest.approx(4 * 110 / 3600, abs=1e-6)


def test_checks_and_tasks_keep_their_real_delays(whatif):
    checked = {"admissionChecksStrategy": {"admissionChecks": [{"name": "scan"}]}}
    history = [
        *set_up(
            manifest("AdmissionCheck", "scan", {"controllerName": "x"}, KUEUE),
            queue("q", 1, **checked),
        ),
        at(0, "gang.submitted", gang="g", queue="q", tasks=[{"count": 2, "requests": {"cpu": 1}}]),
        at(500, "config.applied", object=queue("q", 2, **checked)),
        at(520, "check.updated", gang="g", check="scan", state="Ready"),
        at(880, "task.finished", gang="g", index=0),
        at(1240, "task.finished", gang="g", index=1),
    ]
    result = whatif(history, [queue("q", 2, **checked)])
    assert waits(result) == {"g": (520, 20)}
    assert [side["resourceHours"]["cpu"] for side in cluster_of(result)] == [0.3, 0.3]


def test_changes_may_come_in_any_order(whatif):
    result = whatif(preemption(), [pool("/new/child", 1), pool("/new", 1)])
    assert result.json["changes"] == ["apply ResourcePool /new/child", "apply ResourcePool /new"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (pool("/no/parent", 1), "parent"),
        (queue("q", -1), "negative"),
        ({"type": "node.deleted", "name": "n9"}, "cannot delete Node n9"),
        (submit(0, "g", 1, queue="q"), "manifests and nodes, and nothing else"),
    ],
)
def test_a_bad_change_is_refused(whatif, change, message):
    result = whatif(preemption(), [change])
    assert result.code == 1
    assert ".jsonl:1: " in result.err
    assert message in result.err


def test_a_period_outside_the_journal_is_refused(whatif):
    assert "before the journal starts" in whatif(preemption(), [], "--to", START - 1).err
    assert "after the journal ends" in whatif(preemption(), [], "--from", START + 9999).err


def test_the_topics_and_their_export_agree(on, decided, sluice, saved, tmp_path):
    export = tmp_path / "export"
    export.write_text(on(decided, "journal", "export", "--cluster", "b").out)
    arguments = ["whatif", "--cluster", "b", "-f", saved([node("n9", 30)]), "--from", 1_700_000_020]
    result = on(decided, *arguments).json
    assert result["differs"]
    assert sluice(*arguments, "--journal", export).json == result


def test_a_long_history_gives_the_same_in_two_processes(whatif, monkeypatch):
    alone = whatif(preemption(), [queue("q", 12)]).json
    monkeypatch.setattr("streams.audit.whatif.comparison._EVENTS_WORTH_A_PROCESS", 0)
    assert whatif(preemption(), [queue("q", 12)]).json == alone


def test_gangs_start_in_a_history_that_never_says_so(whatif):
    settings = manifest("Settings", "settings", {"queues": {"waitForPodsReady": {"timeout": "5s"}}})
    assert not whatif(one_after_another(), [settings]).json["differs"]
