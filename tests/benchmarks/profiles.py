"""Where a process spends its time, by py-spy, which reads it from outside without stopping it."""

import re
import signal
import subprocess
import sys
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

_PY_SPY = Path(sys.executable).with_name("py-spy")
_INNERMOST_FILE = re.compile(r"\(([^()]*?)(?::\d+)?\) (\d+)$", re.MULTILINE)


@contextmanager
def sampling(pid, output):
    """Gives samples by source file; none where the system does not let py-spy attach."""
    samples = Counter()
    options = ["--format=raw", "--rate=25", "--nonblocking", "--output", output, "--pid", str(pid)]
    spy = subprocess.Popen([_PY_SPY, "record", *options], stdout=subprocess.DEVNULL)
    try:
        yield samples
    finally:
        spy.send_signal(signal.SIGINT)
        spy.wait()
    for file, count in _INNERMOST_FILE.findall(output.read_text() if output.exists() else ""):
        samples[file] += int(count)
