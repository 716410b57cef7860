"""Tries to disprove the guarantee from the committed records alone.

It reads with confluent-kafka and parses the stored formats by itself. All that it shares with
the worker is the pure engine, with which it decides the journal again.
"""

import hashlib
from collections import Counter, defaultdict
from typing import NamedTuple

import orjson

from streams.engine import Engine
from streams.engine.tables import TABLE_NAMES, Tables, encode_row
from streams.events.decode import decode
from streams.events.outputs import encode_output
from tests.support.broker import wait_for
from tests.support.wire import OUTPUT_TOPICS, read_topic, read_topics

CHANGELOGS = ("table.state", "table.pool_allocation", "table.queue_usage")
EVIDENCE = ("journal", *OUTPUT_TOPICS, *CHANGELOGS, "checkpoints", "checkpoint-index")


class Violation(AssertionError):
    pass


class Decided(NamedTuple):
    time_ms: int | None
    raw: bytes
    rejection: str | None
    hash: str


def require(condition, problem):
    if not condition:
        raise Violation(problem)


def read_journal(connection):
    """Each cluster's events, in order."""
    return parse_journal(read_topic(connection, "journal"))


def wait_until_decided(connection, acknowledged, timeout_s=180):
    """Wait until the journal has the last record that was sent with each topic and key."""
    last = set({(topic, key): value for topic, key, value in acknowledged}.values())

    def all_there():
        journal = read_topic(connection, "journal")
        return all(any(value in record.value for record in reversed(journal)) for value in last)

    wait_for(all_there, "the workers to catch up", timeout_s)


def verify(sender, *workers):
    """Let the workers finish what `sender` sent, stop them, and check all."""
    sender.flush()
    wait_until_decided(sender.connection, sender.acknowledged)
    for worker in workers:
        assert worker.stop() == 0
    return check(gather_evidence(sender.connection), sender.acknowledged)


def gather_evidence(connection):
    """Stop the workers first, or a tick may commit between the reads of two topics."""
    return read_topics(connection, EVIDENCE)


def check(evidence, acknowledged):
    """Raise `Violation`, or return how much was checked."""
    journal = parse_journal(evidence["journal"])
    ticks = _check_inputs(journal, acknowledged)
    outputs, rows, checkpoints = _outputs(evidence), _rows(evidence), _checkpoints(evidence)
    require({*outputs, *rows} <= {*journal}, "a cluster has outputs or rows, and no journal")
    for cluster, events in journal.items():
        _check_replay(cluster, events, outputs[cluster], rows[cluster], checkpoints[cluster])
    return {
        "events": len(acknowledged),
        "ticks": ticks,
        "outputs": sum(map(len, outputs.values())),
        "rows": sum(map(len, rows.values())),
        "checkpoints": sum(position > 0 for own in checkpoints.values() for position in own),
    }


def parse_journal(records):
    journal = defaultdict(list)
    for record in records:
        line, _, body = record.value.partition(b"\n")
        header, start = orjson.loads(line), 0
        cluster, events = header["cluster"], journal[header["cluster"]]
        require(
            header["firstPosition"] == len(events) + 1,
            f"the journal of {cluster} goes from {len(events)} to {header['firstPosition']}",
        )
        digest = events[-1].hash if events else "00" * 32
        require(header["previousHash"] == digest, f"the chain of {cluster} is broken")
        for time_ms, size in zip(header["timesMs"], header["sizes"], strict=True):
            raw, start = body[start : start + size], start + size + 1
            time = b"" if time_ms is None else str(time_ms).encode()
            digest = hashlib.sha256(bytes.fromhex(digest) + time + b"\n" + raw).hexdigest()
            rejection = header["rejections"].get(str(len(events) + 1))
            events.append(Decided(time_ms, raw, rejection, digest))
        require(header["hash"] == digest, f"the journal of {cluster} was altered")
    return dict(journal)


