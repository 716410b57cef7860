"""The options of the commands that read history, from the topics or from a file."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from streams.audit.files import FileJournal
from streams.audit.history import NOW, Journal, Moment
from streams.audit.whatif.changes import Change
from streams.cli.display import progress
from streams.cli.kafka_options import connect
from streams.cli.sources import read_sources
from streams.cli.terminal import complain
from streams.errors import UsageError
from streams.events.base import Invalid
from streams.events.times import parse_time
from streams.kube.convert import converter
from streams.memory import collect_less_often

JournalOption = Annotated[
    str | None,
    typer.Option(
        "--journal",
        metavar="FILE",
        help="Read an export, or any file of events, in place of the topics.",
    ),
]
ClusterOption = Annotated[
    str | None, typer.Option("--cluster", show_default="default, or else the only one")
]
EveryClusterOption = Annotated[str | None, typer.Option("--cluster", show_default="all")]
AtOption = Annotated[
    str | None,
    typer.Option("--at", metavar="TIME", help="A past moment, in RFC 3339 or Unix seconds."),
]
AtSeqOption = Annotated[
    int | None,
    typer.Option("--at-seq", min=0, metavar="N", help="Just after the event that caused output N."),
]
FromOption = Annotated[
    str | None, typer.Option("--from", metavar="TIME", help="The start of the period.")
]
ToOption = Annotated[
    str | None, typer.Option("--to", metavar="TIME", help="The end of the period.")
]
FromCheckpointOption = Annotated[
    str | None,
    typer.Option(
        "--from",
        metavar="TIME",
        help="Begin at the last checkpoint before this time, or at the `latest`.",
    ),
]
FromSeqOption = Annotated[
    int | None,
    typer.Option(
        "--from-seq", min=0, metavar="N", help="Begin at the last checkpoint before output N."
    ),
]


def time_of(flag: str, text: str | None) -> int | None:
    if text is None:
        return None
    try:
        return parse_time(float(text) if re.fullmatch(r"-?\d+(\.\d+)?", text) else text)
    except Invalid as error:
        raise UsageError(f"{flag}: {error.problem}") from None


def moment_of(flag: str, time: str | None, seq: int | None) -> Moment:
    if time is not None and seq is not None:
        raise UsageError(f"give {flag} or {flag}-seq, not both")
    return NOW if time == "latest" else Moment(time_of(flag, time), seq)


def since_of(time: str | None, seq: int | None) -> Moment | None:
    return None if time is None and seq is None else moment_of("--from", time, seq)


def period_of(start: str | None, end: str | None) -> tuple[int | None, int | None]:
    start_ms, end_ms = time_of("--from", start), time_of("--to", end)
    if start_ms is not None and end_ms is not None and start_ms >= end_ms:
        raise UsageError("--from must be earlier than --to")
    return start_ms, end_ms


def changes_in(files: list[str]) -> list[Change]:
    return [Change.of(*located) for located in read_sources(files, None, converter())]


@contextmanager
def reading(file: str | None, brokers: str, prefix: str) -> Iterator[Journal]:
    """The journal, with a progress bar for as long as it is open."""
    collect_less_often()
    with progress("Replaying") as advance, _opened(file, brokers, prefix) as journal:
        journal.on_progress = advance
        try:
            yield journal
        finally:
            if isinstance(journal, FileJournal) and journal.first_unreadable:
                complain(
                    "warning", f"bad events change nothing; the first is {journal.first_unreadable}"
                )


def _opened(file: str | None, brokers: str, prefix: str) -> Journal:
    if file is not None:
        return FileJournal(file, converter())
    from streams.audit.topics import TopicJournal

    return TopicJournal(connect(brokers, prefix))
