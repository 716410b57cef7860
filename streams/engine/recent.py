"""A window of recent keys, stored in blocks so that each key does not cost a row."""

from collections.abc import MutableMapping

from streams.engine.rows import Block
from streams.events import limits

_BLOCK = 50


class Recent:
    """Remembers at least the last `limits.REMEMBERED` keys, and less than a block more."""

    def __init__(self, table: MutableMapping[str, Block], kind: str) -> None:
        self._table, self._prefix = table, f"{kind}/"
        numbers = [int(key[len(self._prefix) :]) for key in table if key.startswith(self._prefix)]
        self._oldest, self._newest = min(numbers, default=0), max(numbers, default=0)
        self._keys = {key for number in numbers for key in table[self._row_key(number)].keys}
        self._open_key = self._row_key(self._newest)
        self._open = table.get(self._open_key) or Block([])

    def __contains__(self, key: str) -> bool:
        return key in self._keys

    def add(self, key: str) -> bool:
        """Whether the key is new."""
        if key in self._keys:
            return False
        if len(self._open.keys) >= _BLOCK:
            self._open_next_block()
        self._keys.add(key)
        self._open.keys.append(key)
        self._table[self._open_key] = self._open
        return True

    def _open_next_block(self) -> None:
        self._newest += 1
        self._open_key, self._open = self._row_key(self._newest), Block([])
        while (self._newest - self._oldest) * _BLOCK > limits.REMEMBERED:
            oldest = self._row_key(self._oldest)
            self._keys.difference_update(self._table[oldest].keys)
            del self._table[oldest]
            self._oldest += 1

    def _row_key(self, number: int) -> str:
        return f"{self._prefix}{number}"
