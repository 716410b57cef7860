"""The options of every command that talks to Kafka."""

from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from streams.kafka.connection import Connection

DEFAULT_BROKERS = "localhost:9092"
DEFAULT_PREFIX = "sluice"

BrokersOption = Annotated[
    str,
    typer.Option(
        "--brokers",
        envvar="SLUICE_BROKERS",
        metavar="HOST:PORT",
        help="Kafka's address, or several with commas between them.",
    ),
]
PrefixOption = Annotated[
    str,
    typer.Option("--prefix", envvar="SLUICE_PREFIX", help="Starts every topic and group name."),
]


def connect(brokers: str, prefix: str) -> "Connection":
    """The settings for these options and this environment. Nothing is opened yet."""
    from streams.kafka.connection import Connection

    return Connection.from_environment(brokers, prefix)
