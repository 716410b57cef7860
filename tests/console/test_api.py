import json
import re
from pathlib import Path

import pytest

from streams.audit.files import FileJournal
from streams.audit.history import NOW
from streams.console.pages import trees
from streams.console.query import Query
from streams.console.replica import Replica
from tests.console import scenes
from tests.console.scenes import HOSTILE, KUEUE, at, flavor, gang, node, pool, queue
from tests.support.workload import applied

MANUAL = Path(__file__).parents[2] / "docs/console.md"


def meters(answer):
    return {row["name"]: row["meters"][0] for row in answer["rows"]}


def column(answer, field):
    return [row[field] for row in answer["rows"]]


def has(row, **fields):
    return {name: row[name] for name in fields} == fields


def test_it_lists_the_clusters(console):
    assert console.get("clusters")["clusters"] == [HOSTILE[2], "large", "prod", "quiet"]


def test_the_summary_counts_and_says_when_it_is_of(console):
    summary = console.get("summary", cluster="prod")
    assert has(summary, start=at(0), admitted=10, waiting=5, leaving=1, suppressedNodes=1)
    assert has(summary["asOf"], time=at(660), live=False, position=len(scenes.ordinary()))


def test_the_cohort_tree_sums_its_queues_and_says_who_borrows_from_whom(console):
    answer = console.get("queues", cluster="prod")
    assert column(answer, "depth") == [0, 1, 2, 2, 1, 2, 2]
    assert column(answer, "waiting") == [4, 2, 2, 0, 2, 0, 2]
    found = meters(answer)
    assert has(found["company"], used=88, own=104)
    assert has(found["vision"], used=40, own=32, limit=56, borrowed=8, lenders=["speech"])
    assert has(found["speech"], idle=16, borrowers=["vision"])
    assert has(found["search"], used=8, own=16, idle=0)  # Its lending limit is 0.


def test_the_pool_tree_does_too(console):
    found = meters(console.get("pools", cluster="prod"))
    assert has(found["/"], used=224, own=256)
    assert has(found["/data/etl"], used=112, own=64, borrowed=48, lenders=["/data/reports"])
    assert found["/data/etl"]["entitlement"] >= 112
    assert has(found["/ci"], limit=96, idle=16, borrowers=[])
    assert has(found["/web"], used=48, own=64, idle=0)  # It is static.


def replica_of(tmp_path, events):
    return Replica(FileJournal(scenes.write(tmp_path / "events.jsonl", events)), "default", NOW)


def test_a_loan_is_traced_across_cohorts(tmp_path):
    events = [flavor("a100"), queue("a", "left", {"cpu": 2}), queue("b", "right", {"cpu": 4})]
    events += [applied("Cohort", name, {"parentName": "top"}, KUEUE) for name in ("left", "right")]
    replica = replica_of(tmp_path, [*events, gang("g", {"cpu": 5}, queue="a")])
    found = meters(trees.queues(replica, Query()))
    assert has(found["a"], borrowed=3, lenders=["right"])
    assert has(found["b"], idle=4, borrowers=["left"])


def test_unreserved_capacity_is_lent_by_the_parent_and_slack_cpu_stands_apart(tmp_path):
    gangs = [gang("g", {"cpu": 12}, pool="/a"), gang("r", {"cpu": 3}, pool="/a", revocable=True)]
    replica = replica_of(tmp_path, [node("n", 8), pool("/a", reservation=10), *gangs])
    firm, slack = trees.pools(replica, Query())["rows"][1]["meters"]
    assert has(firm, used=12, borrowed=2, lenders=["/"])
    assert has(slack, flavor="slack", used=3, borrowed=0)


def test_a_page_of_a_tree_comes_with_its_ancestors(console):
    answer = console.get("queues", cluster="large", offset=25, limit=2)
    assert (answer["total"], column(answer, "name")) == (126, ["org-01", "team-0023", "team-0024"])
    found = console.get("queues", cluster="prod", q="RESEARCH")
    assert column(found, "name") == ["company", "research", "speech", "vision"]


def test_waiting_gangs_come_in_order_with_their_reasons(console):
    answer = console.get("waiting", cluster="prod")
    assert column(answer, "gang") == ["soak", "hotfix", "abtest", "sweep", "ablation"]
    assert column(answer, "place") == [None, 1, 2, 1, 2]
    assert answer["reasons"] == {"WaitingForQuota": 4, "ExceedsLimit": 1}
    assert has(answer["rows"][1], priority=100, requests={"gpu": 16}, submitted=at(660))


