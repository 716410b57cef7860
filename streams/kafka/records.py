"""How events and outputs lie in Kafka records."""

import base64
from collections.abc import Mapping

import orjson

from streams.events.limits import MAX_RECORD_BYTES
from streams.events.outputs import Output, encode_output

MAX_OUTPUT_BYTES = 7 << 20  # Leaves room for the batch around it in the topics' 8 MiB.
_CLOUD_EVENT_ATTRIBUTES = ("specversion", "type", "id", "time", "cluster")


def output_record(output: Output) -> bytes:
    """What the topics hold for an output. One that is too large keeps only its common fields."""
    value = encode_output(output)
    if len(value) <= MAX_OUTPUT_BYTES:
        return value
    common = {name: getattr(output, name) for name in ("type", "cluster", "seq", "id", "time")}
    message = (
        f"this output has {len(value)} bytes, and a record holds {MAX_OUTPUT_BYTES}; "
        f"`sluice status --at-seq {output.seq}` shows the state at this point"
    )
    return orjson.dumps(common | {"cause": output.cause, "truncated": True, "message": message})


def structured(value: bytes, headers: Mapping[str, bytes]) -> bytes:
    """Turn a CloudEvent in binary mode into structured mode, which needs no headers to be read."""
    if "ce_specversion" not in headers or len(value) > MAX_RECORD_BYTES:
        return value
    attributes = {
        name: headers[f"ce_{name}"].decode(errors="replace")
        for name in _CLOUD_EVENT_ATTRIBUTES
        if f"ce_{name}" in headers
    }
    data = {"data_base64": base64.b64encode(value).decode()} if value else {}
    return orjson.dumps(attributes | data)


def refusal(cluster: str, raw: bytes, error: str) -> bytes:
    """A record that `cluster` rejects with this error whatever `raw` says, also in a replay."""
    original = base64.b64encode(raw[:MAX_RECORD_BYTES]).decode()
    return orjson.dumps(
        {"type": "record.raw", "cluster": cluster, "error": error, "base64": original}
    )
