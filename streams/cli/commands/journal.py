"""`sluice journal`."""

import sys

import typer

from streams.cli.display import add_row, progress, show, show_json, table
from streams.cli.history_options import (
    EveryClusterOption,
    FromCheckpointOption,
    FromSeqOption,
    since_of,
)
from streams.cli.kafka_options import (
    DEFAULT_BROKERS,
    DEFAULT_PREFIX,
    BrokersOption,
    PrefixOption,
    connect,
)
from streams.cli.terminal import OutputOption, wants_json

command = typer.Typer(help="Read the journal of decided events.", no_args_is_help=True)


@command.command()
def export(
    cluster: EveryClusterOption = None,
    start: FromCheckpointOption = None,
    start_seq: FromSeqOption = None,
    brokers: BrokersOption = DEFAULT_BROKERS,
    prefix: PrefixOption = DEFAULT_PREFIX,
) -> None:
    """Print the events in the order they were decided, as JSON Lines that `sluice run` takes."""
    from streams.audit.export import export
    from streams.audit.topics import TopicJournal

    since = since_of(start, start_seq)
    bar = progress("Exporting", shown=not sys.stdout.isatty())
    with TopicJournal(connect(brokers, prefix)) as journal, bar as journal.on_progress:
        sys.stdout.buffer.writelines(line + b"\n" for line in export(journal, cluster, since))


@command.command()
def head(
    cluster: EveryClusterOption = None,
    output: OutputOption = None,
    brokers: BrokersOption = DEFAULT_BROKERS,
    prefix: PrefixOption = DEFAULT_PREFIX,
) -> None:
    """Print each cluster's latest hash, to keep elsewhere for `sluice replay --verify --head`."""
    from streams.audit.export import heads
    from streams.audit.topics import TopicJournal

    with TopicJournal(connect(brokers, prefix)) as journal:
        found = heads(journal, cluster)
    if wants_json(output):
        show_json({name: each._asdict() for name, each in found.items()})
        return
    rows = table("Cluster", ">events", "hash")
    for name, each in found.items():
        add_row(rows, name, each.position, each.hash)
    show(rows)
