"""The files of events that a command was given."""

import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from streams.cli.terminal import complain
from streams.errors import UsageError
from streams.events.decode import Envelope
from streams.events.files import Converter, as_applied, read_events
from streams.events.limits import MAX_NAME_LENGTH

_MAX_WARNINGS = 1_000


def check_sources(paths: Sequence[str], cluster: str | None) -> None:
    """Refuse a wrong call before anything has been sent."""
    if cluster is not None and not 0 < len(cluster) <= MAX_NAME_LENGTH:
        raise UsageError(f"--cluster takes a name of 1 to {MAX_NAME_LENGTH} characters")
    for path in paths:
        if path != "-" and (Path(path).is_dir() or not os.access(path, os.R_OK)):
            raise UsageError(f"cannot read {path}: it is not a readable file")


def read_sources(
    paths: Sequence[str],
    cluster: str | None,
    convert: Converter = as_applied,
    on_read: Callable[[int], None] | None = None,
) -> Iterator[tuple[str, Envelope]]:
    """Each event with its file and line. A field that is ignored is warned of once."""
    warned: set[str] = set()
    for path in paths:
        for line, envelope in read_events(path, cluster=cluster, convert=convert, on_read=on_read):
            where = f"{path}:{line}"
            for notice in envelope.warnings:
                if notice.field not in warned and len(warned) < _MAX_WARNINGS:
                    warned.add(notice.field)
                    complain("warning", f"{where}: {notice.message}")
            yield where, envelope
