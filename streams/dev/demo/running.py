"""Starts the demo's processes, and joins the simulated cluster to them through the client."""

import asyncio
import os
import random
import socket
import sys
import time
from collections.abc import AsyncGenerator, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from streams.dev.broker import LocalKafka
from streams.dev.demo.script import play
from streams.dev.demo.simulation import Caption, Simulation
from streams.dev.process import LOOPBACK, Child, free_port
from streams.errors import SluiceError
from streams.events.files import read_events
from streams.events.outputs import GangWaiting, Output
from streams.kafka.client import Connection, Opaque, follow, publisher

MANIFESTS = Path(__file__).with_name("cluster.yaml")


class Services:
    """Kafka, a worker and the console, each in a process of its own."""

    def __init__(self, kafka: LocalKafka, directory: Path, stack: ExitStack) -> None:
        self.connection = Connection(kafka.address)
        self._kafka = kafka
        self._directory = directory
        self._stack = stack
        self._children: dict[str, Child] = {}

    def start(self, command: str, http_port: int) -> None:
        # The user's settings are for some other Kafka.
        env = {name: value for name, value in os.environ.items() if not name.startswith("SLUICE_")}
        options = ["--brokers", self.connection.brokers, "--http-port", str(http_port)]
        child = Child(
            [sys.executable, "-P", "-m", "streams", command, *options],
            self._directory / f"{command}.log",
            env | {"TMPDIR": str(self._directory)},
        )
        self._children[command] = child
        self._stack.callback(child.kill)

    async def wait_until_serving(self, http_port: int) -> None:
        while True:
            self.require_running()
            with socket.socket() as probe:
                if probe.connect_ex((LOOPBACK, http_port)) == 0:
                    return
            await asyncio.sleep(0.1)

    def require_running(self) -> None:
        if not (node := self._kafka.nodes[0]).running:
            raise SluiceError(f"Kafka stopped by itself: {node.last_complaint()}")
        for name, child in self._children.items():
            if not child.running:
                *_, last_words = "it said nothing", *child.log.read_text().splitlines()
                raise SluiceError(f"the {name} stopped by itself: {last_words}")


@contextmanager
def kafka_in(directory: Path, port: int) -> Iterator[Services]:
    """At the end everything is killed: nothing that it holds is worth waiting for."""
    with ExitStack() as stack:
        kafka = LocalKafka(directory, port=port)
        stack.callback(kafka.kill)
        kafka.start()
        yield Services(kafka, directory, stack)


def choose_port(asked: int | None, usual: int) -> int:
    try:
        socket.create_server((LOOPBACK, asked or usual)).close()
    except OSError as error:
        if asked:
            reason = os.strerror(error.errno or 0)
            raise SluiceError(f"cannot listen on {LOOPBACK}:{asked}: {reason}") from error
        return free_port()
    return asked or usual


async def simulate(
    services: Services, cluster: Simulation
) -> AsyncGenerator[list[Caption | Output], None]:
    """Run the cluster for ever, and yield what there is to show, a few times a second."""
    cluster.start(play(cluster, random.Random()))
    async with (
        publisher(services.connection, ordered=True) as out,
        follow(services.connection) as outputs,
    ):
        await out.publish(*(envelope for _, envelope in read_events(MANIFESTS)))
        while True:
            services.require_running()
            happened = cluster.advance(time.monotonic())
            await out.publish(*(event for event in happened if not isinstance(event, Caption)))
            decided = [output for output in await outputs.poll() if not isinstance(output, Opaque)]
            for output in decided:
                cluster.obey(output)
            shown = [o for o in decided if cluster.touring or not isinstance(o, GangWaiting)]
            yield [*(caption for caption in happened if isinstance(caption, Caption)), *shown]
