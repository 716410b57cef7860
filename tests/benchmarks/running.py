"""`sluice run` as a process, fed in parts so that each part can be timed, and the floor."""

import json
import queue
import subprocess
import sys
import threading
import time
from contextlib import AbstractContextManager

import orjson

from tests.benchmarks.events import SNAPSHOT, as_lines
from tests.benchmarks.figures import Reading

_MARK = "end-of-part"  # An empty cluster, whose snapshot shows that all before it is decided.


class SluiceRun(AbstractContextManager):
    """Entering waits until it has started up."""

    def __init__(self):
        command = [sys.executable, "-m", "streams", "run", "-", "--output", "json"]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.pid = self._process.pid
        self._printed, self._marks = [], queue.SimpleQueue()
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def __enter__(self):
        self.feed(b"")
        return self

    def __exit__(self, kind, *_):
        if kind:
            self._process.kill()
        with self._process:
            self._process.stdin.close()
            self._reader.join()
        assert kind or self._process.returncode == 0, "sluice run rejected an event, or failed"

    def feed(self, lines):
        """What it cost to decide these lines and print their outputs."""
        before = Reading.of(self.pid)
        self._process.stdin.write(lines)
        self._process.stdin.write(as_lines([SNAPSHOT | {"cluster": _MARK}]))
        self._process.stdin.flush()
        assert self._marks.get(), "sluice run ended early"
        return Reading.of(self.pid) - before

    def outputs(self):
        """By cluster."""
        found = {}
        for output in map(orjson.loads, b"".join(self._printed).splitlines()):
            found.setdefault(output["cluster"], []).append(output)
        del found[_MARK]
        return found

    def _read(self):
        last, mark = b"", orjson.dumps({"cluster": _MARK})[1:-1]
        while chunk := self._process.stdout.read1(1 << 20):
            self._printed.append(chunk)
            last = (last + chunk)[-4096:]
            if last.endswith(b"\n") and mark in last:
                last = b""
                self._marks.put(True)
        self._marks.put(False)


def floor_s(lines, least_s):
    """The CPU time of one pass of parsing and printing, as a mean over at least `least_s`."""
    texts, passes, began = lines.decode().splitlines(), 0, time.thread_time()
    while not passes or time.thread_time() - began < least_s:
        for line in texts:
            json.dumps(json.loads(line))
        passes += 1
    return (time.thread_time() - began) / passes
