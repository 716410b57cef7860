"""An engine whose rows are kept as the worker keeps them: only what was assigned is encoded."""

from streams.engine import Engine, Tables
from streams.engine.tables import TABLE_NAMES, decode_row, encode_row
from streams.events.decode import decode

_MOST_WRITES = 20_000  # in one event; past that, settling does not end


class _Table(dict):
    def __init__(self, name, store):
        self._name, self._store = name, store

    def __setitem__(self, key, row):
        super().__setitem__(key, row)
        self._store.note(self._name, key, row)

    def __delitem__(self, key):
        super().__delitem__(key)
        self._store.note(self._name, key, None)


class Store:
    """`saved` holds encoded rows by table and key. The engine is built from them, in that order."""

    def __init__(self, saved=(), on_gang=None):
        self.saved, self.dirty, self._writes, self._on_gang = dict(saved), set(), 0, on_gang
        self.tables = {name: _Table(name, self) for name in TABLE_NAMES}
        for (table, key), data in self.saved.items():
            dict.__setitem__(self.tables[table], key, decode_row(table, data))
        self.engine = Engine("default", Tables.of(self.tables.__getitem__))

    def note(self, table, key, row):
        self.dirty.add((table, key))
        self._writes += 1
        assert self._writes < _MOST_WRITES, "settling does not end"
        if table == "gangs" and row is not None and self._on_gang:
            self._on_gang(row)

    def apply(self, record):
        self.dirty, self._writes = set(), 0
        outputs = self.engine.apply(decode(record))
        for table, key in sorted(self.dirty):
            if key in self.tables[table]:
                self.saved[table, key] = encode_row(table, self.tables[table][key])
            else:
                self.saved.pop((table, key), None)
        return outputs

    def restarted(self, dice):
        return Store(dice.sample(sorted(self.saved.items()), len(self.saved)))
