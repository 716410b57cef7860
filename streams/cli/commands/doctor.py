"""`sluice doctor`."""

import asyncio
from typing import TYPE_CHECKING, Annotated

import orjson
import typer

from streams.cli.kafka_options import (
    DEFAULT_BROKERS,
    DEFAULT_PREFIX,
    BrokersOption,
    PrefixOption,
    connect,
)
from streams.cli.terminal import OutputOption, plain, wants_json

if TYPE_CHECKING:
    from streams.kafka.connection import Connection

_COLOURS = {"ok": "green", "warning": "yellow", "problem": "red"}


def command(
    max_lag: Annotated[
        float,
        typer.Option(min=0, metavar="SECONDS", help="How long an event may wait to be decided."),
    ] = 30,
    output: OutputOption = None,
    brokers: BrokersOption = DEFAULT_BROKERS,
    prefix: PrefixOption = DEFAULT_PREFIX,
) -> None:
    """Check the brokers, topics, workers, lag and clusters. Exit 1 if there is a problem."""
    problems = asyncio.run(_report(connect(brokers, prefix), max_lag, wants_json(output)))
    raise typer.Exit(1 if problems else 0)


async def _report(connection: "Connection", max_lag_s: float, as_json: bool) -> int:
    from streams.worker.doctor import examine

    problems = 0
    async for finding in examine(connection, max_lag_s):
        problems += finding.level == "problem"
        if as_json:
            typer.echo(orjson.dumps(finding._asdict()))
        else:
            level = typer.style(f"{finding.level:8}", fg=_COLOURS[finding.level])
            typer.echo(f"{level} {finding.check:9} {plain(finding.message)}")
    return problems
