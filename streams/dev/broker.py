"""Real Apache Kafka on loopback, with no container: jgo fetches the jars and Java runs them."""

import fcntl
import os
import re
import shutil
import socket
import subprocess
import time
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Self

import jgo
from jgo.config import GlobalSettings

from streams.dev.process import LOOPBACK, Child, free_port
from streams.errors import SluiceError

KAFKA_VERSION = "4.3.1"
_COORDINATES = f"org.apache.kafka:kafka_2.13:{KAFKA_VERSION}+org.slf4j:slf4j-simple:1.7.36"
_CLUSTER_ID = "c2x1aWNlZ2F0ZS1sb2NhbA"
_MIN_JAVA = 17
_START_TIMEOUT_S = 180
_READY_LINE = b"Kafka Server started"
_JVM_OPTIONS = (
    "-Xmx1g",
    # The optimising compiler and G1 cost a small machine more than they give back.
    "-XX:TieredStopAtLevel=1",
    "-XX:+UseSerialGC",
    "-Dorg.slf4j.simpleLogger.showDateTime=true",
    "-Dorg.slf4j.simpleLogger.dateTimeFormat=HH:mm:ss.SSS",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    "-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info",
)


class Node:
    """One Kafka process. Its data stays, so it can be stopped, killed and started again."""

    def __init__(self, directory: Path, port: int, properties: Mapping[str, object]) -> None:
        self.directory = directory
        self.port = port
        self.properties = {**properties, "log.dirs": directory / "data"}
        self.log = directory / "kafka.log"
        self._config = directory / "server.properties"
        self._child: Child | None = None

    @property
    def running(self) -> bool:
        return self._child is not None and self._child.running

    def launch(self, format_arguments: Sequence[str] = ()) -> None:
        """Start the process, without waiting for it to answer."""
        _require_free(self.port)
        try:
            self.directory.mkdir(parents=True, exist_ok=True)
            self._config.write_text("".join(f"{k}={v}\n" for k, v in self.properties.items()))
            self.log.write_bytes(b"")
        except OSError as error:
            raise SluiceError(f"cannot write to {self.directory}: {error.strerror}") from error
        if not (self.directory / "data" / "meta.properties").exists():
            self._format(format_arguments)
        self._child = Child([*_java_command(), "kafka.Kafka", str(self._config)], self.log)

    def wait_until_ready(self) -> None:
        deadline = time.monotonic() + _START_TIMEOUT_S
        while _READY_LINE not in self.log.read_bytes():
            if not self.running or time.monotonic() > deadline:
                raise SluiceError(f"Kafka did not start: {self.last_complaint()}")
            time.sleep(0.05)

    def stop(self) -> None:
        if self._child:
            self._child.stop()

    def kill(self) -> None:
        if self._child:
            self._child.kill()

    def last_complaint(self) -> str:
        lines = self.log.read_text(errors="replace").splitlines()
        complaints = [line for line in lines if re.search("Exception|Error|ERROR", line)]
        return (complaints or lines or ["its log is empty"])[-1].strip()

    def _format(self, arguments: Sequence[str]) -> None:
        tool = ["kafka.tools.StorageTool", "format", "-t", _CLUSTER_ID, "-c", str(self._config)]
        child = Child([*_java_command(), *tool, *arguments], self.log)
        try:
            if child.process.wait() != 0:
                raise SluiceError(f"cannot format {self.directory}: {self.last_complaint()}")
        finally:
            child.kill()


