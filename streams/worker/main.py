"""A worker's process, from its checks at the start to its clean stop."""

import asyncio
import signal
import tempfile
from contextlib import suppress
from dataclasses import dataclass

import uvloop
from aiokafka.errors import KafkaError

from streams import __version__
from streams.kafka.admin import check_topics, pin_partitions
from streams.kafka.connection import Connection
from streams.kafka.header_names import accept_any_header_name
from streams.kafka.patches import patch_aiokafka
from streams.memory import collect_less_often
from streams.worker import logs, web
from streams.worker.tasks import run_together
from streams.worker.worker import Worker

_STOP_TIMEOUT_S = 12


@dataclass(frozen=True)
class Options:
    http_host: str
    http_port: int | None
    session_timeout_s: float
    skip_lost_input: bool
    log_level: str


def run_worker(connection: Connection, options: Options) -> None:
    """Return after SIGINT or SIGTERM. Raise `SluiceError` for what an operator must mend.

    Either way Faust's thread is still there afterwards, so end the process with `os._exit`.
    """
    patch_aiokafka()
    accept_any_header_name()
    collect_less_often()
    asyncio.set_event_loop_policy(uvloop.EventLoopPolicy())  # For the consumer's thread too.
    asyncio.new_event_loop().run_until_complete(_until_signalled(connection, options))


async def _until_signalled(connection: Connection, options: Options) -> None:
    signalled = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, signalled.set)
    try:
        await run_together(signalled.wait(), _work(connection, options))
    except KafkaError as error:
        raise connection.failure(error) from error


async def _work(connection: Connection, options: Options) -> None:
    listener = web.listen(options.http_host, options.http_port)
    partitions = await check_topics(connection)
    await connection.require_group(connection.prefix)
    await pin_partitions(connection, partitions)
    logs.configure(options.log_level)
    logs.info("starting", version=__version__, brokers=connection.brokers, prefix=connection.prefix)
    with tempfile.TemporaryDirectory(prefix="sluice-") as directory:
        worker = Worker(
            connection, partitions, directory, options.session_timeout_s, options.skip_lost_input
        )
        async with web.serving(worker, listener):
            try:
                await worker.run()
            finally:
                with suppress(TimeoutError):
                    await asyncio.wait_for(worker.stop(), _STOP_TIMEOUT_S)
                logs.info("stopped")
