"""TLS and SASL settings. Secrets come from the environment or from files, never from flags."""

import ssl
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from streams.errors import UsageError

SASL_MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")


@dataclass(frozen=True)
class Sasl:
    mechanism: str
    username: str
    password: str = field(repr=False)


def tls_from(environment: Mapping[str, str]) -> ssl.SSLContext | None:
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
        password = secret_from(environment, "SLUICE_TLS_KEY_PASSWORD") or ""
        try:
            context.load_cert_chain(cert, key, password)
        except OSError as error:
            raise UsageError(
                f"cannot load SLUICE_TLS_CERT_FILE ({cert}) with its key ({key or cert}): {error}; "
                "both must be PEM, and an encrypted key needs SLUICE_TLS_KEY_PASSWORD"
            ) from error
    return context


def sasl_from(environment: Mapping[str, str]) -> Sasl | None:
    mechanism = environment.get("SLUICE_SASL_MECHANISM", "").upper()
    username = environment.get("SLUICE_SASL_USERNAME")
    password = secret_from(environment, "SLUICE_SASL_PASSWORD")
    if not (mechanism or username or password):
        return None
    if mechanism not in SASL_MECHANISMS:
        raise UsageError(f"SLUICE_SASL_MECHANISM must be one of {', '.join(SASL_MECHANISMS)}")
    if not (username and password):
        raise UsageError(
            "SASL needs SLUICE_SASL_USERNAME, and SLUICE_SASL_PASSWORD or SLUICE_SASL_PASSWORD_FILE"
        )
    return Sasl(mechanism, username, password)


def secret_from(environment: Mapping[str, str], name: str) -> str | None:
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
