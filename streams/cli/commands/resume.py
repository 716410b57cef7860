"""`sluice resume`."""

import asyncio
from typing import Annotated

import typer

from streams.cli.kafka_options import (
    DEFAULT_BROKERS,
    DEFAULT_PREFIX,
    BrokersOption,
    PrefixOption,
    connect,
)
from streams.cli.terminal import plain


def command(
    cluster: Annotated[str, typer.Option(help="The halted cluster.")] = "default",
    skip: Annotated[
        bool, typer.Option("--skip", help="Reject the event that the engine failed on.")
    ] = False,
    timeout: Annotated[
        float, typer.Option(min=0, metavar="SECONDS", help="How long to wait.")
    ] = 60,
    brokers: BrokersOption = DEFAULT_BROKERS,
    prefix: PrefixOption = DEFAULT_PREFIX,
) -> None:
    """Let a halted cluster decide again, starting with the events that were set aside."""
    from streams.worker.resume import resume

    asyncio.run(resume(connect(brokers, prefix), cluster, skip, timeout))
    print(f"{plain(cluster)} is deciding, and has no events set aside")
