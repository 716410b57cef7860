"""The mappings in which one cluster's engine keeps its facts, and their rows as JSON."""

from collections.abc import Callable, MutableMapping
from dataclasses import dataclass, fields
from fractions import Fraction
from typing import Any, get_args

import msgspec

from streams.engine import rows
from streams.errors import NewerFormat, SluiceError
from streams.events.quantities import MILLI, counts_bytes, to_decimal


class CorruptState(SluiceError):
    """Stored rows cannot be read, or contradict each other."""


@dataclass(frozen=True, slots=True)
class Tables:
    """The engine writes only by assigning and deleting keys.

    It changes a row in place and then assigns it again, so a mapping learns of every change.
    """

    progress: MutableMapping[str, rows.Progress]
    manifests: MutableMapping[str, rows.Applied]
    nodes: MutableMapping[str, rows.Node]
    pods: MutableMapping[str, rows.Pod]
    gangs: MutableMapping[str, rows.Gang]
    timers: MutableMapping[str, rows.Timer]
    held_back: MutableMapping[str, rows.HeldBack]
    sent: MutableMapping[str, rows.Sent]
    recent: MutableMapping[str, rows.Block]
    parked: MutableMapping[str, rows.Parked]
    entitlements: MutableMapping[str, rows.Entitlement]
    pool_allocation: MutableMapping[str, rows.PoolAllocation]
    queue_usage: MutableMapping[str, rows.QueueUsage]

    @classmethod
    def of(cls, mapping_for: Callable[[str], MutableMapping[str, Any]]) -> "Tables":
        return cls(*map(mapping_for, TABLE_NAMES))


_ROW_TYPES: dict[str, type[rows.Row]] = {f.name: get_args(f.type)[1] for f in fields(Tables)}
TABLE_NAMES = tuple(_ROW_TYPES)

# Other programs follow these two. Their amounts are decimal strings in cores, bytes or devices,
# which no JSON parser rounds. The rest hold the engine's integers, exact at any size in msgspec.
_PUBLIC = ("pool_allocation", "queue_usage")
_DECODERS = {name: msgspec.json.Decoder(row_type) for name, row_type in _ROW_TYPES.items()}


def encode_row(table: str, row: rows.Row) -> bytes:
    if table in _PUBLIC:
        readable = _map_amounts(msgspec.to_builtins(row), to_decimal)
        return msgspec.json.encode(readable, order="sorted")
    return msgspec.json.encode(row)


def decode_row(table: str, data: bytes) -> rows.Row:
    if table not in _DECODERS:
        raise NewerFormat(f"a later release wrote the table {table!r}; upgrade Sluicegate")
    try:
        if table in _PUBLIC:
            exact = _map_amounts(msgspec.json.decode(data, type=dict), _from_decimal)
            return msgspec.convert(exact, _ROW_TYPES[table])
        return _DECODERS[table].decode(data)
    except (ValueError, TypeError, KeyError) as error:
        raise _unreadable(table, data, error) from None


def _map_amounts(value: dict[str, Any], change: Callable[[str, Any], Any]) -> dict[str, Any]:
    def changed(part: dict[str, Any]) -> dict[str, Any]:
        return {k: changed(v) if isinstance(v, dict) else change(k, v) for k, v in part.items()}

    return {name: changed(part) if isinstance(part, dict) else part for name, part in value.items()}


def _from_decimal(resource: str, text: str) -> int:
    return int(Fraction(text) * (1 if counts_bytes(resource) else MILLI))


class _Versioned(msgspec.Struct):
    v: int


def _unreadable(table: str, data: bytes, error: Exception) -> SluiceError:
    try:
        version = msgspec.json.decode(data, type=_Versioned).v
    except ValueError:
        version = rows.FORMAT_VERSION
    if version > rows.FORMAT_VERSION:
        return NewerFormat(
            f"a row of the table {table} has format {version}, and this release reads up to "
            f"{rows.FORMAT_VERSION}; upgrade Sluicegate"
        )
    return CorruptState(f"a row of the table {table} is damaged: {error}")
