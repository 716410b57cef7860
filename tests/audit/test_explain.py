import pytest

from streams.audit.files import FileJournal
from streams.audit.story import tell
from streams.audit.topics import TopicJournal
from tests.audit.histories import START, at, node, pool, preemption, queue, set_up, submit
from tests.support.wire import read_outputs


@pytest.fixture
def explain(sluice, saved):
    return lambda history, *arguments: sluice("explain", *arguments, "--journal", saved(history))


def chapters(story):
    return {chapter["what"]: chapter for chapter in story["chapters"]}


def plot(story):
    return [chapter["what"] for chapter in story["chapters"]]


def test_a_victim_learns_who_evicted_it_and_why_it_was_chosen(explain):
    story = explain(preemption(), "low").json
    assert plot(story) == [
        *("submitted", "admitted", "evicted", "stopped", "waiting", "admitted", "finished")
    ]
    told = chapters(story)
    assert told["evicted"]["related"] == "high"
    assert told["evicted"]["others"] == "It was chosen over mid (priority 5)."
    assert [holder["gang"] for holder in told["waiting"]["holders"]] == ["high", "mid"]
    assert told["admitted"]["cause"] == "high finished"
    assert told["admitted"]["text"].startswith("Attempt 2, after 3m20s.")
    assert story["state"] == "finished"


def test_a_preemptor_learns_whom_it_waited_for(explain):
    told = chapters(explain(preemption(), "high").json)
    assert (told["preempts"]["related"], told["admitted"]["cause"]) == ("low", "low stopped")


def test_a_waiting_gang_learns_its_place_and_what_is_missing(explain):
    gangs = [submit(0, "runs", 5, queue="q"), submit(1, "first", 7, queue="q")]
    history = [*set_up(queue("q", 8)), *gangs, submit(2, "second", "4500m", queue="q")]
    standing = explain(history, "second").json["standing"]
    expected = {"place": 2, "ahead": ["first"], "limit": "nominalQuota", "shortfall": 1.5}
    assert expected.items() <= standing.items()
    assert [(each["gang"], each["amount"]) for each in standing["holders"]] == [("runs", 5)]
    shown = explain(history, "second", "-o", "text").out
    assert "2 of 2, behind first" in shown
    assert "1.5 cpu: it needs 4.5, and 3 is available" in shown


def test_freeing_the_shortfall_lets_it_in(explain):
    history = [*set_up(node("n1", 8), pool("/p", 0)), submit(0, "a", 6, pool="/p")]
    history += [submit(1, "b", 5, pool="/p")]
    shortfall = explain(history, "b").json["standing"]["shortfall"]
    assert explain([*history, node("n2", shortfall - 0.001)], "b").json["state"] == "waiting"
    story = explain([*history, node("n2", shortfall, time=START + 9)], "b").json
    assert (story["state"], chapters(story)["admitted"]["cause"]) == (
        "admitted",
        "Node n2 was updated",
    )


def test_a_story_can_end_at_a_past_moment(explain):
    assert explain(preemption(), "low", "--at", START + 110).json["state"] == "leaving"
    assert explain(preemption(), "low", "--at", START + 200).json["standing"]["shortfall"] == 4
    assert (
        "no gang or pod 'high' up to that" in explain(preemption(), "high", "--at", START + 9).err
    )


def test_a_pod_s_story(explain):
    pod = {"uid": "u1", "name": "crunch", "node": "n1", "requests": {"cpu": 4}, "reclaimed": True}
    history = [
        *set_up(node("n1", 8, reclaimPool=4)),
        at(0, "pod.updated", **pod, suppressionTolerance=1.5),
        node("n1", 8, reclaimPool=2, time=START + 10),
        node("n1", 8, reclaimPool=4, time=START + 20),
        node("n1", 8, reclaimPool=1, time=START + 30),
        at(400, "pod.deleted", uid="u1"),
    ]
    story = explain(history, "default/crunch").json
    assert plot(story) == ["seen", "squeezed", "relieved", "squeezed", "evicted", "deleted"]
    assert "is 4.00, above its tolerance of 1.50" in chapters(story)["squeezed"]["text"]
    assert chapters(story)["evicted"]["time"] == "2026-03-02T08:05:30.001Z"


def test_a_job_is_found_by_name_and_the_latest_wins(explain):
    history = [submit(0, "ml/train@1", 1, queue="q"), submit(1, "ml/train@2", 1, queue="q")]
    for name in ("train", "ml/train"):
        story = explain(history, name).json
        assert (story["name"], story["namesakes"]) == ("ml/train@2", ["ml/train@1"])
    assert explain(history, "ml/train@1").json["name"] == "ml/train@1"


def test_a_rejected_gang_has_a_story(explain):
    story = explain([submit(0, "g", 1, pool="/")], "g").json
    assert (story["state"], plot(story)) == ("rejected", ["rejected"])


def test_an_unknown_gang(explain):
    result = explain(preemption(), "hihg")
    assert (result.code, result.out) == (1, "")
    assert result.err == "error: 'default' has no gang or pod 'hihg'; did you mean 'high'?\n"


def test_names_cannot_drive_the_terminal(explain, sluice, saved):
    name = "\x1b[2J[red]x[/red]"
    history = [*set_up(queue(name, 1), pool(f"/{name[:3]}", 0), node(name, 1))]
    history += [submit(0, name + "1", 1, queue=name), submit(0, name, 1, queue=name)]
    for result in (
        explain(history, name, "-o", "text"),
        sluice("status", "--journal", saved(history), "-o", "text"),
    ):
        assert "\x1b" not in result.out
        assert "\\x1b[2J[red]x[/red]" in result.out


def test_starting_from_checkpoints_tells_the_same_stories(on, decided, tmp_path):
    export = tmp_path / "export"
    export.write_text(on(decided, "journal", "export", "--cluster", "b").out)
    gangs = [o["gang"] for o in read_outputs(decided, "evict.gang") if o["cluster"] == "b"]
    pods = [o["uid"] for o in read_outputs(decided, "evict.pod") if o["cluster"] == "b"]
    with TopicJournal(decided) as topics, FileJournal(export) as file:
        for name in (gangs[0], gangs[-1], pods[-1]):
            assert tell(topics, "b", name) == tell(file, "b", name)


def test_a_gang_from_before_an_export_s_checkpoint(on, decided, sluice, tmp_path):
    export = tmp_path / "export"
    export.write_text(on(decided, "journal", "export", "--cluster", "b", "--from", "latest").out)
    with FileJournal(export) as file:
        gang = min(file.engine("b", file.marks("b")[0]).tables.gangs)
    assert plot(sluice("explain", gang, "--journal", export).json)[:2] == ["submitted", "earlier"]
