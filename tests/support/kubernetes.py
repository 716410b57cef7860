"""A real Kubernetes control plane on loopback: etcd, the API server and the controller manager.

There is no scheduler and no kubelet, so a test binds pods and sets their status itself.
In a conftest.py: `from tests.support.kubernetes import control_plane`.
"""

import fcntl
import http.client
import json
import os
import secrets
import shutil
import ssl
import subprocess
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from streams.dev.process import LOOPBACK, Child, free_port
from tests.support.broker import wait_for

VERSION = "1.34"
_PROGRAMS = ("etcd", "kube-apiserver", "kube-controller-manager", "kubectl")
_PACKAGES = (f"kubernetes-server={VERSION}", f"kubernetes-client={VERSION}", "etcd")
_CONTROLLERS = "job,garbagecollector,disruption,namespace"
_shared = pytest.StashKey["ControlPlane"]()


def find_programs():
    """From PATH if all are there; else from conda-forge, installed once in the user's cache."""
    on_path = {name: shutil.which(name) for name in _PROGRAMS}
    if all(on_path.values()):
        return on_path
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "sluicegate"
    cache.mkdir(parents=True, exist_ok=True)
    cached = {name: cache / "kubernetes" / "bin" / name for name in _PROGRAMS}
    with (cache / "kubernetes.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # Several test processes may get here at once.
        if not all(path.exists() for path in cached.values()):
            _install(cache / "kubernetes")
    return {name: str(path) for name, path in cached.items()}


def _install(directory):
    if not shutil.which("micromamba"):
        raise RuntimeError(
            f"these tests need {', '.join(_PROGRAMS)} (Kubernetes {VERSION}). Put them on PATH, or "
            "install micromamba, with which the tests fetch them from conda-forge: see "
            "https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html"
        )
    channel = ["--override-channels", "--channel", "conda-forge"]
    command = ["micromamba", "create", "--yes", "--quiet", "--prefix", str(directory), *channel]
    subprocess.run([*command, *_PACKAGES], check=True)


class Refused(Exception):
    def __init__(self, status, message):
        super().__init__(f"{status}: {message}")
        self.status = status


class ControlPlane:
    """`kubeconfig` is an administrator's. Requests go to this control plane and nowhere else."""

    def __init__(self, directory):
        self.directory = directory
        self.port = free_port()
        self.url = f"https://{LOOPBACK}:{self.port}"
        self.token = secrets.token_hex(16)
        self.certificate = directory / "tls.crt"
        self._key = directory / "tls.key"
        self._programs = find_programs()
        self._etcd_url = f"http://{LOOPBACK}:{free_port()}"
        self.children = {}

    def start(self):
        self._make_credentials()
        self._start_etcd()
        self.start_api_server()
        self._spawn(
            "kube-controller-manager",
            f"--kubeconfig={self.kubeconfig}",
            f"--controllers={_CONTROLLERS}",
            "--leader-elect=false",
            "--secure-port=0",
            "--kube-api-qps=500",
            "--kube-api-burst=500",
        )

    def start_api_server(self):
        self._spawn(
            "kube-apiserver",
            f"--etcd-servers={self._etcd_url}",
            f"--bind-address={LOOPBACK}",
            f"--advertise-address={LOOPBACK}",
            f"--secure-port={self.port}",
            f"--tls-cert-file={self.certificate}",
            f"--tls-private-key-file={self._key}",
            f"--token-auth-file={self.directory / 'tokens.csv'}",
            f"--service-account-key-file={self._key}",
            f"--service-account-signing-key-file={self._key}",
            f"--service-account-issuer={self.url}",
            "--service-cluster-ip-range=10.0.0.0/24",
            "--endpoint-reconciler-type=none",
            "--authorization-mode=RBAC",
            "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
            "--feature-gates=MutatingAdmissionPolicy=true",
            "--runtime-config=admissionregistration.k8s.io/v1beta1=true",
        )
        wait_for(self._is_ready, "the API server to be ready")

    def kill_api_server(self):
        self.children["kube-apiserver"].kill()

    def kill(self):
        for child in reversed(self.children.values()):
            child.kill()

    def request(self, method, path, body=None, token=None):
        """The decoded answer, or `Refused`. A PATCH is a JSON merge patch."""
        kind = "merge-patch+json" if method == "PATCH" else "json"
        headers = {
            "Authorization": f"Bearer {token or self.token}",
            "Content-Type": f"application/{kind}",
        }
        link = http.client.HTTPSConnection(LOOPBACK, self.port, context=self.tls, timeout=60)
        with closing(link):
            link.request(method, path, body and json.dumps(body), headers)
            response = link.getresponse()
            text = response.read().decode()
        if response.status >= 400:
            raise Refused(response.status, text)
        return json.loads(text) if text.startswith("{") else text

    def kubectl(self, *arguments, stdin=None):
        """Its standard output, as the administrator."""
        where = [f"--kubeconfig={self.kubeconfig}", f"--cache-dir={self.directory / 'cache'}"]
        command = [self._programs["kubectl"], *where, *map(str, arguments)]
        done = subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=120)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def token_for(self, namespace, service_account):
        path = f"/api/v1/namespaces/{namespace}/serviceaccounts/{service_account}/token"
        return self.request("POST", path, {"spec": {"expirationSeconds": 7200}})["status"]["token"]

    def kubeconfig_for(self, namespace, service_account):
        token = self.token_for(namespace, service_account)
        return self.write_kubeconfig(service_account, token, namespace)

    def write_kubeconfig(self, user, token, namespace="default"):
        cluster = {"server": self.url, "certificate-authority": str(self.certificate)}
        context = {"cluster": "test", "user": user, "namespace": namespace}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": user, "user": {"token": token}}],
            "contexts": [{"name": "test", "context": context}],
            "current-context": "test",
        }
        path = self.directory / f"{user}.kubeconfig"
        path.write_text(json.dumps(config))
        return path

    def _make_credentials(self):
        """One self-signed key serves TLS and signs the service accounts' tokens."""
        subject = ["-subj", "/CN=sluicegate-test", "-addext", f"subjectAltName=IP:{LOOPBACK}"]
        files = ["-keyout", self._key, "-out", self.certificate]
        command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", *subject, *files]
        subprocess.run(command, check=True, capture_output=True)
        (self.directory / "tokens.csv").write_text(f"{self.token},admin,admin,system:masters\n")
        self.tls = ssl.create_default_context(cafile=self.certificate)
        self.kubeconfig = self.write_kubeconfig("admin", self.token)

    def _start_etcd(self):
        peer = f"http://{LOOPBACK}:{free_port()}"
        self._spawn(
            "etcd",
            f"--data-dir={self.directory / 'etcd'}",
            f"--listen-client-urls={self._etcd_url}",
            f"--advertise-client-urls={self._etcd_url}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
        )

    def _spawn(self, name, *arguments):
        log = self.directory / f"{name}.log"
        self.children[name] = Child([self._programs[name], *arguments], log)

    def _is_ready(self):
        for name in ("etcd", "kube-apiserver"):
            assert self.children[name].running, self.children[name].log.read_text()[-3000:]
        try:
            return self.request("GET", "/readyz") == "ok"
        except (OSError, Refused):
            return False


@contextmanager
def running_control_plane():
    with tempfile.TemporaryDirectory(prefix="sluice-kube-") as directory:
        plane = ControlPlane(Path(directory))
        try:
            plane.start()
            yield plane
        finally:
            plane.kill()


@pytest.fixture(scope="session")
def control_plane(pytestconfig):
    """One per process, however many conftest files import this fixture."""
    if _shared not in pytestconfig.stash:
        manager = running_control_plane()
        pytestconfig.stash[_shared] = manager.__enter__()
        pytestconfig.add_cleanup(lambda: manager.__exit__(None, None, None))
    return pytestconfig.stash[_shared]
