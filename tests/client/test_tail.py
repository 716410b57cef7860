import signal

import pytest

from tests.support.broker import wait_for, wait_for_log
from tests.support.commands import json_lines, sluice, start_sluice
from tests.support.wire import Sender, read_outputs


@pytest.fixture
def tail(served, tmp_path):
    started = []

    def start(*options):
        child = start_sluice(served, tmp_path / f"tail-{len(started)}", "tail", *options)
        started.append(child)
        wait_for_log(child, "Following")
        return child

    yield start
    for child in started:
        child.kill()


def submit(connection, cluster, *gangs):
    """They wait, for a pool that does not exist."""
    common = {"type": "gang.submitted", "cluster": cluster, "tasks": [{"requests": {"cpu": 1}}]}
    Sender(connection).send([common | {"gang": gang, "pool": "/nowhere"} for gang in gangs])


def shown(child, count):
    wait_for(lambda: len(json_lines(child.log.read_text())) >= count, f"{count} outputs")
    return json_lines(child.log.read_text())


def test_it_shows_new_outputs_that_pass_its_filters_until_it_is_stopped(served, cluster, tail):
    submit(served, cluster, "web-old")
    everything = tail("--cluster", cluster, "--from-start")
    shown(everything, 1)
    filtered = tail("--type", "gang.*", "--name", "web-*", "--name", "last")
    Sender(served).send_raw("tasks", b"nonsense", cluster)
    submit(served, cluster, "web-1", "batch-1", "last")
    assert [output["gang"] for output in shown(filtered, 2)] == ["web-1", "last"]
    assert shown(everything, 5) == [o for o in read_outputs(served) if o["cluster"] == cluster]
    everything.process.send_signal(signal.SIGINT)
    assert (everything.process.wait(60), filtered.stop()) == (0, 0)


def test_as_text_a_name_cannot_drive_the_terminal(served, cluster, tail):
    submit(served, cluster, "[red]\x1b[2Jgang")
    child = tail("--cluster", cluster, "--from-start", "-o", "text")
    wait_for_log(child, r"[red]\x1b[2Jgang")
    assert "\x1b" not in child.log.read_text()


def test_a_misspelt_type_is_refused(served):
    result = sluice(served, "tail", "--type", "gang.admited")
    assert (result.returncode, "did you mean 'gang.admitted'" in result.stderr) == (2, True)
