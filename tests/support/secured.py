"""A broker with TLS, SASL and the authorizer, whose users have the ACLs that deploy/ ships."""

import re
import subprocess
from contextlib import contextmanager
from pathlib import Path

import yaml
from confluent_kafka.admin import AclBinding, AdminClient

from streams.kafka.client import Connection
from tests.support.broker import running_kafka

USERS_FILE = Path(__file__).parents[2] / "deploy/strimzi/users.yaml"
USERS = {
    user["metadata"]["name"]: user["spec"]["authorization"]["acls"]
    for user in yaml.safe_load_all(USERS_FILE.read_text())
}
ADMIN = "sluice-admin"
PASSWORD = "correct-horse-4711"
LISTENERS = {
    "TLS": "SSL",
    "MUTUAL": "SSL",
    "SASL": "SASL_PLAINTEXT",
    "SASLTLS": "SASL_SSL",
}


class Secured:
    def __init__(self, kafka, directory):
        self.kafka = kafka
        self.directory = directory

    def at(self, listener):
        return Connection(self.kafka.address_of(listener))

    def trusting(self, authority="ca"):
        return {"SLUICE_TLS_CA_FILE": str(self.directory / f"{authority}.crt")}

    def certificate(self, user):
        return self.trusting() | {
            "SLUICE_TLS_CERT_FILE": str(self.directory / f"{user}.crt"),
            "SLUICE_TLS_KEY_FILE": str(self.directory / f"{user}.key"),
            "SLUICE_TLS_KEY_PASSWORD": PASSWORD,
        }

    def password(self, user, mechanism, password=PASSWORD):
        return {
            "SLUICE_SASL_MECHANISM": mechanism,
            "SLUICE_SASL_USERNAME": user,
            "SLUICE_SASL_PASSWORD": password,
        }


@contextmanager
def secured_kafka(directory):
    names = [ADMIN, *USERS]
    _make_certificates(directory, names)
    scram = [f"SCRAM-SHA-{n}=[name={u},password={PASSWORD}]" for u in names for n in (256, 512)]
    with running_kafka(
        listeners=LISTENERS,
        properties=_properties(directory, names),
        format_arguments=[word for secret in scram for word in ("--add-scram", secret)],
    ) as kafka:
        _grant(kafka, [binding for user in USERS for binding in _bindings(user)])
        yield Secured(kafka, directory)


def _make_certificates(directory, users):
    def issue(name, *options):
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-keyout", f"{name}.key"]
        command = ["openssl", "req", "-x509", "-subj", f"/CN={name}", "-out", f"{name}.crt", *key]
        subprocess.run([*command, *options], cwd=directory, check=True, capture_output=True)

    for authority in ("ca", "other-ca"):
        issue(authority, "-noenc", "-addext", "keyUsage=keyCertSign")
    leaf = ["-CA", "ca.crt", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:false"]
    issue("broker", *leaf, "-noenc", "-addext", "subjectAltName=IP:127.0.0.1")
    for user in users:
        issue(user, *leaf, "-passout", f"pass:{PASSWORD}")
    parts = [(directory / f"broker.{kind}").read_text() for kind in ("key", "crt")]
    (directory / "broker.pem").write_text("".join(parts))


def _properties(directory, users):
    modules = "org.apache.kafka.common.security"
    passwords = " ".join(f'user_{user}="{PASSWORD}"' for user in users)
    plain = f"{modules}.plain.PlainLoginModule required {passwords};"
    scram = f"{modules}.scram.ScramLoginModule required;"
    return {
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        # The broker talks to itself without a name.
        "super.users": f"User:ANONYMOUS;User:{ADMIN}",
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": directory / "broker.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": directory / "ca.crt",
        "ssl.principal.mapping.rules": "RULE:^CN=(.*)$/$1/",
        "listener.name.mutual.ssl.client.auth": "required",
        "listener.name.sasl.sasl.enabled.mechanisms": "SCRAM-SHA-256",
        "listener.name.sasl.scram-sha-256.sasl.jaas.config": scram,
        "listener.name.sasltls.sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512",
        "listener.name.sasltls.scram-sha-512.sasl.jaas.config": scram,
        "listener.name.sasltls.plain.sasl.jaas.config": plain,
    }


def _bindings(user):
    def shouted(name):
        return re.sub("(?<=[a-z])(?=[A-Z])", "_", name).upper()

    for acl in USERS[user]:
        resource = acl["resource"]
        pattern = {"literal": "LITERAL", "prefix": "PREFIXED"}[resource["patternType"]]
        where = (shouted(resource["type"]), resource["name"], pattern)
        for operation in acl["operations"]:
            yield AclBinding(*where, f"User:{user}", "*", shouted(operation), "ALLOW")


def _grant(kafka, bindings):
    admin = AdminClient({"bootstrap.servers": kafka.address})
    for created in admin.create_acls(bindings).values():
        created.result(60)
