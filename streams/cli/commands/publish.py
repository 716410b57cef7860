"""`sluice publish`."""

import asyncio
from collections.abc import Sequence
from contextlib import AsyncExitStack
from typing import TYPE_CHECKING, Annotated

import typer

from streams.cli.kafka_options import (
    DEFAULT_BROKERS,
    DEFAULT_PREFIX,
    BrokersOption,
    PrefixOption,
    connect,
)
from streams.cli.terminal import complain
from streams.errors import SluiceError

if TYPE_CHECKING:
    from streams.events.decode import Envelope
    from streams.kafka.client import Publisher

_MAX_BATCH = 2_000
_MAX_ERRORS_SHOWN = 20


def command(
    files: Annotated[
        list[str],
        typer.Argument(metavar="FILE...", help="Events or manifests; - is standard input."),
    ],
    ordered: Annotated[
        bool,
        typer.Option("--ordered", help="Use one topic, so that they are decided in this order."),
    ] = False,
    cluster: Annotated[str | None, typer.Option(help="For events that name no cluster.")] = None,
    timeout: Annotated[
        float, typer.Option(min=1, metavar="SECONDS", help="How long Kafka may be silent.")
    ] = 30,
    brokers: BrokersOption = DEFAULT_BROKERS,
    prefix: PrefixOption = DEFAULT_PREFIX,
) -> None:
    """Send events, each to its topic. A bad one is reported, and sent too; the exit is then 1."""
    from streams.cli.sources import check_sources
    from streams.kafka.client import publisher

    check_sources(files, cluster)
    connection = connect(brokers, prefix)
    # Reading a pipe blocks, so the event loop runs only between reads.
    with asyncio.Runner() as runner:
        stack = AsyncExitStack()
        opening = publisher(connection, ordered=ordered, timeout_s=timeout)
        out = runner.run(stack.enter_async_context(opening))
        try:
            bad = _send(runner, out, files, cluster)
        except BaseException as error:
            runner.run(stack.__aexit__(type(error), error, error.__traceback__))
            if isinstance(error, SluiceError) and out.confirmed:
                raise SluiceError(f"{error} (the first {out.confirmed} were published)") from error
            raise
        runner.run(stack.aclose())
    events = f"{out.confirmed} event{'s' * (out.confirmed != 1)}"
    if bad:
        raise SluiceError(f"published {events}, of which {bad} will go to {prefix}.rejects")
    print(f"published {events}")


def _send(
    runner: asyncio.Runner, out: "Publisher", files: Sequence[str], cluster: str | None
) -> int:
    """Return the number of bad events."""
    from streams.cli.sources import read_sources
    from streams.kube.convert import converter

    batch: list[Envelope] = []

    def publish_batch(_bytes_read: int = 0) -> None:
        runner.run(out.publish(*batch))
        batch.clear()

    bad = 0
    for where, envelope in read_sources(files, cluster, converter(), publish_batch):
        batch.append(envelope)
        if envelope.error:
            bad += 1
            if bad <= _MAX_ERRORS_SHOWN:
                complain("error", f"{where}: {envelope.error}")
        if len(batch) >= _MAX_BATCH:
            publish_batch()
    publish_batch()
    return bad
