"""JSON Schemas and an AsyncAPI document, generated from the wire's types.

`python -m streams.dev.schemas schemas` writes them.
"""

import json
import sys
from pathlib import Path
from typing import Any, get_args

import msgspec

from streams import __version__
from streams.events.inputs import EVENT_TYPES
from streams.events.manifests import Manifest
from streams.events.outputs import Output

Schema = dict[str, Any]

_OUTPUT_TYPES = {cls.__struct_config__.tag: cls for cls in get_args(Output)}
_ALWAYS_SENT = ["cluster", "seq", "id", "time", "cause"]


def documents() -> dict[str, str]:
    """Each file's text, by its path."""
    files = {f"events/{tag}.json": _schema(cls) for tag, cls in EVENT_TYPES.items()}
    files |= {f"manifests/{cls.__name__}.json": _schema(cls) for cls in get_args(Manifest)}
    files |= {f"outputs/{tag}.json": _output_schema(cls) for tag, cls in _OUTPUT_TYPES.items()}
    files["asyncapi.json"] = _asyncapi()
    return {path: json.dumps(schema, indent=2) + "\n" for path, schema in files.items()}


def _schema(cls: type) -> Schema:
    definitions = msgspec.json.schema(cls)["$defs"]
    for definition in definitions.values():
        # Unknown fields are ignored with a warning, so they do not make a document invalid.
        definition.pop("additionalProperties", None)
    schema: Schema = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    own: Schema = definitions.pop(cls.__name__)
    return schema | own | ({"$defs": definitions} if definitions else {})


def _output_schema(cls: type) -> Schema:
    schema = _schema(cls)
    schema["required"] += _ALWAYS_SENT
    for name in _ALWAYS_SENT:
        del schema["properties"][name]["default"]
    return schema


def _asyncapi() -> Schema:
    channels: Schema = {}
    operations: Schema = {}
    for folder, action, types in (
        ("events", "receive", EVENT_TYPES),
        ("outputs", "send", _OUTPUT_TYPES),
    ):
        for tag, cls in types.items():
            channel = channels.setdefault(cls.stream, _channel(cls.stream))
            channel["messages"][tag] = _message(cls, f"./{folder}/{tag}.json")
            operations[cls.stream] = {
                "action": action,
                "channel": {"$ref": f"#/channels/{cls.stream}"},
            }
    description = (
        "Each type is listed under its usual topic, and any input topic accepts any event. "
        "Read outputs with isolation.level=read_committed."
    )
    return {
        "asyncapi": "3.0.0",
        "info": {"title": "Sluicegate", "version": __version__, "description": description},
        "defaultContentType": "application/json",
        "servers": {"local": {"host": "localhost:9092", "protocol": "kafka"}},
        "channels": channels,
        "operations": operations,
    }


def _channel(stream: str) -> Schema:
    prefix = {"description": "SLUICE_PREFIX", "default": "sluice"}
    return {"address": f"{{prefix}}.{stream}", "parameters": {"prefix": prefix}, "messages": {}}


def _message(cls: type, schema_path: str) -> Schema:
    key = {"type": "string", "description": "The cluster's name, partitioned by murmur2."}
    return {
        "summary": (cls.__doc__ or "").splitlines()[0],
        "payload": {"$ref": schema_path},
        "bindings": {"kafka": {"key": key}},
    }


if __name__ == "__main__":
    for name, text in documents().items():
        target = Path(sys.argv[1], name)
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_text(text, encoding="utf-8")
