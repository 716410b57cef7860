"""Where Kafka is and how to authenticate: the settings that every client shares."""

import asyncio
import os
import re
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.conn import create_conn
from aiokafka.errors import KafkaConnectionError, KafkaError
from aiokafka.protocol.metadata import MetadataRequest

from streams.errors import SluiceError, UsageError

SASL_MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")
_CONNECT_TIMEOUT_S = 8
_ADDRESS = re.compile(r"(?:\[(?P<ipv6>[0-9a-fA-F:]+)\]|(?P<host>[\w.-]+))(?::(?P<port>\d{1,5}))?")
_PREFIX = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,199}")
_Step = Callable[[], Awaitable[None]]


class KafkaFailed(SluiceError):
    """A request failed. Trying again may help."""


class Unreachable(KafkaFailed):
    """No broker answered, or none let us in."""


@dataclass(frozen=True)
class Sasl:
    mechanism: str
    username: str
    password: str = field(repr=False)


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
        return cls(brokers, prefix, _tls_from(environment), _sasl_from(environment))

    def topic(self, name: str) -> str:
        return f"{self.prefix}.{name}"

    def addresses(self) -> list[tuple[str, int]]:
        return [_parse_address(address.strip()) for address in self.brokers.split(",")]

    def client_options(self) -> dict[str, Any]:
        """Keyword arguments for any aiokafka client. They hold the password: never log them."""
        return {"bootstrap_servers": self.brokers, "client_id": "sluicegate", **self._security()}

    async def check(self) -> None:
        """Raise `Unreachable`, with the cause, unless a broker answers within a few seconds.

        aiokafka's own start waits 40 s for each address and then drops the cause.
        """
        attempts = [asyncio.create_task(self._failure_at(*where)) for where in self.addresses()]
        try:
            for attempt in asyncio.as_completed(attempts):
                if (failure := await attempt) is None:
                    return
        finally:
            for task in attempts:
                task.cancel()
        raise Unreachable(f"cannot reach Kafka at {self.brokers}: {failure}")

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
        async with self._running(client.start, client.close):
            yield client

    @asynccontextmanager
    async def consumer(self, **options: Any) -> AsyncIterator[AIOKafkaConsumer]:
        """A started consumer of committed records, in no group."""
        await self.check()
        defaults = {"isolation_level": "read_committed", "auto_offset_reset": "earliest"}
        client = AIOKafkaConsumer(**self.client_options() | defaults | options)
        async with self._running(client.start, client.stop):
            yield client

    @asynccontextmanager
    async def producer(self, **options: Any) -> AsyncIterator[AIOKafkaProducer]:
        """A started, idempotent producer. Its retries never give up, so set a deadline."""
        await self.check()
        client = AIOKafkaProducer(**self.client_options() | {"enable_idempotence": True} | options)
        async with self._running(client.start, client.stop):
            yield client

    @asynccontextmanager
    async def _running(self, start: _Step, stop: _Step) -> AsyncIterator[None]:
        try:
            await start()
            yield
        except KafkaError as error:
            raise self.failure(error) from error
        finally:
            # A client that still has records to send would wait for ever on a lost broker.
            with suppress(TimeoutError):
                await asyncio.wait_for(stop(), _CONNECT_TIMEOUT_S)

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

    async def _failure_at(self, host: str, port: int) -> str | None:
        try:
            async with asyncio.timeout(_CONNECT_TIMEOUT_S):
                link = await create_conn(host, port, **self._security())
                try:
                    await link.send(MetadataRequest([]))
                finally:
                    link.close()
        except (OSError, KafkaError) as error:
            return _explain(error)
        return None


def _explain(error: Exception) -> str:
    if isinstance(error, TimeoutError):
        return f"no answer in {_CONNECT_TIMEOUT_S} s; check the address and the SLUICE_TLS settings"
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"its certificate is not trusted ({error.verify_message}); see SLUICE_TLS_CA_FILE"
    if isinstance(error, ssl.SSLError):
        return f"TLS failed ({error.reason}); check the SLUICE_TLS settings"
    if isinstance(error, ConnectionRefusedError) or "Connect call failed" in str(error):
        return "connection refused; check --brokers, or start one with `sluice broker`"
    if isinstance(error, ConnectionError | KafkaConnectionError):
        return "it closed the connection; check the SLUICE_TLS and SLUICE_SASL settings"
    return str(error)


def _parse_address(address: str) -> tuple[str, int]:
    match = _ADDRESS.fullmatch(address)
    if not match or not 0 < (port := int(match["port"] or 9092)) < 65536:
        # The text is not repeated, since a URL may hold a password.
        raise UsageError("--brokers takes HOST:PORT, or several with commas between them")
    return match["ipv6"] or match["host"], port


def _tls_from(environment: Mapping[str, str]) -> ssl.SSLContext | None:
    ca, cert, key = (environment.get(f"SLUICE_TLS_{n}_FILE") or None for n in ("CA", "CERT", "KEY"))
    switch = environment.get("SLUICE_TLS", "").lower()
    if switch not in ("", "true", "1", "false", "0"):
        raise UsageError("SLUICE_TLS must be true or false")
    if switch in ("false", "0") or not (switch or ca or cert or key):
        return None
    if key and not cert:
        raise UsageError("SLUICE_TLS_KEY_FILE needs SLUICE_TLS_CERT_FILE")
    try:
        context = ssl.create_default_context(cafile=ca)
    except OSError as error:
        raise UsageError(f"cannot load SLUICE_TLS_CA_FILE ({ca}): {error}") from error
    if cert:
        # With no password at all, OpenSSL would prompt for one.
        password = _secret(environment, "SLUICE_TLS_KEY_PASSWORD") or ""
        try:
            context.load_cert_chain(cert, key, password)
        except OSError as error:
            raise UsageError(
                f"cannot load SLUICE_TLS_CERT_FILE ({cert}) with its key ({key or cert}): {error}; "
                "both must be PEM, and an encrypted key needs SLUICE_TLS_KEY_PASSWORD"
            ) from error
    return context


def _sasl_from(environment: Mapping[str, str]) -> Sasl | None:
    mechanism = environment.get("SLUICE_SASL_MECHANISM", "").upper()
    username = environment.get("SLUICE_SASL_USERNAME")
    password = _secret(environment, "SLUICE_SASL_PASSWORD")
    if not (mechanism or username or password):
        return None
    if mechanism not in SASL_MECHANISMS:
        raise UsageError(f"SLUICE_SASL_MECHANISM must be one of {', '.join(SASL_MECHANISMS)}")
    if not (username and password):
        raise UsageError(
            "SASL needs SLUICE_SASL_USERNAME, and SLUICE_SASL_PASSWORD or SLUICE_SASL_PASSWORD_FILE"
        )
    return Sasl(mechanism, username, password)


def _secret(environment: Mapping[str, str], name: str) -> str | None:
    """The variable `name`, or the text of the file that `name`_FILE points to."""
    if not (path := environment.get(f"{name}_FILE")):
        return environment.get(name)
    if environment.get(name):
        raise UsageError(f"set {name} or {name}_FILE, not both")
    try:
        return Path(path).read_text().rstrip("\r\n")
    except OSError as error:
        raise UsageError(f"cannot read {name}_FILE ({path}): {error.strerror}") from error
    except UnicodeError:
        raise UsageError(f"{name}_FILE ({path}) is not text") from None
