"""`sluice demo`."""

import tempfile
from contextlib import aclosing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from streams.cli.signals import run_until_signalled, until_signalled

if TYPE_CHECKING:
    from rich.console import Console

    from streams.dev.demo.running import Services

_KAFKA_PORT = 9092
_CONSOLE_PORT = 8080


def command(
    port: Annotated[
        int | None,
        typer.Option(
            min=1, max=65535, show_default=f"{_KAFKA_PORT}, or any free one", help="Kafka's port."
        ),
    ] = None,
    http_port: Annotated[
        int | None,
        typer.Option(
            min=1,
            max=65535,
            show_default=f"{_CONSOLE_PORT}, or any free one",
            help="The console's port.",
        ),
    ] = None,
) -> None:
    """Run Kafka, a worker, the console and a simulated cluster, until Ctrl-C. Needs Java 17."""
    with until_signalled(), tempfile.TemporaryDirectory(prefix="sluice-demo-") as directory:
        from rich.console import Console

        from streams.dev.demo.running import choose_port, kafka_in

        terminal = Console(highlight=False, markup=False)
        port, http_port = choose_port(port, _KAFKA_PORT), choose_port(http_port, _CONSOLE_PORT)
        terminal.print("Starting Apache Kafka (the first start fetches 44 MiB)")
        with kafka_in(Path(directory), port) as services:
            run_until_signalled(_demonstrate(services, http_port, terminal))
        terminal.print("Stopped Kafka, the worker and the console.")


async def _demonstrate(services: "Services", http_port: int, terminal: "Console") -> None:
    from streams.cli.demo_screen import screen
    from streams.dev.demo.running import simulate
    from streams.dev.demo.simulation import Simulation
    from streams.dev.process import LOOPBACK, free_port
    from streams.kafka.admin import create_topics

    terminal.print("Starting a worker and the console")
    await create_topics(services.connection, partitions=1)
    worker_port = free_port()
    services.start("worker", worker_port)
    services.start("console", http_port)
    await services.wait_until_serving(worker_port)
    console_url = f"http://{LOOPBACK}:{http_port}"
    brokers = services.connection.brokers
    flag = "" if brokers.endswith(f":{_KAFKA_PORT}") else f" --brokers {brokers}"
    terminal.print(
        f"\n  console   {console_url}"
        f"\n  metrics   http://{LOOPBACK}:{worker_port}/metrics"
        f"\n  Kafka     {brokers}"
        f"\n  try       sluice explain sweep{flag}",
        soft_wrap=True,
    )
    cluster = Simulation()
    with screen(terminal, cluster, console_url) as shown:
        async with aclosing(simulate(services, cluster)) as steps:
            async for news in steps:
                shown.show(news)
