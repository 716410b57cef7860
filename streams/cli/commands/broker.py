"""`sluice broker`."""

import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from streams.cli.signals import until_signalled
from streams.errors import SluiceError


def command(
    port: Annotated[int, typer.Option(min=1, max=65535, help="The port, on loopback.")] = 9092,
    data: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Keep the topics here. By default they go at exit."),
    ] = None,
) -> None:
    """Run a one-node Apache Kafka on loopback, until Ctrl-C. Needs Java 17 or later."""
    from streams.dev.broker import KAFKA_VERSION, LocalKafka

    with until_signalled(), ExitStack() as stack:
        directory = data or Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="sluice-")))
        print(f"Starting Kafka {KAFKA_VERSION} (the first start fetches 44 MiB)", file=sys.stderr)
        kafka = stack.enter_context(LocalKafka(directory, port=port))
        print(f"Kafka is ready at {kafka.address}", flush=True)
        while kafka.nodes[0].running:
            time.sleep(0.2)
        raise SluiceError(f"Kafka stopped by itself: {kafka.nodes[0].last_complaint()}")
