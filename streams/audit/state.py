"""From an engine to its rows as checkpoints store them, and back."""

from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from streams.engine import Engine
from streams.engine.tables import TABLE_NAMES, Tables, decode_row, encode_row
from streams.errors import SluiceError
from streams.kafka.checkpoints import Chunk, Row
from streams.kafka.formats import Damaged


def rows_in(cluster: str, position: int, body: bytes) -> list[Row]:
    return Chunk(cluster=cluster, position=position, index=0, body=body).rows()


def rows_of(engine: Engine) -> Iterator[Row]:
    for table in TABLE_NAMES:
        for key, row in getattr(engine.tables, table).items():
            yield Row(table, key, encode_row(table, row))


def engine_from(cluster: str, rows: Iterable[Row]) -> Engine:
    tables: dict[str, dict[str, Any]] = {name: {} for name in TABLE_NAMES}
    try:
        for table, key, data in rows:
            tables[table][key] = decode_row(table, data)
        return Engine(cluster, Tables.of(tables.__getitem__))
    except SluiceError:
        raise
    except Exception as error:
        raise Damaged(f"the checkpoint of {cluster!r} cannot be loaded: {error!r}") from error


def first_different_row(engine: Engine, stored: Iterable[Row]) -> str | None:
    """Its table and key. The order of a row's fields is no difference."""
    ours, theirs = ({row[:2]: row.data for row in rows} for rows in (rows_of(engine), stored))
    for table, key in ours | theirs:
        one, other = (rows.get((table, key), b"null") for rows in (ours, theirs))
        if one != other and msgspec.json.decode(one) != msgspec.json.decode(other):
            return f"the row {key!r} of the table {table}"
    return None
