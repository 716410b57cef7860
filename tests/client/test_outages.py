"""Brokers that are not there, or go away."""

import asyncio
import json
from contextlib import ExitStack

import pytest

from streams.dev.broker import LocalKafka
from streams.dev.process import free_port
from streams.events.inputs import Tick
from streams.kafka.client import Connection, Unreachable, follow, publisher
from tests.support.broker import new_topics
from tests.support.commands import sluice
from tests.support.wire import read_topic


@pytest.mark.parametrize("command", ["publish -", "apply -f -", "tail", "doctor"])
def test_an_unreachable_broker_is_one_line_with_its_address(command):
    nowhere = Connection(f"127.0.0.1:{free_port()}")
    result = sluice(nowhere, *command.split(), stdin="kind: Namespace\nmetadata: {name: a}")
    (line,) = result.stderr.splitlines()
    assert line.startswith(f"error: cannot reach Kafka at {nowhere.brokers}: connection refused")
    assert (result.returncode, result.stdout) == (1, "")


def test_clients_ride_out_a_restart_and_give_up_on_a_broker_that_stays_away(tmp_path):
    kafka = LocalKafka(tmp_path, listeners={"ASTRAY": "PLAINTEXT"})
    settings, astray = kafka.nodes[0].properties, kafka.address_of("ASTRAY")
    closed = f"127.0.0.1:{free_port()}"
    settings["advertised.listeners"] = settings["advertised.listeners"].replace(astray, closed)

    async def across_a_restart(connection):
        async with publisher(connection, timeout_s=180) as out:
            for n in range(3_000):
                await out.send(Tick(id=n))
                await asyncio.sleep(0)
                if n == 1_000:
                    kafka.kill()
            await asyncio.to_thread(kafka.start)

    async def until_it_is_gone(connection):
        async with (
            publisher(connection, timeout_s=3) as out,
            follow(connection, timeout_s=3) as outputs,
        ):
            kafka.kill()
            with pytest.raises(Unreachable, match=connection.brokers):
                await anext(outputs)
            try:
                await out.publish(Tick())
            finally:
                assert out.confirmed == 0

    with ExitStack() as stack:
        stack.callback(kafka.kill)
        kafka.start()
        with pytest.raises(Unreachable, match=f"sends its clients to {closed}"):
            asyncio.run(Connection(astray).check())
        connection = new_topics(kafka.address)
        asyncio.run(across_a_restart(connection))
        assert [json.loads(r.value)["id"] for r in read_topic(connection, "config")] == [
            *range(3_000)
        ]
        with pytest.raises(Unreachable, match=f"{connection.brokers} confirmed nothing for 3 s"):
            asyncio.run(until_it_is_gone(connection))
