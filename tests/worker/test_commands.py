"""`sluice broker` and `sluice topics create`, and what they say when something is wrong."""

import asyncio
import os
import socket
import subprocess

import psutil
import pytest

from streams.dev.process import Child, free_port
from streams.errors import UsageError
from streams.kafka import connection as connection_module
from streams.kafka import topics
from streams.kafka.admin import describe_topics
from streams.kafka.connection import Connection, Unreachable
from tests.support.broker import wait_for, wait_for_log
from tests.support.commands import SLUICE
from tests.support.wire import Sender, admin_client, configure_topic, read_topic


def sluice(*arguments, **env):
    command = [*SLUICE, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | env)


def on(connection):
    return ["--brokers", connection.brokers, "--prefix", connection.prefix]


def the_error(result):
    [line] = result.stderr.splitlines()
    assert result.returncode == 1 and line.startswith("error: ")
    return line


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_the_broker_keeps_its_data_and_leaves_no_process_however_it_ends(tmp_path):
    port = free_port()
    where = on(Connection(f"127.0.0.1:{port}"))
    for end, status, verb in [(Child.stop, 0, "created"), (Child.kill, -9, "checked")]:
        command = [*SLUICE, "broker", "--port", str(port), "--data", str(tmp_path / "data")]
        broker = Child(command, tmp_path / f"{verb}.log")
        try:
            wait_for_log(broker, "is ready")
            assert sluice("topics", "create", *where).stdout.startswith(f"{verb} sluice.config")
            descendants = psutil.Process(broker.process.pid).children(recursive=True)
        finally:
            ended_with = end(broker)
        assert ended_with == status, broker.log.read_text()
        assert descendants
        wait_for(lambda d=descendants: all(map(is_gone, d)), "the processes to end")


def test_a_chosen_port_is_kept_for_its_server():
    chosen = [free_port() for _ in range(100)]
    for _ in range(1000):
        with socket.create_server(("127.0.0.1", 0)) as stranger:
            assert stranger.getsockname()[1] not in chosen
    for port in chosen:
        socket.create_server(("127.0.0.1", port)).close()


def test_the_broker_says_what_it_lacks(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = sluice("broker", "--port", taken.getsockname()[1])
    assert result.returncode == 1 and "Address already in use" in result.stderr
    result = sluice("broker", "--port", free_port(), PATH=str(tmp_path), JAVA_HOME="")
    assert result.returncode == 1 and "apt install default-jre-headless" in result.stderr


def test_missing_topics_are_created_like_those_that_exist(broker, prefix):
    connection = Connection(broker.address, prefix)
    assert "sluice topics create" in the_error(sluice("worker", "--http-port", 0, *on(connection)))
    assert sluice("topics", "create", "--partitions", 3, *on(connection)).returncode == 0
    admin = admin_client(connection)
    admin.delete_topics([f"{prefix}.pods"])[f"{prefix}.pods"].result(60)
    wait_for(lambda: "pods" not in asyncio.run(describe_topics(connection)))

    again = sluice("topics", "create", SLUICE_BROKERS=broker.address, SLUICE_PREFIX=prefix)
    created = [line for line in again.stdout.splitlines() if line.startswith("created")]
    assert created == [f"created {prefix}.pods (partitions: 3, replicas: 1)"]
    found = asyncio.run(describe_topics(connection))
    assert found["journal"].config["retention.ms"] == "-1"
    assert found["table.queue_usage"].config["cleanup.policy"] == "compact"
    other = sluice("topics", "create", "--partitions", 5, *on(connection))
    assert "have 3 partitions, not 5" in the_error(other)


def test_a_setting_that_would_break_the_guarantee_is_refused(connection):
    configure_topic(connection, "journal", {"cleanup.policy": "compact"})
    config = lambda: asyncio.run(describe_topics(connection))["journal"].config  # noqa: E731
    wait_for(lambda: config()["cleanup.policy"] == "compact")
    for command in (["topics", "create"], ["worker", "--http-port", 0]):
        assert "--add-config cleanup.policy=delete" in the_error(sluice(*command, *on(connection)))


def test_clusters_lie_where_a_java_producer_puts_them(connection):
    names = [f"cluster-{n}" for n in range(40)] + ["é", "集群", "x" * 500]
    Sender(connection).send({"type": "tick", "cluster": name} for name in names)
    found = {record.key.decode(): record.partition for record in read_topic(connection, "config")}
    assert found == {name: topics.partition_of(name, 2) for name in names}


@pytest.mark.parametrize(
    "command", [["topics", "create"], ["worker", "--http-port", 0], ["resume"]]
)
def test_an_unreachable_broker_is_one_line_with_its_address(command):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        assert address in the_error(sluice(*command, "--brokers", address))


def test_a_server_that_never_answers_is_given_up(monkeypatch):
    monkeypatch.setattr(connection_module, "_CONNECT_TIMEOUT_S", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        connection = Connection(f"127.0.0.1:{silent.getsockname()[1]}")
        with pytest.raises(Unreachable, match="no answer"):
            asyncio.run(connection.check())


def test_a_password_comes_from_a_file_and_is_never_shown(tmp_path):
    (tmp_path / "password").write_text("hunter2\n")
    environment = {
        "SLUICE_SASL_MECHANISM": "scram-sha-512",
        "SLUICE_SASL_USERNAME": "worker",
        "SLUICE_SASL_PASSWORD_FILE": str(tmp_path / "password"),
    }
    connection = Connection.from_environment("kafka:9093", "sluice", environment)
    assert connection.client_options()["sasl_plain_password"] == "hunter2"
    assert "hunter2" not in repr(connection)
    with pytest.raises(UsageError) as refusal:
        Connection("sasl://worker:hunter2@kafka:9093")
    assert "hunter2" not in str(refusal.value)
