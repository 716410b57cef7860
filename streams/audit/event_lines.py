"""An event of the journal as a line of an export, and back.

A line is an ordinary event with one more field, `journal`. The hash chain covers the bytes that
were decided and the time that they were given, so each line must give both back. It has one of
three forms:

- *extended*: those bytes, with `time` added if they had none;
- *rewritten*: the event written anew, with the bytes in `journal.original`. This is for an event
  that spans lines, or whose own time was overruled;
- *wrapped*: a `record.raw`, for what was rejected or is too large for the other forms.
"""

import base64

import msgspec
import orjson

from streams.events.decode import Envelope, decode
from streams.events.inputs import Event, encode_event
from streams.events.limits import MAX_RECORD_BYTES
from streams.events.times import format_time
from streams.kafka.journal import Entry

_STAMP_FIELD = b',"journal":'
_STAMP_START = _STAMP_FIELD + b'{"position":'
_STAMP_ROOM = 1024


class Stamp(msgspec.Struct, omit_defaults=True):
    """The field `journal`."""

    position: int
    hash: str  # The cluster's chain after this event.
    size: int | None = None  # Of the bytes that an extended line begins with.
    original: bytes | None = None
    engine: str | None = None  # The release that decided this event and those that follow.
    seq: int | None = None  # The cluster's last output so far; now and then.
    total: int | None = None  # On the last line only: how many lines the export has.


_encode_stamp = msgspec.json.Encoder().encode
_decode_stamp = msgspec.json.Decoder(Stamp).decode


def event_line(entry: Entry, stamp: Stamp) -> bytes:
    """The line without its stamp, which this completes."""
    raw, envelope = entry.raw, decode(entry.raw, entry.cluster)
    is_wrapper = envelope.wrapper is not None
    # An `event.rejected` quotes its record, so a rejected one must come back byte for byte.
    if is_wrapper or not entry.rejection:
        if _can_extend(raw, is_wrapper) and envelope.time_ms in (None, entry.time_ms):
            stamp.size = len(raw)
            return raw if envelope.time_ms == entry.time_ms else _with_time(raw, entry.time_ms)
        if envelope.event and not entry.rejection and len(raw) < MAX_RECORD_BYTES // 4:
            line = _with_time(encode_event(_bare(envelope.event)), entry.time_ms)
            if _says_the_same(decode(line), envelope):
                stamp.original = raw
                return line
    return _wrapped(entry.cluster, raw, entry.time_ms)


def stamped(line: bytes, stamp: Stamp) -> bytes:
    return b"%b%b%b}" % (line[:-1], _STAMP_FIELD, _encode_stamp(stamp))


def split_stamp(envelope: Envelope) -> tuple[bytes, Stamp] | None:
    """The line without its stamp, and the stamp; None for a line that no export wrote."""
    line, found, rest = (envelope.wrapper or envelope.raw).rpartition(_STAMP_START)
    try:
        return (line + b"}", _decode_stamp(b'{"position":' + rest[:-1])) if found else None
    except (msgspec.DecodeError, UnicodeError):
        return None


def decided_bytes(envelope: Envelope, line: bytes, stamp: Stamp) -> bytes | None:
    """What the hash covers, or None if the line says anything that those bytes do not."""
    if stamp.size is not None:
        raw = line[: stamp.size - 1] + b"}"
        return raw if line == raw or line == _with_time(raw, envelope.time_ms) else None
    if stamp.original is not None:
        return stamp.original if _says_the_same(envelope, decode(stamp.original)) else None
    try:
        raw = base64.b64decode(orjson.loads(line)["base64"])
    except (ValueError, KeyError, TypeError):
        return None
    forms = (_wrapped(envelope.cluster, raw, time_ms) for time_ms in (envelope.time_ms, None))
    return raw if line in forms else None


def _can_extend(raw: bytes, is_wrapper: bool) -> bool:
    limit = MAX_RECORD_BYTES * (2 if is_wrapper else 1) - _STAMP_ROOM
    return raw[:1] == b"{" and raw[-1:] == b"}" and len(raw) < limit and len(raw.splitlines()) == 1


def _with_time(line: bytes, time_ms: int | None) -> bytes:
    if time_ms is None:
        return line
    return b'%b,"time":"%b"}' % (line[:-1], format_time(time_ms).encode())


def _wrapped(cluster: str, raw: bytes, time_ms: int | None) -> bytes:
    wrapper = {"type": "record.raw", "cluster": cluster, "base64": base64.b64encode(raw).decode()}
    return _with_time(orjson.dumps(wrapper), time_ms)


def _bare(event: Event) -> Event:
    return msgspec.structs.replace(event, time=None, journal=None)


def _says_the_same(one: Envelope, other: Envelope) -> bool:
    if one.event is None or other.event is None:
        return False
    return _bare(one.event) == _bare(other.event)
