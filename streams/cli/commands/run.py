"""`sluice run`: files of events through the engine, with no broker."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from streams.audit.engines import Engines
from streams.cli.printers import JsonPrinter, Printer
from streams.cli.sources import check_sources, read_sources
from streams.cli.terminal import OutputOption, complain, wants_json
from streams.events.outputs import EventRejected
from streams.kube.convert import converter
from streams.memory import collect_less_often


def command(
    files: Annotated[
        list[str],
        typer.Argument(metavar="FILE...", help="Events or manifests; - is standard input."),
    ],
    output: OutputOption = None,
    cluster: Annotated[
        str | None, typer.Option(help="The cluster of the events that name none.")
    ] = None,
) -> None:
    """Decide files of events, with no broker. Exits with 1 if any event was rejected."""
    check_sources(files, cluster)
    collect_less_often()
    engines, rejected = Engines(), False
    with _printer(files, as_json=wants_json(output)) as printer:
        for where, envelope in read_sources(files, cluster, converter(), printer.flush):
            outputs = engines.apply(envelope)
            printer.add(outputs)
            if outputs and isinstance(first := outputs[0], EventRejected):
                rejected = True
                complain("rejected", f"{where}: {first.message}")
        engines.finish()
    sys.exit(int(rejected))


@contextmanager
def _printer(files: list[str], *, as_json: bool) -> Iterator[Printer]:
    if as_json:
        printer = JsonPrinter()
        try:
            yield printer
        finally:
            printer.flush(0)
    else:
        from streams.cli.timeline_printer import timeline_printer  # Rich is slow to import.

        with timeline_printer(files) as timeline:
            yield timeline
