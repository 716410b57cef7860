"""The merge of the input topics."""

from types import SimpleNamespace

from streams.worker.inbox import Fetched, Inbox


def fetched(*times, first=0, complete=True, size=10):
    records = [
        SimpleNamespace(offset=offset, timestamp=time, serialized_value_size=size)
        for offset, time in enumerate(times, first)
    ]
    return Fetched(first, records, first + len(records), None, complete)


def taken(inbox):
    return [record.timestamp for record in inbox.take()]


def test_records_come_by_time_and_ties_by_topic():
    inbox = Inbox({"config": 0, "pods": 10})
    inbox.accept({"config": fetched(2, 3, 9), "pods": fetched(1, 3, 4, first=10)})
    assert [record.offset for record in inbox.take()] == [10, 0, 1, 11, 12, 2]


def test_a_topic_with_unfetched_records_holds_the_others_back():
    inbox = Inbox({"nodes": 0, "pods": 0})
    inbox.accept({"nodes": fetched(1, complete=False), "pods": fetched(9)})
    assert taken(inbox) == [1]
    assert inbox.offsets() == {"nodes": 1, "pods": 0}
    inbox.accept({"nodes": fetched(2, first=1), "pods": fetched(first=1)})
    assert taken(inbox) == [2, 9]


def test_a_topic_that_was_not_asked_holds_the_others_back():
    inbox = Inbox({"nodes": 0, "pods": 0})
    inbox.accept({"nodes": fetched(), "pods": fetched()})
    inbox.accept({"pods": fetched(9)})
    assert taken(inbox) == []


def test_a_fetch_that_began_elsewhere_is_ignored_and_asked_for_again():
    inbox = Inbox({"pods": 5})
    for first in (3, 8):
        inbox.accept({"pods": fetched(1, 2, 3, first=first)})
        assert (taken(inbox), inbox.wanted()) == ([], {"pods": 5})


def test_a_full_topic_is_not_fetched_until_it_has_room():
    inbox = Inbox({"nodes": 0, "pods": 0})
    inbox.accept({"nodes": fetched(), "pods": fetched(1, 2, 3, size=1 << 20)})
    assert inbox.wanted() == {"nodes": 0}
    taken(inbox)
    assert inbox.wanted() == {"nodes": 0, "pods": 3}
