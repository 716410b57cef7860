"""`sluice status`."""

from typing import Annotated

import typer

from streams.audit.history import choose_cluster, engine_at, snapshot_of
from streams.cli.history_options import (
    AtOption,
    AtSeqOption,
    ClusterOption,
    JournalOption,
    moment_of,
    reading,
)
from streams.cli.kafka_options import DEFAULT_BROKERS, DEFAULT_PREFIX, BrokersOption, PrefixOption
from streams.cli.status_view import show_status
from streams.cli.terminal import OutputOption, wants_json
from streams.events.outputs import encode_output


def command(
    at: AtOption = None,
    at_seq: AtSeqOption = None,
    limit: Annotated[int, typer.Option(min=1, help="The most entries in a table.")] = 40,
    cluster: ClusterOption = None,
    file: JournalOption = None,
    output: OutputOption = None,
    brokers: BrokersOption = DEFAULT_BROKERS,
    prefix: PrefixOption = DEFAULT_PREFIX,
) -> None:
    """Show pools, queues, cohorts, nodes and waiting gangs, now or at any past moment."""
    moment = moment_of("--at", at, at_seq)
    with reading(file, brokers, prefix) as journal:
        engine = engine_at(journal, choose_cluster(journal, cluster), moment)
    if wants_json(output):
        print(encode_output(snapshot_of(engine)).decode())
    else:
        show_status(engine, snapshot_of(engine), limit)
