"""Where Kafka is and how to authenticate: the settings that every client shares."""

import asyncio
import os
import re
import socket
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from typing import Any, Self

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.conn import create_conn
from aiokafka.errors import (
    GroupAuthorizationFailedError,
    IllegalSaslStateError,
    KafkaConnectionError,
    KafkaError,
    SaslAuthenticationFailed,
    UnsupportedSaslMechanismError,
)
from aiokafka.protocol.group import HeartbeatRequest
from aiokafka.protocol.metadata import MetadataRequest

from streams.errors import SluiceError, UsageError
from streams.kafka.closing import close_admin, close_consumer, close_producer
from streams.kafka.credentials import Sasl, sasl_from, tls_from

_CONNECT_TIMEOUT_S = 8
_START_TIMEOUT_S = 45
_ADDRESS = re.compile(r"(?:\[(?P<ipv6>[0-9a-fA-F:]+)\]|(?P<host>[\w.-]+))(?::(?P<port>\d{1,5}))?")
_PREFIX = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,199}")
_Address = tuple[str, int]
_Step = Callable[[], Awaitable[None]]


class KafkaFailed(SluiceError):
    """A request failed. Trying again may help."""


class Unreachable(KafkaFailed):
    """No broker answered, or none let us in."""


@dataclass(frozen=True)
class Connection:
    brokers: str = "localhost:9092"
    prefix: str = "sluice"
    tls: ssl.SSLContext | None = None
    sasl: Sasl | None = None

    def __post_init__(self) -> None:
        self.addresses()
        if not _PREFIX.fullmatch(self.prefix):
            raise UsageError(
                f"the prefix {self.prefix!r} cannot start a topic's name; "
                "use up to 200 letters, digits, '.', '_' and '-'"
            )

    @classmethod
    def from_environment(
        cls,
        brokers: str | None = None,
        prefix: str | None = None,
        environment: Mapping[str, str] = os.environ,
    ) -> Self:
        """Take TLS, SASL and whatever is not given from the SLUICE_* variables."""
        brokers = environment.get("SLUICE_BROKERS", cls.brokers) if brokers is None else brokers
        prefix = environment.get("SLUICE_PREFIX", cls.prefix) if prefix is None else prefix
        return cls(brokers, prefix, tls_from(environment), sasl_from(environment))

    def topic(self, name: str) -> str:
        return f"{self.prefix}.{name}"

    def addresses(self) -> list[_Address]:
        return [_parse_address(address.strip()) for address in self.brokers.split(",")]

    def client_options(self) -> dict[str, Any]:
        """Keyword arguments for any aiokafka client. They hold the password: never log them."""
        return {"bootstrap_servers": self.brokers, "client_id": "sluicegate", **self._security()}

    async def check(self) -> list[str]:
        """Return the addresses that the brokers advertise.

        Raise `Unreachable`, with the cause, unless one answers within a few seconds. aiokafka's
        own start waits 40 s for each address and then drops the cause.
        """
        answered, metadata = await self._request(MetadataRequest([]))
        advertised = [(host, port) for _, host, port, *_ in metadata.brokers]
        names = [
            f"[{host}]:{port}" if ":" in host else f"{host}:{port}" for host, port in advertised
        ]
        # Clients use the given address only to learn these.
        if advertised and answered not in advertised:
            try:
                await self._first_answer(advertised, MetadataRequest([]))
            except (OSError, KafkaError) as error:
                raise Unreachable(
                    f"Kafka at {self.brokers} sends its clients to {', '.join(names)}, which "
                    "cannot be reached from here; mend its advertised.listeners"
                ) from error
        return names

    async def require_group(self, group_id: str) -> None:
        """Raise unless this user may use the group. A consumer that may not hangs in silence."""
        # Any broker checks the ACL first, and the heartbeat of a stranger changes nothing.
        _, answer = await self._request(HeartbeatRequest(group_id, -1, "sluicegate-check"))
        if answer.error_code == GroupAuthorizationFailedError.errno:
            raise self.failure(GroupAuthorizationFailedError(group_id))

    async def partitions(self) -> dict[str, int]:
        """Of each topic that this user can see, by its name without the prefix."""
        async with self.admin() as admin:
            # Asking for one by name would create it, on a broker that creates topics on demand.
            found = await admin.describe_topics()
        return {
            topic["topic"].removeprefix(self.topic("")): len(topic["partitions"])
            for topic in found
            if topic["topic"].startswith(self.topic("")) and topic["partitions"]
        }

    async def shards(self, *names: str) -> int:
        """The number of partitions. Raise unless these topics exist."""
        partitions = await self.partitions()
        for name in names:
            if name not in partitions:
                raise self.missing(name)
        return partitions[names[0]]

    def missing(self, name: str) -> SluiceError:
        return SluiceError(
            f"the topic {self.topic(name)} does not exist at {self.brokers}, "
            "or this user may not see it; run `sluice topics create`"
        )

    def failure(self, error: KafkaError) -> KafkaFailed:
        if "AuthorizationFailed" in type(error).__name__:
            return KafkaFailed(
                f"Kafka at {self.brokers} refused this user ({error}); "
                "see docs/security.md for the ACLs that it needs"
            )
        return KafkaFailed(f"Kafka at {self.brokers} failed: {error}")

    @asynccontextmanager
    async def admin(self) -> AsyncIterator[AIOKafkaAdminClient]:
        await self.check()
        client = AIOKafkaAdminClient(**self.client_options())
        async with self._running(client.start, lambda: close_admin(client)):
            yield client

    @asynccontextmanager
    async def consumer(self, **options: Any) -> AsyncIterator[AIOKafkaConsumer]:
        """A started consumer of committed records, in no group."""
        await self.check()
        defaults = {"isolation_level": "read_committed", "auto_offset_reset": "earliest"}
        client = AIOKafkaConsumer(**self.client_options() | defaults | options)
        async with self._running(client.start, lambda: close_consumer(client)):
            yield client

    @asynccontextmanager
    async def producer(self, **options: Any) -> AsyncIterator[AIOKafkaProducer]:
        """A started, idempotent producer. Await each send with a deadline: it retries for ever.

        What is still queued when the block ends is dropped.
        """
        await self.check()
        client = AIOKafkaProducer(**self.client_options() | {"enable_idempotence": True} | options)
        async with self._running(client.start, lambda: close_producer(client)):
            yield client

    @asynccontextmanager
    async def _running(self, start: _Step, stop: _Step) -> AsyncIterator[None]:
        try:
            await self._start_in_time(start)
            yield
        except KafkaError as error:
            raise self.failure(error) from error
        finally:
            await stop()

    async def _start_in_time(self, start: _Step) -> None:
        try:
            await asyncio.wait_for(start(), _START_TIMEOUT_S)
        except TimeoutError as error:
            raise Unreachable(
                f"Kafka at {self.brokers} answers, but was not ready in {_START_TIMEOUT_S} s"
            ) from error

    def _security(self) -> dict[str, Any]:
        transport = "SSL" if self.tls else "PLAINTEXT"
        if not self.sasl:
            return {"security_protocol": transport, "ssl_context": self.tls}
        return {
            "security_protocol": f"SASL_{transport}",
            "ssl_context": self.tls,
            "sasl_mechanism": self.sasl.mechanism,
            "sasl_plain_username": self.sasl.username,
            "sasl_plain_password": self.sasl.password,
        }

    async def _request(self, request: Any) -> tuple[_Address, Any]:
        try:
            return await self._first_answer(self.addresses(), request)
        except (OSError, KafkaError) as error:
            raise Unreachable(f"cannot reach Kafka at {self.brokers}: {_explain(error)}") from error

    async def _first_answer(self, addresses: list[_Address], request: Any) -> tuple[_Address, Any]:
        attempts = [asyncio.create_task(self._ask(address, request)) for address in addresses]
        try:
            for attempt in asyncio.as_completed(attempts):
                with suppress(OSError, KafkaError):
                    return await attempt
            return attempts[0].result()
        finally:
            for task in attempts:
                task.cancel()
            await asyncio.gather(*attempts, return_exceptions=True)

    async def _ask(self, address: _Address, request: Any) -> tuple[_Address, Any]:
        async with asyncio.timeout(_CONNECT_TIMEOUT_S):
            link = await create_conn(*address, **self._security())
            try:
                return address, await link.send(request)
            finally:
                link.close()


