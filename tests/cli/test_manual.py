"""The README's and the tutorial's commands work, and the reference is complete."""

import json
import os
import re
import shlex
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest
import yaml

from streams.cli.main import build_app
from streams.dev.process import Child, free_port
from streams.engine import Engine
from streams.events.decode import decode
from streams.events.inputs import EVENT_TYPES
from streams.events.manifests.settings import SettingsSpec
from streams.events.outputs import EvictionReason, WaitReason
from tests.support.broker import wait_for
from tests.support.commands import SLUICE, answer

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def test_the_tutorial_against_a_real_broker(tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    port, web = free_port(), free_port()
    env = os.environ | {"SLUICE_BROKERS": f"127.0.0.1:{port}"}
    # For each command that keeps running: its port here, and how a reader sees that it is ready.
    background = {
        "broker": (["--port", str(port)], lambda log: "is ready" in log),
        "worker": (["--http-port", str(free_port())], lambda _: True),
        "tail": ([], lambda log: '"attempt":2' in log),
        "console": (["--http-port", str(web)], lambda _: answer(f"http://127.0.0.1:{web}/")),
    }
    printed = {}
    with ExitStack() as running:
        for line in "".join(blocks("docs/tutorial.md", "sh")).splitlines():
            _, name, *arguments = shlex.split(line.removesuffix("&"))
            if line.endswith("&"):
                (flags, ready), log = background[name], tmp_path / name
                child = Child([*SLUICE, name, *arguments, *flags], log, env)
                running.callback(lambda child=child: pytest.fail(child) if child.stop() else None)
                wait_for(lambda ready=ready, log=log: ready(log.read_text()), line)
            else:
                patience = ["--timeout", "120"] if name == "apply" else []
                command = [*SLUICE, name, *arguments, *patience]
                printed[name] = subprocess.check_output(command, env=env, text=True)
    assert "InCohortReclamation" in printed["explain"]
    assert json.loads(printed["status"])["queues"]["research"]["usage"] == {"a100": {"gpu": 6}}


def test_the_manifests_shown_are_valid_and_the_settings_are_the_defaults():
    engine = Engine("default")
    for manifest in yaml.safe_load_all(blocks("docs/events.md", "yaml")[0]):
        envelope = decode(json.dumps({"type": "config.applied", "object": manifest}).encode())
        assert (engine.apply(envelope), envelope.warnings) == ([], ())
    assert len(engine.tables.manifests) == 2
    assert engine.settings == SettingsSpec()


def test_the_python_example_runs():
    scope = {}
    exec(blocks("docs/architecture.md", "python")[0], scope)
    assert scope["snapshot"].type == "snapshot"


def test_every_command_event_and_reason_is_in_the_reference():
    app, commands = build_app(), (ROOT / "docs/commands.md").read_text()
    names = [entry.name for entry in (*app.registered_commands, *app.registered_groups)]
    assert [name for name in names if f"`sluice {name}" not in commands] == []
    events = (ROOT / "docs/events.md").read_text()
    terms = [*EVENT_TYPES, *WaitReason, *EvictionReason]
    assert [term for term in terms if f"`{term}`" not in events] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for path, _, anchor in re.findall(r"]\((?!http)([^)#]*)(#([^)]*))?\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
