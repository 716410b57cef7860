"""Runs `sluice` as a user would."""

import json
import os
import subprocess
import sys
import urllib.request

from streams.dev.process import Child

SLUICE = [sys.executable, "-m", "streams"]


def environment(connection, env=None):
    where = {"SLUICE_BROKERS": connection.brokers, "SLUICE_PREFIX": connection.prefix}
    return os.environ | where | (env or {})


def sluice(connection, *arguments, stdin="", env=None):
    return subprocess.run(
        [*SLUICE, *map(str, arguments)],
        input=stdin,
        env=environment(connection, env),
        capture_output=True,
        text=True,
        timeout=180,
    )


def start_sluice(connection, log, *arguments, env=None):
    return Child([*SLUICE, *map(str, arguments)], log, environment(connection, env))


def as_lines(*events):
    return "".join(json.dumps(event) + "\n" for event in events)


def json_lines(text):
    return [json.loads(line) for line in text.split("\n")[:-1] if line.startswith("{")]


def answer(url):
    """The body of a successful answer; nothing, if there is none yet."""
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with direct.open(url, timeout=60) as response:
            return response.read()
    except OSError:
        return b""
