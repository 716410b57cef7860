"""The manual shows real output. `UPDATE_DOCS=1 pytest` writes it anew, for you to review."""

import os
import re
import shlex
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SESSION = re.compile(r"```console\n\$ sluice (.*)\n(?:.*\n)*?```")


@pytest.mark.parametrize("name", ["audit.md", "sizing.md", "tutorial.md", "../README.md"])
def test_the_output_shown_is_what_the_commands_print(sluice, monkeypatch, name):
    def rerun(match):
        result = sluice(*shlex.split(match[1]), "--output", "text")
        assert (result.code, result.err) == (0, "")
        return f"```console\n$ sluice {match[1]}\n{result.out}```"

    monkeypatch.chdir(ROOT)
    page = ROOT / "docs" / name
    fresh, sessions = SESSION.subn(rerun, page.read_text())
    if os.environ.get("UPDATE_DOCS"):
        page.write_text(fresh)
    assert sessions
    assert page.read_text() == fresh
