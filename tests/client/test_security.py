"""Every way in, on one broker, with each command under the least role that is documented for it."""

import asyncio
import json
import re
from pathlib import Path

import pytest
import uvloop
from aiokafka import TopicPartition

from streams.dev.process import free_port
from streams.errors import SluiceError, UsageError
from streams.events.inputs import Tick
from streams.kafka.client import Connection, follow, publisher
from tests.support.broker import wait_for
from tests.support.commands import answer, as_lines, json_lines, sluice, start_sluice
from tests.support.kubernetes import running_control_plane
from tests.support.secured import ADMIN, PASSWORD, USERS, secured_kafka
from tests.support.workers import WorkerProcess

pytestmark = pytest.mark.xdist_group("secured")

POOL = "kind: ResourcePool\nmetadata: {name: /a}\nspec: {resources: {cpu: {reservation: 1}}}\n"
NODE = {"type": "node.updated", "name": "n", "allocatable": {"cpu": 4}}
GANG = {"type": "gang.submitted", "gang": "g", "pool": "/a", "tasks": [{"requests": {"cpu": 1}}]}


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    with secured_kafka(tmp_path_factory.mktemp("secured")) as secured:
        succeed(
            secured.at("MUTUAL"),
            "topics",
            "create",
            "--partitions",
            2,
            env=secured.certificate(ADMIN),
        )
        yield secured


