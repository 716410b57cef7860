"""`sluice explain`."""

from typing import Annotated

import typer

from streams.audit.history import choose_cluster
from streams.audit.story import tell
from streams.cli.display import show_json
from streams.cli.history_options import (
    AtOption,
    AtSeqOption,
    ClusterOption,
    JournalOption,
    moment_of,
    reading,
)
from streams.cli.kafka_options import DEFAULT_BROKERS, DEFAULT_PREFIX, BrokersOption, PrefixOption
from streams.cli.story_view import show_story
from streams.cli.terminal import OutputOption, wants_json


def command(
    name: Annotated[
        str,
        typer.Argument(help="A gang's id, a pod's UID, or the [namespace/]name of a Job or a pod."),
    ],
    pod: Annotated[
        bool, typer.Option("--pod", help="The pod, if a gang has this name too.")
    ] = False,
    at: AtOption = None,
    at_seq: AtSeqOption = None,
    cluster: ClusterOption = None,
    file: JournalOption = None,
    output: OutputOption = None,
    brokers: BrokersOption = DEFAULT_BROKERS,
    prefix: PrefixOption = DEFAULT_PREFIX,
) -> None:
    """Tell the story of a gang or a pod: why it waited, what let it in and who evicted it."""
    moment = moment_of("--at", at, at_seq)
    with reading(file, brokers, prefix) as journal:
        story = tell(
            journal, choose_cluster(journal, cluster), name, moment, "pod" if pod else None
        )
    (show_json if wants_json(output) else show_story)(story)