class LocalKafka:
    """A Kafka cluster under `directory`, which answers inside a `with` block.

    One broker is its own controller. Several get a separate one, so that any of them can fail.
    `listeners` maps further listeners' names to their security protocols; see `address_of`.
    `properties` override the brokers' settings, and `format_arguments` go to `kafka-storage`.
    """

    def __init__(
        self,
        directory: Path,
        *,
        port: int | None = None,
        size: int = 1,
        listeners: Mapping[str, str] | None = None,
        properties: Mapping[str, object] | None = None,
        format_arguments: Sequence[str] = (),
    ) -> None:
        protocols = {"PLAINTEXT": "PLAINTEXT", **(listeners or {})}
        self._format_arguments = format_arguments
        self._ports = [{name: free_port() for name in protocols} for _ in range(size)]
        if port is not None:
            self._ports[0]["PLAINTEXT"] = port
        controller = {"CONTROLLER": free_port()}
        shared = _shared_properties(size, protocols, controller["CONTROLLER"])
        shared |= properties or {}

        def node(node_id: int, roles: str, ports: dict[str, int]) -> Node:
            own = {"node.id": node_id, "process.roles": roles, **_listener_properties(ports)}
            first_port = next(iter(ports.values()))
            return Node(directory.absolute() / f"node-{node_id}", first_port, shared | own)

        if size == 1:
            self.brokers = {0: node(0, "broker,controller", self._ports[0] | controller)}
            self.nodes = [self.brokers[0]]
        else:
            self.brokers = {n: node(n, "broker", ports) for n, ports in enumerate(self._ports, 1)}
            self.nodes = [node(0, "controller", controller), *self.brokers.values()]

    @property
    def address(self) -> str:
        """What `--brokers` takes."""
        return self.address_of("PLAINTEXT")

    def address_of(self, listener: str) -> str:
        return ",".join(f"{LOOPBACK}:{ports[listener]}" for ports in self._ports)

    def start(self) -> None:
        """Start every node that is not running, and wait until they answer."""
        stopped = [node for node in self.nodes if not node.running]
        for node in stopped:
            node.launch(self._format_arguments)
        for node in stopped:
            node.wait_until_ready()

    def stop(self) -> None:
        for node in reversed(self.nodes):
            node.stop()

    def kill(self) -> None:
        for node in self.nodes:
            node.kill()

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()


def _shared_properties(
    size: int, protocols: Mapping[str, str], controller_port: int
) -> dict[str, object]:
    replicas = min(size, 3)
    protocol_map = {"CONTROLLER": "PLAINTEXT", **protocols}
    return {
        "controller.quorum.voters": f"0@{LOOPBACK}:{controller_port}",
        "controller.listener.names": "CONTROLLER",
        "inter.broker.listener.name": "PLAINTEXT",
        "listener.security.protocol.map": ",".join(f"{k}:{v}" for k, v in protocol_map.items()),
        "auto.create.topics.enable": "false",
        "offsets.topic.num.partitions": 3,
        "offsets.topic.replication.factor": replicas,
        "transaction.state.log.num.partitions": 3,
        "transaction.state.log.replication.factor": replicas,
        "transaction.state.log.min.isr": min(replicas, 2),
        "group.initial.rebalance.delay.ms": 0,
        "group.min.session.timeout.ms": 1000,
        "log.cleaner.dedupe.buffer.size": 32 << 20,
    }


def _listener_properties(ports: Mapping[str, int]) -> dict[str, object]:
    listeners = ",".join(f"{name}://{LOOPBACK}:{port}" for name, port in ports.items())
    return {"listeners": listeners, "advertised.listeners": listeners}


def _require_free(port: int) -> None:
    try:
        socket.create_server((LOOPBACK, port)).close()
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise SluiceError(f"cannot listen on {LOOPBACK}:{port}: {reason}") from error


@cache
def _java_command() -> tuple[str, ...]:
    return (_find_java(), *_JVM_OPTIONS, "-cp", os.pathsep.join(map(str, _fetch_jars())))


def _find_java() -> str:
    home = os.environ.get("JAVA_HOME")
    for java in filter(None, [home and shutil.which(f"{home}/bin/java"), shutil.which("java")]):
        banner = subprocess.run([java, "-version"], capture_output=True, text=True).stderr
        if (major := re.search(r'version "(\d+)', banner)) and int(major[1]) >= _MIN_JAVA:
            return java
    raise SluiceError(
        f"Kafka needs Java {_MIN_JAVA} or later, and none is in JAVA_HOME or on the PATH; "
        "install it with `apt install default-jre-headless` or `brew install openjdk`"
    )


def _fetch_jars() -> list[Path]:
    cache_directory = Path(GlobalSettings.load().cache_dir)
    try:
        cache_directory.mkdir(parents=True, exist_ok=True)
        with (cache_directory / "sluicegate.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)  # Another process may be half way through them.
            return list(jgo.build(_COORDINATES).all_jars)
    except (OSError, RuntimeError) as error:
        raise SluiceError(f"cannot fetch the jars of Kafka {KAFKA_VERSION}: {error}") from error
