"""`sluice topics`."""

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

command = typer.Typer(help="Set up the Kafka topics.", no_args_is_help=True)


@command.command()
def create(
    partitions: Annotated[
        int | None,
        typer.Option(
            min=1,
            max=1024,
            show_default="4",
            help="The number of shards, and so of busy workers. It cannot be changed later.",
        ),
    ] = None,
    replicas: Annotated[
        int | None,
        typer.Option(min=1, show_default="one per broker, up to 3", help="Copies of each topic."),
    ] = None,
    brokers: BrokersOption = DEFAULT_BROKERS,
    prefix: PrefixOption = DEFAULT_PREFIX,
) -> None:
    """Create the missing topics and check the others. Safe to repeat."""
    from streams.kafka.admin import create_topics, describe_topics

    connection = connect(brokers, prefix)
    created = asyncio.run(create_topics(connection, partitions, replicas))
    for name, topic in asyncio.run(describe_topics(connection)).items():
        print(
            f"{'created' if name in created else 'checked'} {connection.topic(name)} "
            f"(partitions: {topic.partitions}, replicas: {topic.replicas})"
        )
