"""`sluice console`."""

import os
from contextlib import ExitStack
from typing import TYPE_CHECKING, Annotated

import typer

from streams.cli.history_options import JournalOption
from streams.cli.kafka_options import (
    DEFAULT_BROKERS,
    DEFAULT_PREFIX,
    BrokersOption,
    PrefixOption,
    connect,
)
from streams.cli.signals import run_until_signalled, until_signalled
from streams.memory import collect_less_often

if TYPE_CHECKING:
    from streams.console.source import Source


def command(
    brokers: BrokersOption = DEFAULT_BROKERS,
    prefix: PrefixOption = DEFAULT_PREFIX,
    http_port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free one.")] = 8080,
    http_host: Annotated[
        str, typer.Option(help="Beyond loopback it needs SLUICE_CONSOLE_TOKEN or --behind-proxy.")
    ] = "127.0.0.1",
    behind_proxy: Annotated[
        bool,
        typer.Option("--behind-proxy", help="Only an authenticating proxy can reach the console."),
    ] = False,
    journal: JournalOption = None,
) -> None:
    """Serve a read-only web page of every cluster, until SIGINT or SIGTERM."""
    with until_signalled(), ExitStack() as stack:
        from streams.console.access import Access
        from streams.console.server import serve
        from streams.worker import logs
        from streams.worker.web import listen

        access = Access.of(os.environ, behind_proxy)
        listener = stack.enter_context(listen(http_host, http_port))
        access.require_guard_for(listener)
        logs.configure("info")
        collect_less_often()
        source = _topics(brokers, prefix) if journal is None else _file(journal, stack)
        run_until_signalled(serve(source, access, listener))


def _topics(brokers: str, prefix: str) -> "Source":
    from streams.audit.topics import TopicJournal
    from streams.console.source import Source

    connection = connect(brokers, prefix)
    return Source(f"Kafka at {brokers}", lambda: TopicJournal(connection))


def _file(path: str, stack: ExitStack) -> "Source":
    from streams.audit.files import FileJournal
    from streams.console.source import Source
    from streams.kube.convert import converter

    journal = stack.enter_context(FileJournal(path, converter()))
    journal.clusters()  # A file that cannot be read is an error now, and not on the page.
    return Source(journal.name, lambda: journal)
