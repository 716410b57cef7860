"""The latest outputs, newest first."""

from streams.console.query import Answer, Query
from streams.console.replica import Replica

_SEARCHED = ("gang", "name", "uid", "node", "queue", "pool", "reason", "message")


def feed(replica: Replica, query: Query) -> Answer:
    found = [
        output
        for stream, outputs in replica.recent.items()
        if query.stream in (None, stream)
        for output in outputs
        if not query.q or query.finds(*(getattr(output, field, None) for field in _SEARCHED))
    ]
    found.sort(key=lambda output: -output.seq)
    return {"total": len(found), "rows": query.page(found)}
