"""`sluice worker`."""

import os
import signal
import sys
import traceback
from enum import StrEnum
from typing import Annotated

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


class LogLevel(StrEnum):
    DEBUG = "debug"
    INFO = "info"
    WARNING = "warning"
    ERROR = "error"


def command(
    brokers: BrokersOption = DEFAULT_BROKERS,
    prefix: PrefixOption = DEFAULT_PREFIX,
    http_port: Annotated[
        int | None,
        typer.Option(
            min=0,
            max=65535,
            show_default="6066, or else any free one",
            help="Serves /healthz, /readyz and /metrics.",
        ),
    ] = None,
    http_host: Annotated[str, typer.Option(help="The address to serve them on.")] = "127.0.0.1",
    session_timeout: Annotated[
        float,
        typer.Option(
            min=1, max=30, metavar="SECONDS", help="A worker silent for this long loses its shards."
        ),
    ] = 6,
    skip_lost_input: Annotated[
        bool,
        typer.Option("--skip-lost-input", help="Go on past input that expired before it was read."),
    ] = False,
    log_level: Annotated[LogLevel, typer.Option(help="Logs are JSON lines.")] = LogLevel.INFO,
) -> None:
    """Decide, until SIGINT or SIGTERM. Workers with one prefix share the clusters."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: os._exit(0))  # Until there is something to wind down.
    from streams.worker.main import Options, run_worker

    options = Options(http_host, http_port, session_timeout, skip_lost_input, log_level)
    connection = connect(brokers, prefix)
    status = 1
    try:
        run_worker(connection, options)
        status = 0
    except SluiceError as error:
        complain("error", str(error))
    except Exception:
        traceback.print_exc()
    finally:
        sys.stderr.flush()
        os._exit(status)
