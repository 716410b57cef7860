"""What the benchmarks of one command share: a directory, a broker, and the size of the work."""

import os
import sys
import tempfile
from collections import Counter
from contextlib import ExitStack, closing, contextmanager, nullcontext
from functools import cached_property
from pathlib import Path

from streams.dev.broker import LocalKafka
from streams.dev.process import Child
from tests.benchmarks.driver import Driver
from tests.benchmarks.profiles import sampling
from tests.support.broker import new_topics
from tests.support.workers import WorkerProcess


class Lab(ExitStack):
    """At `scale` 1 every size is the stated one. Without an `address`, it starts a broker."""

    def __init__(self, scale=1.0, address=None):
        super().__init__()
        self.scale, self._given_address, self._made = scale, address, {}
        self.profiling = False
        self.directory = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="sluice-")))

    def sized(self, full, least=1):
        return max(least, round(full * self.scale))

    def once(self, make, *arguments):
        """An input is made for the first run, and kept until `forget`."""
        if (make, arguments) not in self._made:
            self._made[make, arguments] = make(*arguments)
        return self._made[make, arguments]

    def forget(self):
        self._made.clear()

    @cached_property
    def address(self):
        return self._given_address or self.enter_context(LocalKafka(self.directory / "k")).address

    def new_topics(self, partitions=1):
        return new_topics(self.address, partitions=partitions)

    def new_log(self):
        return Path(tempfile.mkdtemp(dir=self.directory)) / "log"

    @contextmanager
    def worker(self, connection):
        worker = WorkerProcess(connection, self.new_log())
        try:
            yield worker
        finally:
            worker.stop()

    @contextmanager
    def baseline(self, name, connection):
        """One of the programs in baselines.py."""
        log, where = self.new_log(), [connection.brokers, connection.prefix]
        command = [sys.executable, str(Path(__file__).with_name("baselines.py")), name, *where]
        child = Child(command, log, os.environ | {"TMPDIR": str(log.parent)})
        try:
            yield child
        finally:
            child.kill()

    def driver(self, connection, partitions=1):
        return closing(Driver(connection, partitions))

    def profile(self, pid):
        """A context that gives a Counter, which is filled at its end if this run is profiled."""
        return sampling(pid, self.new_log()) if self.profiling else nullcontext(Counter())