@pytest.mark.parametrize(
    ("filters", "gangs", "places"),
    [
        ({"queue": "vision"}, ["sweep", "ablation"], [1, 2]),
        ({"q": "ab"}, ["abtest", "ablation"], [2, 2]),
        ({"pool": "/"}, ["soak"], [None]),
        ({"pool": "/c"}, [], []),
        ({"reason": "WaitingForQuota", "offset": 1, "limit": 1}, ["abtest"], [2]),
    ],
)
def test_a_filter_keeps_their_places(console, filters, gangs, places):
    answer = console.get("waiting", cluster="prod", **filters)
    assert (column(answer, "gang"), column(answer, "place")) == (gangs, places)


def test_a_page_that_begins_and_ends_inside_lines_is_in_order(console):
    answer = console.get("waiting", cluster="large", offset=2, limit=5)
    assert column(answer, "place") == [3, 1, 2, 3, 1]
    assert column(answer, "queue") == ["team-0000", *["team-0001"] * 3, "team-0002"]


def test_nodes_come_by_rate_with_their_timers(console):
    answer = console.get("nodes", cluster="prod", at=at(570))
    assert column(answer, "node") == ["node-1", "node-2", "node-3", "node-4"]
    assert column(answer, "rate") == [10 / 3, 3, 0.25, 0]
    [timer] = answer["rows"][1]["timers"]
    assert has(timer, name="default/crawler", since=at(300), due=at(600), tolerance=2)


def test_the_feed_is_newest_first_and_can_be_narrowed(console):
    answer = console.get("feed", cluster="prod")
    assert column(answer, "seq") == list(range(answer["asOf"]["seq"], 0, -1))
    evictions = console.get("feed", cluster="prod", stream="evictions")
    assert column(evictions, "type") == ["evict.pod", "evict.gang"]
    assert column(console.get("feed", cluster="prod", q="negative"), "type") == ["event.rejected"]


def test_search_puts_the_exact_name_first(console):
    answer = console.get("search", cluster="prod", q="search")
    assert [(row["kind"], row["id"]) for row in answer["rows"]] == [
        ("queue", "search"),
        ("cohort", "research"),
    ]
    [pod] = console.get("search", cluster="prod", q="CRAWL")["rows"]
    assert has(pod, id="uid-crawler", state="leaving", where="node-2")


def test_a_story_is_told_of_an_ended_gang_too(console):
    story = console.get("story", cluster="prod", name="lint")
    assert [each["what"] for each in story["chapters"]] == ["submitted", "admitted", "finished"]
    assert console.get("standing", cluster="prod", name="lint")["standing"] is None


def test_a_past_moment_is_given_by_time_or_by_output(console):
    [eviction] = console.get("feed", cluster="prod", q="InCohortReclamation")["rows"]
    for moment in ({"at": at(430)}, {"at": scenes.START + 430}, {"seq": eviction["seq"]}):
        assert meters(console.get("queues", cluster="prod", **moment))["vision"]["used"] == 56
        assert console.get("story", cluster="prod", name="sweep", **moment)["state"] == "leaving"


@pytest.mark.parametrize(
    ("route", "parameters", "status", "words"),
    [
        ("summary", {"cluster": "prd"}, 404, "did you mean 'prod'"),
        ("summary", {"at": "noon"}, 400, "at: 'noon' is not a time"),
        ("summary", {"at": "9" * 400}, 400, "at: "),
        ("summary", {"at": at(0), "seq": 1}, 400, "not both"),
        ("summary", {"at": at(-60)}, 404, "before the journal starts"),
        ("summary", {"seq": 999}, 404, "there is no output 999"),
        ("waiting", {"limit": 5000}, 400, "<= 1000 - at `limit`"),
        ("waiting", {"offset": -1}, 400, "`offset`"),
        ("waiting", {"colour": "red"}, 400, "unknown field `colour`"),
        ("story", {}, 400, "name: give"),
        ("story", {"name": "nobody"}, 404, "no gang or pod 'nobody'"),
        ("story", {"name": b"\xff"}, 404, "no gang or pod"),
        ("tables", {}, 404, "the API has no 'tables'"),
    ],
)
def test_a_bad_request_is_told_what_is_wrong(console, route, parameters, status, words):
    reply = console.ask(route, **{"cluster": "prod"} | parameters)
    assert (reply.status, words in reply.json["error"]) == (status, True), reply.body


def test_the_manual_shows_a_real_answer(console):
    example = re.search(r"api/v1/(\w+)\?(\S+)'.*?\n(\{.*?\n\})\n", MANUAL.read_text(), re.DOTALL)
    route, query, shown = example.groups()
    assert console.get(route, **dict(p.split("=") for p in query.split("&"))) == json.loads(shown)
