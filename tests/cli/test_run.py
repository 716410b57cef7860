"""`sluice run`, as a process."""

import json
import os
import pty
import subprocess
import sys
import zipfile
from pathlib import Path

from tests.support.commands import SLUICE, as_lines, json_lines

ROOT = Path(__file__).parents[2]
SNAPSHOT = {"type": "snapshot.requested"}


def run(*arguments, stdin="", **options):
    command = [*SLUICE, "run", *map(str, arguments)]
    return subprocess.run(command, input=stdin, capture_output=True, text=True, **options)


def test_a_bad_event_is_reported_with_its_line_and_the_next_is_decided():
    result = run("-", stdin="\n{oops\n" + as_lines(SNAPSHOT))
    assert [output["type"] for output in json_lines(result.stdout)] == [
        "event.rejected",
        "snapshot",
    ]
    assert result.stderr.startswith("rejected: -:2: the record is not valid JSON")
    assert result.returncode == 1


def test_an_unknown_field_is_warned_of_once():
    result = run("-", stdin=as_lines(*[{"type": "tick", "tiem": 1}] * 3))
    assert result.stderr == "warning: -:1: unknown field tiem is ignored; did you mean 'time'?\n"
    assert (result.returncode, result.stdout) == (0, "")


def test_a_missing_file_is_a_wrong_call_and_nothing_is_decided():
    result = run("-", "absent.jsonl", stdin=as_lines(SNAPSHOT))
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr.startswith("error: cannot read absent.jsonl")


def test_outputs_come_while_the_input_is_still_open():
    with subprocess.Popen([*SLUICE, "run", "-"], stdin=-1, stdout=-1, text=True) as process:
        for seq in (1, 2):
            process.stdin.write(as_lines(SNAPSHOT))
            process.stdin.flush()
            assert json.loads(process.stdout.readline())["seq"] == seq


def test_a_reader_that_leaves_early_causes_no_traceback(tmp_path):
    (path := tmp_path / "many.jsonl").write_text(as_lines(*[SNAPSHOT] * 5000))
    with subprocess.Popen([*SLUICE, "run", path], stdout=-1, stderr=-1) as process:
        assert process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == b""


def test_a_terminal_gets_a_timeline_a_bar_and_a_summary_and_names_stay_text(tmp_path):
    gang = {"type": "gang.submitted", "gang": "[red]\x1b]0;title\x07", "pool": "/a", "tasks": [{}]}
    (path := tmp_path / "long.jsonl").write_text(as_lines(gang, *[{"type": "tick"}] * 20_000))
    screen, terminal = pty.openpty()
    env = os.environ | {"TERM": "xterm-256color"}
    process, shown = subprocess.Popen([*SLUICE, "run", path], stdout=terminal, env=env), b""
    while b"gang.waiting" not in shown:
        shown += os.read(screen, 65536)
    assert process.wait() == 0
    os.close(screen), os.close(terminal)
    assert all(part in shown.decode() for part in (r"[red]\x1b]0;title\x07", "━", "20,001 events"))
    assert b"\x1b]0;" not in shown


def test_the_wheel_has_every_file_and_runs_outside_the_checkout(tmp_path):
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, ROOT]
    subprocess.run(build, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path)

    def files(root):
        found = (root / "streams").rglob("*.*")
        return {path.relative_to(root) for path in found if path.suffix != ".pyc"}

    assert files(tmp_path) == files(ROOT)
    assert "OverEntitlement" in run(ROOT / "examples/pools.yaml", cwd=tmp_path).stdout
