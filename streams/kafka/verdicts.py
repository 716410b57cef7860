"""Publishes events, and finds in the committed journal whether each was accepted."""

import asyncio
import uuid
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress

import orjson
from aiokafka import TopicPartition

from streams.errors import SluiceError
from streams.events.decode import Envelope, decode
from streams.kafka import topics
from streams.kafka.connection import Connection
from streams.kafka.journal import decode_stretch
from streams.kafka.publishing import publisher
from streams.kafka.records import refusal

_PUBLISH_TIMEOUT_S = 30


async def verdicts(
    connection: Connection, envelopes: Sequence[Envelope], timeout_s: float
) -> AsyncIterator[tuple[int, str | None]]:
    """Each event's index and its rejection, if any, as they are decided."""
    run = uuid.uuid4().hex
    sent = [_with_id(envelope, f"apply-{run}-{n}") for n, envelope in enumerate(envelopes)]
    # Their ids make these bytes unique, and the journal's other events need no decoding.
    undecided = {envelope.raw: n for n, envelope in enumerate(sent)}
    keys = {envelope.cluster.encode() for envelope in sent}
    partitions = await connection.shards(topics.JOURNAL)
    shards = {topics.partition_of(envelope.cluster, partitions) for envelope in sent}
    async with connection.consumer() as journal:
        journal.assign([TopicPartition(connection.topic(topics.JOURNAL), n) for n in shards])
        for place, end in (await journal.end_offsets(list(journal.assignment()))).items():
            journal.seek(place, end)
        async with publisher(connection, timeout_s=_PUBLISH_TIMEOUT_S) as out:
            await out.publish(*sent)
        deadline = asyncio.get_running_loop().time() + timeout_s
        while undecided:
            try:
                async with asyncio.timeout_at(deadline):
                    record = await journal.getone()
            except TimeoutError:
                raise SluiceError(
                    f"timed out after {timeout_s:g} s: no worker has decided {len(undecided)} of "
                    f"{len(sent)} manifests. They are published, and take effect when one does; "
                    "start `sluice worker`, or ask `sluice doctor`"
                ) from None
            if record.key in keys:
                for entry in decode_stretch(record.value).entries():
                    if entry.raw in undecided:
                        yield undecided.pop(entry.raw), entry.rejection


def _with_id(envelope: Envelope, event_id: str) -> Envelope:
    """Any id of its own is replaced: the engine would ignore the event the second time."""
    with suppress(orjson.JSONDecodeError, orjson.JSONEncodeError, TypeError):
        raw = orjson.dumps(orjson.loads(envelope.raw) | {"id": event_id})
        if (stamped := decode(raw, envelope.cluster)).error == envelope.error:
            return stamped
    error = (envelope.error or "the manifest is too large to be given an id")[:4096]
    wrapper = orjson.loads(refusal(envelope.cluster, envelope.raw, error)) | {"id": event_id}
    return Envelope(envelope.cluster, orjson.dumps(wrapper), error=error)
