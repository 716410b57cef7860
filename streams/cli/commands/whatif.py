"""`sluice whatif`."""

from typing import Annotated

import typer

from streams.audit.history import choose_cluster
from streams.audit.periods import period_in
from streams.audit.whatif.comparison import what_if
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
from streams.cli.terminal import OutputOption, wants_json
from streams.cli.whatif_view import show_comparison


def command(
    files: Annotated[
        list[str],
        typer.Option("--filename", "-f", metavar="FILE", help="Manifests, Nodes or node events."),
    ],
    start: FromOption = None,
    end: ToOption = None,
    cluster: ClusterOption = None,
    file: JournalOption = None,
    output: OutputOption = None,
    brokers: BrokersOption = DEFAULT_BROKERS,
    prefix: PrefixOption = DEFAULT_PREFIX,
) -> None:
    """Run real history under other manifests or nodes, and compare. Nothing is written."""
    changes, wanted = changes_in(files), period_of(start, end)
    with reading(file, brokers, prefix) as journal:
        cluster = choose_cluster(journal, cluster)
        result = what_if(journal, cluster, period_in(journal, cluster, *wanted), changes)
    (show_json if wants_json(output) else show_comparison)(result.comparison)