def _explain(error: Exception) -> str:
    if isinstance(error, TimeoutError):
        return f"no answer in {_CONNECT_TIMEOUT_S} s; check the address and the SLUICE_TLS settings"
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"its certificate is not trusted ({error.verify_message}); see SLUICE_TLS_CA_FILE"
    if isinstance(error, ssl.SSLError):
        return f"TLS failed ({error.reason}); check the SLUICE_TLS settings"
    if isinstance(error, SaslAuthenticationFailed):
        return "it refused the user name or password; check SLUICE_SASL_USERNAME and its password"
    if isinstance(error, UnsupportedSaslMechanismError):
        return "it does not offer this SASL mechanism; check SLUICE_SASL_MECHANISM"
    if isinstance(error, IllegalSaslStateError):
        return "this listener takes no SASL; unset the SLUICE_SASL variables, or use another"
    if isinstance(error, socket.gaierror):
        return f"the host is unknown ({error.strerror}); check --brokers"
    if isinstance(error, ConnectionRefusedError) or "Connect call failed" in str(error):
        return "connection refused; check --brokers, or start one with `sluice broker`"
    if isinstance(error, ConnectionError | KafkaConnectionError):
        return "it closed the connection; check the SLUICE_TLS and SLUICE_SASL settings"
    return str(error)


def _parse_address(address: str) -> _Address:
    match = _ADDRESS.fullmatch(address)
    if not match or not 0 < (port := int(match["port"] or 9092)) < 65536:
        # The text is not repeated, since a URL may hold a password.
        raise UsageError("--brokers takes HOST:PORT, or several with commas between them")
    return match["ipv6"] or match["host"], port
