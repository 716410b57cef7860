"""The stored formats. Every release must open the records in `recorded/`: add, never edit."""

import base64
import json
from pathlib import Path

import pytest

from streams.engine import Engine
from streams.engine.tables import TABLE_NAMES, Tables, decode_row
from streams.errors import NewerFormat
from streams.kafka import checkpoints, journal
from streams.kafka.formats import Damaged
from streams.worker.restore import load_clusters
from streams.worker.state import POSITION_KEY, Position, decode_worker_row

RECORDINGS = sorted((Path(__file__).parent / "recorded").glob("*.jsonl"))
each_recording = pytest.mark.parametrize("recording", RECORDINGS, ids=lambda path: path.stem)


def records(recording, topic):
    """The keys and values of the topics whose names start with `topic`."""
    lines = map(json.loads, recording.read_text().splitlines())
    return [
        (line["key"].encode(), line["base64"] and base64.b64decode(line["base64"]))
        for line in lines
        if line["topic"].startswith(topic)
    ]


def stretches(recording):
    return [journal.decode_stretch(value) for _, value in records(recording, "journal")]


def stretch_of(*events, first_position=1, previous="00" * 32):
    stretch = journal.Stretch(
        cluster="c",
        engine="0.1.0",
        first_position=first_position,
        previous_hash=previous,
        times_ms=[time_ms for time_ms, _ in events],
        raws=[raw for _, raw in events],
    )
    stretch.hash = stretch.computed_hash()
    return stretch


def test_any_bytes_come_back_from_the_journal():
    stretch = stretch_of((5, b"{\n}\n"), (None, b""), (0, b"\xff\x00\n\n"), first_position=7)
    stretch.rejections = {8: "empty"}
    decoded = journal.decode_stretch(journal.encode_stretch(stretch))
    assert decoded == stretch
    assert list(decoded.entries(after=7)) == [
        journal.Entry("c", 8, None, b"", "empty"),
        journal.Entry("c", 9, 0, b"\xff\x00\n\n", None),
    ]


def test_the_chain_covers_order_times_and_bytes_and_not_how_records_are_cut():
    a, b = (1, b"a"), (2, b"b")
    assert stretch_of(b, previous=stretch_of(a).hash).hash == stretch_of(a, b).hash
    others = [(b, a), (a,), (a, (3, b"b")), (a, (None, b"b")), (a, (2, b"B")), (a, b)]
    assert len({stretch_of(*events).hash for events in others}) == len(others)


def test_a_large_checkpoint_is_cut_into_chunks():
    rows = [("pods", f"p\n{n}", b'{"v":1,"name":"%b"}' % (b"x" * 1000)) for n in range(2000)]
    values = list(checkpoints.encode_chunks("c", 9, rows))
    chunks = list(map(checkpoints.decode_chunk, values))
    assert [chunk.index for chunk in chunks] == [0, 1, 2]
    assert max(map(len, values)) < 1_000_000
    assert [row for chunk in chunks for row in chunk.rows()] == rows


@pytest.mark.parametrize(
    "decode", [journal.decode_stretch, checkpoints.decode_chunk, checkpoints.decode_checkpoint]
)
def test_newer_and_damaged_records_are_told_apart(decode):
    with pytest.raises(NewerFormat, match=r"format 2.*upgrade"):
        decode(b'{"v":2,"anything":[]}')
    for value in (None, b"", b"junk", b"[]", b'{"v":"1"}', b'{"v":1}'):
        with pytest.raises(Damaged):
            decode(value)


def test_a_truncated_stretch_is_damaged():
    with pytest.raises(Damaged, match="not as long"):
        journal.decode_stretch(journal.encode_stretch(stretch_of((1, b"abc")))[:-2])


@each_recording
def test_a_recorded_journal_opens_and_its_chain_holds(recording):
    head, entries = journal.GENESIS.hex(), []
    for stretch in stretches(recording):
        assert (stretch.previous_hash, stretch.computed_hash()) == (head, stretch.hash)
        head = stretch.hash
        entries += stretch.entries()
    assert [entry.position for entry in entries] == list(range(1, len(entries) + 1))
    assert any(entry.rejection for entry in entries)
    assert all(bool(entry.rejection) == bool(entry.envelope().error) for entry in entries)


@each_recording
def test_a_recorded_checkpoint_opens_and_the_journal_goes_on_from_it(recording):
    index = [checkpoints.decode_checkpoint(v) for _, v in records(recording, "checkpoint-index")]
    checkpoint = next(checkpoint for checkpoint in index if checkpoint.chunks)
    tables = {name: {} for name in TABLE_NAMES}
    for _, value in records(recording, "checkpoints"):
        if (chunk := checkpoints.decode_chunk(value)).position == checkpoint.position:
            for table, key, data in chunk.rows():
                tables[table][key] = decode_row(table, data)
    engine = Engine(checkpoint.cluster, Tables.of(tables.__getitem__))
    assert (engine.position, engine.seq) == (checkpoint.position, checkpoint.seq)

    for stretch in stretches(recording):
        for entry in stretch.entries(after=checkpoint.position):
            engine.apply(entry.envelope())
    assert engine.position == stretch.last_position > checkpoint.position


@each_recording
def test_recorded_changelogs_restore(recording):
    stored = dict(records(recording, "table."))
    position = decode_worker_row(stored.pop(POSITION_KEY), Position)
    [cluster], damage = load_clusters(stored)
    last = stretches(recording)[-1]
    assert not damage
    assert sum(position.offsets.values()) == last.last_position == cluster.engine.position
    assert (cluster.progress.hash, cluster.engine.seq) == (last.hash, last.seq)
