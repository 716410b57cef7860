import socket
import subprocess

import pytest

from streams.console.access import Access
from streams.errors import UsageError
from tests.support.commands import SLUICE

TOKEN = "a-token-for-the-tests"
DATA = "/api/v1/clusters"


def test_it_binds_to_loopback(console):
    assert console.url.startswith("http://127.0.0.1:")


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("localhost:1", 200),
        ("127.0.0.1", 200),
        ("[::1]:8080", 200),
        ("rebound.example", 403),
        ("localhost.example:8080", 403),
        ("127.0.0.1.example", 403),
    ],
)
def test_without_a_token_it_answers_only_to_local_names(console, host, status):
    console.get("clusters")
    assert [console.request(path, Host=host).status for path in ("/", DATA)] == [status] * 2
    assert console.request("/healthz", Host=host).status == 200


def test_it_is_read_only_and_serves_no_other_file(console):
    assert {console.request(DATA, method).status for method in ("POST", "PUT", "DELETE")} == {405}
    for path in ("/static/../access.py", "/static/%2e%2e/access.py", "/static/"):
        assert console.request(path).status in (403, 404)


@pytest.mark.parametrize("path", ["/", "/static/main.js", DATA, "/nowhere"])
def test_every_answer_has_the_policy(console, path):
    policy = console.request(path).headers["Content-Security-Policy"]
    assert policy.startswith("default-src 'none'") and "unsafe" not in policy


def test_beyond_loopback_it_needs_a_token_or_a_proxy():
    with socket.socket() as unbound:  # Its address is 0.0.0.0, and it listens nowhere.
        with pytest.raises(UsageError, match="beyond loopback; set SLUICE_CONSOLE_TOKEN"):
            Access.of({"SLUICE_CONSOLE_TOKEN": ""}, behind_proxy=False).require_guard_for(unbound)
        Access.of({"SLUICE_CONSOLE_TOKEN": TOKEN}, behind_proxy=False).require_guard_for(unbound)
        Access.of({}, behind_proxy=True).require_guard_for(unbound)


@pytest.mark.parametrize("token", ["short", "sixteen or more, with spaces", "é" * 16])
def test_a_weak_or_unsendable_token_is_refused(token):
    with pytest.raises(UsageError, match="16 or more ASCII"):
        Access.of({"SLUICE_CONSOLE_TOKEN": token}, behind_proxy=False)


def test_a_token_guards_all_data(start_console, events_file, tmp_path):
    (tmp_path / "token").write_text(f"{TOKEN}\n")
    env = {"SLUICE_CONSOLE_TOKEN_FILE": str(tmp_path / "token")}
    console = start_console("--journal", events_file, env=env)
    for wrong in ("", TOKEN, f"Bearer {TOKEN}x", f"Basic {TOKEN}", "Bearer é"):
        assert console.request(DATA, Authorization=wrong).status == 401
    reply = console.request(DATA, Authorization=f"Bearer {TOKEN}", Host="console.example")
    assert reply.status in (200, 202)
    console.stop()
    assert console.process.returncode == 0
    assert TOKEN not in console.log.read_text()


def test_behind_a_proxy_any_name_will_do(start_console, events_file):
    console = start_console("--journal", events_file, "--behind-proxy")
    assert console.request(DATA, Host="console.example").status in (200, 202)


def test_a_port_in_use_is_a_one_line_error(console, events_file):
    command = [*SLUICE, "console", "--journal", events_file, "--http-port", str(console.port)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 1)
    assert f"cannot listen on 127.0.0.1:{console.port}" in done.stderr