def succeed(connection, *arguments, **options):
    result = sluice(connection, *arguments, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    assert PASSWORD not in result.stdout + result.stderr
    return result.stdout


def connect(secured, listener, env):
    return Connection.from_environment(secured.at(listener).brokers, environment=env)


def refusal(work):
    with pytest.raises(SluiceError) as caught:
        asyncio.run(asyncio.wait_for(work, 120))
    message = str(caught.value)
    assert "\n" not in message and PASSWORD not in message
    return message


async def send_tick(connection):
    async with publisher(connection) as out:
        await out.publish(Tick(cluster="other"))


async def first_admission(connection, **options):
    async with asyncio.timeout(120), follow(connection, **options) as outputs:
        return await anext(o.gang async for o in outputs if o.type == "gang.admitted")


@pytest.fixture(scope="module")
def deciding(secured):
    """Two workers, one with a password from a file and one with a certificate, admit a gang."""
    (secret := secured.directory / "password").write_text(PASSWORD + "\n")
    from_file = secured.password("sluice-worker", "SCRAM-SHA-512", "") | secured.trusting()
    ways = {
        "SASLTLS": from_file | {"SLUICE_SASL_PASSWORD_FILE": str(secret)},
        "MUTUAL": secured.certificate("sluice-worker"),
    }
    workers = [
        WorkerProcess(secured.at(way), secured.directory / way, "--log-level", "debug", env=env)
        for way, env in ways.items()
    ]
    try:
        wait_for(lambda: all(len(worker.shards()) == 1 for worker in workers), "a shard each")
        operator = secured.password("sluice-operator", "PLAIN") | secured.trusting()
        succeed(
            secured.at("SASLTLS"), "apply", "-f", "-", "--timeout", 120, stdin=POOL, env=operator
        )
        producer = secured.password("sluice-producer", "SCRAM-SHA-256")
        succeed(secured.at("SASL"), "publish", "-", stdin=as_lines(NODE, GANG), env=producer)
        executor = connect(secured, "MUTUAL", secured.certificate("sluice-executor"))
        assert asyncio.run(first_admission(executor, name="executor")) == "g"
        yield workers
    finally:
        for worker in workers:
            worker.kill()


def test_workers_commit_and_log_no_secret_even_when_debugging(deciding):
    for worker in deciding:
        worker.wait_until_ready()
        assert PASSWORD not in worker.log.read_text() + worker.get("/metrics")[1]


@pytest.mark.parametrize(
    ("role", "command", "expected"),
    [
        ("auditor", "doctor", "2 running"),
        ("auditor", "journal export", "gang.submitted"),
        ("auditor", "replay --verify", ""),
        ("auditor", "status", "/a"),
        ("auditor", "explain g", "admitted"),
        ("auditor", "whatif -f {pool}", ""),
        ("auditor", "report {tmp}/report.html", ""),
        ("auditor", "apply --dry-run -f {pool}", "accepted"),
        ("operator", "resume", "is deciding"),
    ],
)
def test_a_role_may_run_its_commands(secured, deciding, tmp_path, role, command, expected):
    (pool := tmp_path / "pool.yaml").write_text(POOL)
    arguments = [word.format(pool=pool, tmp=tmp_path) for word in command.split()]
    env = secured.password(f"sluice-{role}", "SCRAM-SHA-512") | secured.trusting()
    assert expected in succeed(secured.at("SASLTLS"), *arguments, env=env)


def test_an_auditor_may_tail(secured, deciding, tmp_path):
    env = secured.certificate("sluice-auditor")
    tail = start_sluice(secured.at("MUTUAL"), tmp_path / "log", "tail", "--from-start", env=env)
    try:
        wait_for(lambda: json_lines(tail.log.read_text()) or not tail.running, "an output")
    finally:
        assert tail.stop() == 0, tail.log.read_text()


def test_an_auditor_may_serve_the_console(secured, deciding, tmp_path):
    env, port = secured.certificate("sluice-auditor"), free_port()
    console = start_sluice(
        secured.at("MUTUAL"), tmp_path / "log", "console", "--http-port", port, env=env
    )
    try:
        wait_for(
            lambda: b'"default"' in answer(f"http://127.0.0.1:{port}/api/v1/clusters"),
            "the cluster",
        )
    finally:
        assert console.stop() == 0
    assert PASSWORD not in console.log.read_text()


def test_a_bridge_may_publish_a_job_and_resume_it(secured, deciding, tmp_path):
    env = secured.password("sluice-bridge", "SCRAM-SHA-512") | secured.trusting()
    container = {"name": "c", "image": "none", "resources": {"requests": {"cpu": "1"}}}
    pod = {"spec": {"restartPolicy": "Never", "containers": [container]}}
    job = {"apiVersion": "batch/v1", "kind": "Job", "spec": {"suspend": True, "template": pod}}
    job["metadata"] = {"name": "j", "annotations": {"sluicegate/pool": "/a"}}
    with running_control_plane() as kubernetes:
        kubernetes.kubectl("create", "-f", "-", stdin=json.dumps(job))
        options = ["--kubeconfig", kubernetes.kubeconfig]
        bridge = start_sluice(secured.at("SASLTLS"), tmp_path / "log", "kube", *options, env=env)

        def resumed():
            assert bridge.running, bridge.log.read_text()
            return (
                kubernetes.kubectl("get", "job", "j", "-o", "jsonpath={.spec.suspend}") == "false"
            )

        try:
            wait_for(resumed, "the Job to be resumed")
        finally:
            assert bridge.stop() == 0
    assert PASSWORD not in bridge.log.read_text()


def test_tls_alone_works(secured):
    asyncio.run(send_tick(connect(secured, "TLS", secured.trusting())))


def test_a_consumer_closes_over_tls_without_waiting_for_its_fetch(secured):
    connection = connect(secured, "TLS", secured.trusting())
    ten_minutes = {"fetch_max_wait_ms": 600_000, "request_timeout_ms": 700_000}

    async def leave_while_fetching():
        async with (
            asyncio.timeout(None) as deadline,
            connection.consumer(**ten_minutes) as consumer,
        ):
            consumer.assign([place := TopicPartition(connection.topic("held"), 0)])
            await consumer.position(place)
            await consumer.getmany(timeout_ms=300)
            deadline.reschedule(asyncio.get_running_loop().time() + 25)  # TLS gives up after 30 s.

    uvloop.run(leave_while_fetching())


def test_an_auditor_may_not_write_nor_a_producer_read(secured):
    auditor = connect(secured, "MUTUAL", secured.certificate("sluice-auditor"))
    producer = connect(secured, "MUTUAL", secured.certificate("sluice-producer"))
    assert "docs/security.md" in refusal(send_tick(auditor))
    assert "docs/security.md" in refusal(first_admission(auditor, name="executor"))
    assert "this user may not see it" in refusal(first_admission(producer))


def test_a_worker_without_its_acls_stops_and_says_so(secured, start_worker):
    worker = start_worker(secured.at("MUTUAL"), env=secured.certificate("sluice-auditor"))
    status, last_line = worker.wait_for_exit()
    assert (status, "docs/security.md" in last_line) == (1, True), last_line


def test_each_wrong_setting_is_named(secured):
    trust, user = secured.trusting(), "sluice-auditor"
    cases = [
        ("SASLTLS", trust | secured.password(user, "PLAIN", PASSWORD + "!"), "name or password"),
        ("SASL", secured.password(user, "SCRAM-SHA-256", PASSWORD + "!"), "name or password"),
        ("SASL", secured.password("nobody", "SCRAM-SHA-256"), "name or password"),
        ("SASL", secured.password(user, "SCRAM-SHA-512"), "SLUICE_SASL_MECHANISM"),
        ("SASL", {}, "SLUICE_SASL"),
        ("TLS", trust | secured.password(user, "PLAIN"), "takes no SASL"),
        ("TLS", {}, "SLUICE_TLS"),
        ("TLS", {"SLUICE_TLS": "true"}, "not trusted"),
        ("TLS", secured.trusting("other-ca"), "not trusted"),
        ("MUTUAL", trust, "SLUICE_TLS"),
        ("PLAINTEXT", trust, "SLUICE_TLS"),
    ]
    for listener, env, cause in cases:
        connection = connect(secured, listener, env)
        message = refusal(connection.check())
        assert connection.brokers in message and cause in message, (listener, message)
        assert PASSWORD not in repr(connection)


def test_the_certificate_must_name_the_host(secured):
    by_name = secured.at("TLS").brokers.replace("127.0.0.1", "localhost")
    connection = Connection.from_environment(by_name, environment=secured.trusting())
    assert "mismatch" in refusal(connection.check())


def test_a_key_that_cannot_be_opened_is_a_wrong_call(secured):
    env = secured.certificate(ADMIN) | {"SLUICE_TLS_KEY_PASSWORD": ""}
    with pytest.raises(UsageError, match="needs SLUICE_TLS_KEY_PASSWORD"):
        connect(secured, "MUTUAL", env)


@pytest.mark.parametrize("command", ["worker --http-port 0", "publish -", "journal export"])
def test_a_wrong_password_is_one_line(secured, command):
    env = secured.password("sluice-worker", "SCRAM-SHA-256", PASSWORD + "!")
    result = sluice(secured.at("SASL"), *command.split(), env=env)
    (line,) = result.stderr.splitlines()
    assert (result.returncode, "name or password" in line, PASSWORD in line) == (1, True, False)


def test_the_manual_lists_the_acls_that_are_tested():
    manual = (Path(__file__).parents[2] / "docs/security.md").read_text()
    listed = {
        (f"sluice-{role}", kind, name, operations)
        for role, kind, names, operations in re.findall(
            r"^\| (\w+) \| (topic|group|transactionalId) \| (.+) \| (.+) \|$", manual, re.MULTILINE
        )
        for name in re.findall("`(.+?)`", names)
    }
    assert listed == {
        (
            user,
            r["type"],
            r["name"] + "*" * (r["patternType"] == "prefix"),
            ", ".join(acl["operations"]),
        )
        for user, acls in USERS.items()
        for acl in acls
        for r in [acl["resource"]]
    }
