"""`sluice report`."""

from pathlib import Path
from typing import Annotated

import typer

from streams.audit.history import choose_cluster
from streams.audit.ledger import Ledger
from streams.audit.periods import ledger_of, period_in
from streams.audit.report.page import Report
from streams.audit.whatif.comparison import WhatIf, what_if
from streams.cli.display import show_json
from streams.cli.history_options import (
    ClusterOption,
    FromOption,
    JournalOption,
    ToOption,
    changes_in,
    period_of,
    reading,
)
from streams.cli.kafka_options import DEFAULT_BROKERS, DEFAULT_PREFIX, BrokersOption, PrefixOption
from streams.cli.terminal import OutputOption, plain, wants_json
from streams.errors import SluiceError, UsageError
from streams.events.times import format_time


def command(
    html: Annotated[Path, typer.Argument(metavar="FILE.html", help="The file to write.")],
    csv: Annotated[
        Path | None, typer.Option(metavar="FILE.csv", help="Also write the resource-hours here.")
    ] = None,
    files: Annotated[
        list[str] | None,
        typer.Option("--filename", "-f", metavar="FILE", help="Report on this what-if."),
    ] = None,
    start: FromOption = None,
    end: ToOption = None,
    cluster: ClusterOption = None,
    file: JournalOption = None,
    output: OutputOption = None,
    brokers: BrokersOption = DEFAULT_BROKERS,
    prefix: PrefixOption = DEFAULT_PREFIX,
) -> None:
    """Write one self-contained page on usage, waits, evictions and resource-hours."""
    _check_targets([html, *filter(None, [csv])], [*(files or ()), *filter(None, [file])])
    changes, wanted = changes_in(files or []), period_of(start, end)
    with reading(file, brokers, prefix) as journal:
        cluster = choose_cluster(journal, cluster)
        period = period_in(journal, cluster, *wanted)
        subject: Ledger | WhatIf = (
            what_if(journal, cluster, period, changes)
            if files
            else ledger_of(journal, cluster, period)
        )
    report = Report(cluster, subject)
    _write(html, report.html().encode())
    if csv:
        _write(csv, report.csv())
    if not wants_json(output):
        print(plain(f"Wrote {html}" + (f" and {csv}" if csv else "")))
    elif report.comparison:
        show_json(report.comparison)
    else:
        start, end = map(format_time, period)
        accounts = list(report.sides[0].accounts.values())
        show_json({"cluster": cluster, "start": start, "end": end, "accounts": accounts})


def _check_targets(targets: list[Path], sources: list[str]) -> None:
    """Before the replay, which may take long."""
    taken = {Path(source).resolve() for source in sources}
    for target in targets:
        if target.is_dir() or not target.parent.is_dir():
            raise UsageError(f"cannot write {target}: name a file in a directory that exists")
        if target.resolve() in taken:
            raise UsageError(f"{target} is named twice, and writing the report would destroy it")
        taken.add(target.resolve())


def _write(path: Path, content: bytes) -> None:
    try:
        path.write_bytes(content)
    except OSError as error:
        raise SluiceError(f"cannot write {path}: {error.strerror}") from None