def _check_inputs(journal, acknowledged):
    """Each is there once and in its turn, and nothing else is but ticks. Return their number."""
    sent = Counter(value for _, _, value in acknowledged)
    found = Counter(event.raw for events in journal.values() for event in events)
    lost, extra = sent - found, found - sent
    require(not lost, f"{lost.total()} inputs were lost, such as {next(iter(lost), None)}")
    for raw in extra:
        require(raw not in sent, f"an input was decided twice: {raw}")
        require(raw.startswith(b'{"type":"tick"'), f"nobody sent {raw}")
    place = {event.raw: n for events in journal.values() for n, event in enumerate(events)}
    latest = {}
    for topic, key, value in acknowledged:
        if key is not None and sent[value] == 1:
            require(place[value] > latest.get((topic, key), -1), f"decided too early: {value}")
            latest[topic, key] = place[value]
    return extra.total()


def _outputs(evidence):
    by_cluster = defaultdict(list)
    for topic in OUTPUT_TOPICS:
        latest = {}
        for record in evidence[topic]:
            output = orjson.loads(record.value)
            cluster, seq = output["cluster"], output["seq"]
            require(seq > latest.get(cluster, 0), f"seq {seq} of {cluster} is repeated or late")
            latest[cluster] = seq
            by_cluster[cluster].append((seq, topic, record.value))
    for cluster, outputs in by_cluster.items():
        outputs.sort()
        for expected, (seq, _, _) in enumerate(outputs, 1):
            require(seq == expected, f"{cluster} has seq {seq} where {expected} belongs")
    return by_cluster


def _rows(evidence):
    latest = {record.key: record.value for topic in CHANGELOGS for record in evidence[topic]}
    by_cluster = defaultdict(dict)
    for stored_key, value in latest.items():
        cluster, table, key = orjson.loads(stored_key)
        if value is not None and table != "worker":
            by_cluster[cluster][table, key] = orjson.loads(value)
    return by_cluster


def _checkpoints(evidence):
    chunks = defaultdict(list)
    for record in evidence["checkpoints"]:
        line, _, body = record.value.partition(b"\n")
        header = orjson.loads(line)
        chunks[header["cluster"], header["position"]].append((record.offset, body))
    by_cluster = defaultdict(dict)
    for record in evidence["checkpoint-index"]:
        index = orjson.loads(record.value)
        own = chunks[index["cluster"], index["position"]]
        bodies = [body for offset, body in own if offset >= index["chunksOffset"]]
        require(len(bodies) == index["chunks"], f"chunks are missing or doubled for {index}")
        by_cluster[index["cluster"]][index["position"]] = (index, b"".join(bodies))
    return by_cluster


def _check_replay(cluster, events, published, stored_rows, checkpoints):
    tables = {name: {} for name in TABLE_NAMES}
    engine = Engine(cluster, Tables.of(tables.__getitem__))
    unmatched = iter(published)
    for position, event in enumerate(events, 1):
        envelope = decode(event.raw, cluster)
        envelope.time_ms = event.time_ms
        outputs = engine.apply(envelope)
        for output in outputs:
            due, found = (output.seq, output.stream, encode_output(output)), next(unmatched, None)
            require(found == due, f"a replay gives {due}, and the topics hold {found}")
        rejection = next((o.message for o in outputs if o.stream == "rejects"), None)
        require(event.rejection == rejection, f"the journal misreports {cluster}'s {position}")
        if position in checkpoints:
            _check_checkpoint(*checkpoints[position], engine, tables, event)
    require(next(unmatched, None) is None, f"{cluster} has outputs that a replay does not give")
    _require_same_rows(stored_rows, tables, f"the tables of {cluster}")


def _check_checkpoint(index, body, engine, tables, event):
    said = (index["seq"], index["clockMs"], index["hash"])
    require(said == (engine.seq, engine.clock_ms, event.hash), f"{index} differs from a replay")
    rows = {(table, key): row for table, key, row in map(orjson.loads, body.splitlines())}
    _require_same_rows(rows, tables, f"the rows of {index}")


def _require_same_rows(stored, tables, what):
    replayed = {
        (table, key): orjson.loads(encode_row(table, row))
        for table, rows in tables.items()
        for key, row in rows.items()
    }
    for key in stored.keys() | replayed.keys():
        if stored.get(key) != replayed.get(key):
            raise Violation(f"{what} hold {stored.get(key)} at {key}, not {replayed.get(key)}")
