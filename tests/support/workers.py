"""Worker processes. In a conftest.py: `from tests.support.workers import start_worker`."""

import json
import os
import signal
import sys
import urllib.error
import urllib.request

import pytest
from prometheus_client.parser import text_string_to_metric_families

from streams.dev.process import Child
from tests.support.broker import wait_for

_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class WorkerProcess(Child):
    """`sluice worker`, logging to `log`. `module` may name a wrapper around the command."""

    def __init__(self, connection, log, *arguments, env=None, module="streams"):
        where = ["--brokers", connection.brokers, "--prefix", connection.prefix]
        command = [sys.executable, "-m", module, "worker", *where, "--http-port", "0", *arguments]
        # A killed worker cannot remove its temporary directory.
        super().__init__(command, log, os.environ | {"TMPDIR": str(log.parent)} | (env or {}))
        self.pid = self.process.pid

    @property
    def url(self):
        def announced():
            assert self.running, self.log.read_text()
            return self.logged("serving health and metrics")

        return wait_for(announced, "the worker to serve")[0]["url"]

    def get(self, path):
        """The status and the text of an HTTP answer."""
        try:
            with _DIRECT.open(self.url + path, timeout=60) as response:
                return response.status, response.read().decode()
        except urllib.error.HTTPError as error:
            with error:
                return error.code, error.read().decode()

    def wait_until_ready(self):
        wait_for(lambda: self.get("/readyz")[0] == 200, "the worker to be ready")
        return self

    def samples(self, name):
        families = text_string_to_metric_families(self.get("/metrics")[1])
        return [sample for family in families for sample in family.samples if sample.name == name]

    def metric(self, name, **labels):
        """The sum over the series that have these labels."""
        return sum(s.value for s in self.samples(name) if labels.items() <= s.labels.items())

    def shards(self):
        """Those that it has restored."""
        return {int(s.labels["shard"]) for s in self.samples("sluice_shard_ready") if s.value}

    def logged(self, message=""):
        """The log's records whose message starts with `message`."""
        lines = self.log.read_text().split("\n")[:-1]
        records = [json.loads(line) for line in lines if line.startswith("{")]
        return [record for record in records if record["message"].startswith(message)]

    def wait_for_exit(self):
        """Its exit status, and the last line of its log."""
        wait_for(lambda: not self.running, "the worker to exit")
        return self.process.returncode, self.log.read_text().splitlines()[-1]

    def freeze(self):
        os.kill(self.pid, signal.SIGSTOP)

    def thaw(self):
        os.kill(self.pid, signal.SIGCONT)


@pytest.fixture
def start_worker(tmp_path):
    """`start_worker(connection, *arguments)`. They are killed after the test."""
    started = []

    def start(connection, *arguments, kind=WorkerProcess, **options):
        log = tmp_path / f"worker-{len(started)}.log"
        started.append(kind(connection, log, *arguments, **options))
        return started[-1]

    yield start
    for worker in started:
        worker.kill()
        print(f"--- {worker.log.name}\n{worker.log.read_text()[-6000:]}")
