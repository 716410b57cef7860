import threading

import pytest

from streams.console import jobs
from streams.console.jobs import Jobs
from tests.support.broker import wait_for


def never(_):
    return False


@pytest.fixture(autouse=True)
def no_rest(monkeypatch):
    monkeypatch.setattr(jobs, "_MIN_REST_S", 0)


def test_work_is_shared_and_what_was_asked_for_longest_ago_is_released():
    released = []
    kept = Jobs(2, released.append)
    assert [kept.get(key, lambda key=key: key, never).result(60) for key in "ab"] == ["a", "b"]
    assert kept.get("a", lambda: "again", never).result(60) == "a"
    kept.get("c", lambda: "c", never)
    assert wait_for(lambda: released) == ["b"]


def test_an_outdated_result_stands_until_the_next_is_there():
    kept, allowed = Jobs(1), threading.Event()
    kept.get("a", lambda: "old", never).result(60)

    def ask():
        return kept.get("a", lambda: allowed.wait(60) and "new", lambda r: r == "old").result(60)

    assert [ask(), ask(), ask()] == ["old"] * 3
    allowed.set()
    wait_for(lambda: ask() == "new")


def test_a_failure_is_tried_again():
    kept = Jobs(1)
    assert isinstance(kept.get("a", lambda: 1 / 0, never).exception(60), ZeroDivisionError)
    wait_for(lambda: kept.get("a", lambda: 1, never).exception(60) is None)
