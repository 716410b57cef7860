"""From a record's bytes to an event, or to the reason that it is not one."""

import binascii
import codecs
from dataclasses import dataclass
from functools import reduce
from operator import or_
from typing import Any

import msgspec
import orjson

from streams.events.base import Invalid, Notice, checked
from streams.events.diagnose import decode_leniently
from streams.events.inputs import (
    DEFAULT_CLUSTER,
    EVENT_TYPES,
    ConfigApplied,
    Event,
    PodUpdated,
    RecordRaw,
    encode_event,
)
from streams.events.limits import MAX_NAME_LENGTH, MAX_RECORD_BYTES
from streams.events.manifests.kueue import AdmissionCheck, Unsupported
from streams.events.times import parse_time

_TOO_LARGE = f"the record is over the limit of {MAX_RECORD_BYTES} bytes; send a smaller one"
_FREQUENT = reduce(or_, (kind for kind in EVENT_TYPES.values() if kind.stream != "config"))
# The two parsers differ on integers past 64 bits. Finding 19 digits this way is quicker than `re`.
_DIGITS_AS_ZEROS, _LONG_NUMBER = bytes.maketrans(b"123456789", b"0" * 9), b"0" * 19
_decode_frequent = msgspec.json.Decoder(_FREQUENT).decode


@dataclass(slots=True)
class Envelope:
    """One record, read. It has either an `event` or an `error`."""

    cluster: str
    raw: bytes
    event: Event | None = None
    error: str | None = None
    id: str | None = None
    time_ms: int | None = None
    warnings: tuple[Notice, ...] = ()
    wrapper: bytes | None = None  # the `record.raw` that carried `raw`, if one did


def envelope_of(event: Event) -> Envelope:
    return _sealed(event, encode_event(event), [])


def decode(raw: bytes, key: str | None = None) -> Envelope:
    """Never raises. An unreadable record belongs to the cluster that `key` names."""
    if len(raw) <= MAX_RECORD_BYTES and raw.translate(_DIGITS_AS_ZEROS).find(_LONG_NUMBER) < 0:
        try:
            return _sealed(_decode_frequent(raw), raw, [])
        except (ValueError, RecursionError):
            pass  # It is of another kind, or has a flaw, which the longer way will name.
    document: Any = None
    notices: list[Notice] = []
    try:
        document = _parse(raw)
        if "specversion" in document:
            document = _from_cloud_event(document)
        try:
            # Naming the class is quicker: msgspec would analyse the whole union at each call.
            event = msgspec.convert(document, EVENT_TYPES[document["type"]])
        except (msgspec.ValidationError, KeyError, TypeError):
            event = decode_leniently(document, notices)
        if type(event) is RecordRaw:
            return _unwrapped(event, raw)
        return _sealed(event, raw, notices)
    except Invalid as error:
        return _unreadable(raw, str(error), document or {}, key, notices)


def _parse(raw: bytes) -> dict[str, Any]:
    # Base64 makes a `record.raw` longer than the record that it carries, so it gets more room.
    too_large = len(raw) > MAX_RECORD_BYTES
    if too_large and (len(raw) > 2 * MAX_RECORD_BYTES or b'"record.raw"' not in raw[:4096]):
        raise Invalid("", _TOO_LARGE)
    try:
        document = orjson.loads(raw.removeprefix(codecs.BOM_UTF8))
    except orjson.JSONDecodeError as error:
        problem = f"not valid JSON: {error}" if raw else "empty"
        document = None
    else:
        problem = "JSON, but not an object"
    if too_large and not (isinstance(document, dict) and document.get("type") == "record.raw"):
        raise Invalid("", _TOO_LARGE)
    if not isinstance(document, dict):
        raise Invalid("", f"the record is {problem}; send one JSON object, in UTF-8")
    return document


def _from_cloud_event(cloud_event: dict[str, Any]) -> dict[str, Any]:
    """The event is the data. The attributes supply the common fields that it lacks."""
    data = cloud_event.get("data", {})
    if isinstance(encoded := cloud_event.get("data_base64"), str):
        try:
            data = _parse(binascii.a2b_base64(encoded.encode()))
        except binascii.Error:
            raise Invalid("data_base64", "is not base64; encode the event's JSON") from None
    if not isinstance(data, dict):
        raise Invalid("data", "a CloudEvent's data must be a JSON object: the event")
    common = ("type", "id", "time", "cluster")
    return {name: cloud_event[name] for name in common if name in cloud_event} | data


def _unwrapped(wrapper: RecordRaw, raw: bytes) -> Envelope:
    envelope = decode(wrapper.base64, wrapper.cluster)
    envelope.cluster, envelope.wrapper = wrapper.cluster, raw
    if wrapper.error is not None:
        envelope.event, envelope.error, envelope.warnings = None, wrapper.error, ()
    if wrapper.time is not None:
        envelope.time_ms = checked("time", parse_time, wrapper.time)
    return envelope


def _sealed(event: Event, raw: bytes, notices: list[Notice]) -> Envelope:
    if type(event) is ConfigApplied:
        notices += _manifest_notices(event)
    elif type(event) is PodUpdated and (event.suppression_tolerance or 0) < 0:
        message = "a negative suppressionTolerance is ignored, and maxToleranceRate applies"
        notices.append(Notice("suppressionTolerance", message))
    event_id = None if event.id is None else str(event.id)
    time_ms = None if event.time is None else checked("time", parse_time, event.time)
    return Envelope(event.cluster, raw, event, None, event_id, time_ms, tuple(notices))


def _manifest_notices(event: ConfigApplied) -> list[Notice]:
    manifest = event.object
    if isinstance(manifest, Unsupported):
        message = f"{manifest.kind} is ignored: Sluicegate does not act on this kind"
        return [Notice(manifest.kind, message)]
    if isinstance(manifest, AdmissionCheck):
        controller = manifest.spec.controller_name
        if controller.startswith("kueue.x-k8s.io/"):
            message = (
                f"controllerName {controller} is one of Kueue's own, which Sluicegate does not "
                "run: gangs wait until something sends check.updated"
            )
            return [Notice("object.spec.controllerName", message)]
    return []


def _unreadable(
    raw: bytes, error: str, document: dict[str, Any], key: str | None, notices: list[Notice]
) -> Envelope:
    cluster = _name(document.get("cluster")) or _name(key) or DEFAULT_CLUSTER
    # A misspelt field is often the cause of what was found wrong.
    hints = "".join(f" ({n.message})" for n in notices[:3] if n.message.endswith("?"))
    error += "" if error.endswith("?") else hints
    # One byte past the limit is enough to be refused for the same reason in a replay.
    return Envelope(cluster, raw[: MAX_RECORD_BYTES + 1], None, error, _name(document.get("id")))


def _name(value: object) -> str | None:
    return value if isinstance(value, str) and 0 < len(value) <= MAX_NAME_LENGTH else None
