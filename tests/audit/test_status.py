import threading

import pytest

from streams.audit.history import Moment, engine_at
from streams.audit.topics import TopicJournal
from tests.audit.histories import START, at, node, pool, preemption, queue, set_up, submit
from tests.support import commands
from tests.support.wire import read_outputs

STATE = ("type", "cluster", "seq", "time", "pools", "queues", "cohorts", "nodes")


@pytest.fixture
def status(sluice, saved):
    return lambda history, *arguments: sluice("status", "--journal", saved(history), *arguments)


def state_of(snapshot):
    return {field: snapshot[field] for field in STATE}


def test_it_is_the_snapshot_that_was_published_at_that_point(on, decided):
    snapshots = [each for each in read_outputs(decided, "snapshot") if each["cluster"] == "b"]
    for snapshot in snapshots:
        result = on(decided, "status", "--cluster", "b", "--at-seq", snapshot["seq"])
        assert state_of(result.json) == state_of(snapshot)
    assert state_of(on(decided, "status", "--cluster", "b").json) == state_of(snapshots[-1])


def test_only_what_follows_the_last_checkpoint_is_read(decided):
    with TopicJournal(decided) as journal:
        readings, events = [], journal.events
        journal.events = lambda cluster, mark: readings.append(mark) or events(cluster, mark)
        engine_at(journal, "b")
        assert readings == journal.marks("b")[-1:]
        assert readings[0].position > 0


def test_following_goes_on_from_a_past_moment(decided):
    with TopicJournal(decided) as journal:
        engine, last = engine_at(journal, "b", Moment(seq=100)), engine_at(journal, "b")
        stop = threading.Event()
        for envelopes in journal.follow("b", engine.position, stop):
            for envelope in envelopes:
                engine.apply(envelope)
            if engine.position >= last.position:
                stop.set()
    assert (engine.seq, engine.view.snapshot()) == (last.seq, last.view.snapshot())


@pytest.mark.parametrize(
    ("time", "used", "waiting"),
    [
        (START + 99, 8, 0),
        (START + 100, 8, 1),
        ("2026-03-02T09:05:30+01:00", 8, 0),
        (START + 9999, 0, 0),
    ],
)
def test_a_past_time(status, time, used, waiting):
    state = status(preemption(), "--at", time).json["queues"]["q"]
    assert (state["usage"].get("any", {}).get("cpu", 0), state["waiting"]) == (used, waiting)


def test_timers_before_the_moment_have_fired(status):
    gang = submit(0, "g", 1, queue="q", maxExecutionTime="60s")
    history = [*set_up(queue("q", 1)), gang, at(999, "tick")]
    assert [status(history, "--at", START + s).json["seq"] for s in (59, 60)] == [1, 2]


def test_trees_and_tables(status):
    cohort = {"cohortName": "org"}
    config = set_up(
        node("n1", 8),
        pool("/a", 4),
        pool("/a/b", 2),
        queue("x", 2, **cohort),
        queue("y", 2, **cohort),
    )
    gangs = [submit(0, "borrows", 3, queue="x"), submit(0, "pooled", 4, pool="/a/b")]
    history = [*config, *gangs, submit(0, "waits", 2, queue="x")]
    lines = [" ".join(line.split()) for line in status(history, "-o", "text").out.splitlines()]
    assert "└ b cpu 4 █████░░░░░ 8 2 - - -" in lines
    assert "├ x any cpu 3 ██████████+ 2 1 1" in lines
    assert "waits x 0 2 cpu 0s WaitingForQuota" in lines
    assert "and 2 more; raise --limit" in status(history, "-o", "text", "--limit", 1).out


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["--at", START - 1], 1, "before the journal starts: its first event is at 2026-03-02T08"),
        (["--at-seq", 999], 1, "there is no output 999"),
        (["--at", "yesterday"], 2, "--at: 'yesterday' is not a time"),
        (["--at", START * 1000], 2, "looks like milliseconds"),
        (["--at", START, "--at-seq", 1], 2, "not both"),
        (["--cluster", "other"], 1, "no cluster 'other'; it has 'default'"),
    ],
)
def test_a_moment_or_a_cluster_that_is_not_there(status, arguments, code, message):
    result = status(preemption(), *arguments)
    assert (result.code, result.out) == (code, "")
    assert message in result.err


def test_the_cluster_is_chosen_if_there_is_no_doubt(status, sluice):
    assert status([at(0, "tick", cluster="only")]).json["cluster"] == "only"
    assert "choose one with --cluster" in status([at(0, "tick", cluster=c) for c in "ab"]).err
    assert "the journal is empty" in status([]).err
    assert sluice("status", "--journal", "no-such-file").code == 2


def test_standard_input(decided):
    result = commands.sluice(
        decided, "status", "--journal", "-", stdin=commands.as_lines(*preemption())
    )
    assert commands.json_lines(result.stdout)[0]["queues"]["q"]["quota"] == {"any": {"cpu": 8}}
