"""The Dockerfile's steps with no container. It installs from the network, so run it by name."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from streams.dev.process import LOOPBACK, Child, free_port
from tests.support.broker import broker, prefix, wait_for  # noqa: F401
from tests.support.commands import answer

ROOT = Path(__file__).parents[2]


def test_the_images_steps_give_a_worker_that_becomes_ready(broker, prefix, tmp_path):  # noqa: F811
    source, installed = tmp_path / "src", tmp_path / "opt"
    source.mkdir()
    recipe = (ROOT / "deploy/Dockerfile").read_text().replace("/opt/sluicegate", str(installed))
    steps = [line.partition(" ")[::2] for line in recipe.splitlines()]
    for verb, rest in steps:
        if verb == "COPY" and not rest.startswith("--from"):
            for name in rest.split()[:-1]:
                (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(
                    ROOT / name, source / name
                )
        elif verb == "RUN":
            command = rest.replace("python ", f"{sys.executable} ", 1)
            subprocess.run(command, shell=True, cwd=source, check=True)
    shutil.rmtree(source)

    entrypoint, arguments = (json.loads(dict(steps)[verb]) for verb in ("ENTRYPOINT", "CMD"))
    port = str(free_port())
    arguments = [{"0.0.0.0": LOOPBACK, "6066": port}.get(word, word) for word in arguments]
    env = {"PATH": str(installed / "bin"), "HOME": os.devnull, "TMPDIR": str(tmp_path)}
    env |= {"SLUICE_BROKERS": broker.address, "SLUICE_PREFIX": prefix}
    for command in (["--help"], ["topics", "create"]):
        subprocess.run([*entrypoint, *command], env=env, cwd="/", check=True)
    worker = Child([*entrypoint, *arguments], tmp_path / "log", env)

    def ready():
        assert worker.running, worker.log.read_text()
        return answer(f"http://{LOOPBACK}:{port}/readyz")

    try:
        wait_for(ready, "the worker")
        subprocess.run([*entrypoint, "doctor"], env=env, cwd="/", check=True)
    finally:
        assert worker.stop() == 0
