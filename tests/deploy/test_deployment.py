"""deploy/ and docker-compose.yml, as far as they can be checked with no container engine."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
import typer
import yaml

from streams.cli.main import build_app
from streams.kafka import topics

ROOT = Path(__file__).parents[2]


def documents(path):
    return list(yaml.safe_load_all((ROOT / path).read_text()))


def parsed(arguments):
    """The options that `sluice` would get; raises for a command or flag that it does not have."""
    command = typer.main.get_command(build_app(arguments[0]))
    while hasattr(command, "commands"):
        command, arguments = command.commands[arguments[0]], arguments[1:]
    return command.make_context("sluice", list(arguments)).params


def test_strimzi_topics_are_those_that_the_code_would_create():
    specs = [topic["spec"] for topic in documents("deploy/strimzi/topics.yaml")]
    assert {spec.pop("topicName"): spec for spec in specs} == {
        f"sluice.{name}": {
            "partitions": topics.DEFAULT_PARTITIONS,
            "replicas": 3,
            "config": {**settings.required, **settings.advised, "min.insync.replicas": "2"},
        }
        for name, settings in topics.SETTINGS.items()
    }


def test_the_api_server_takes_the_manifests_under_the_restricted_standard(control_plane):
    kubectl = control_plane.kubectl
    rendered = kubectl("kustomize", str(ROOT / "deploy/kubernetes"))
    namespace = "deploy-check"
    kubectl("create", "namespace", namespace)
    kubectl("label", "namespace", namespace, "pod-security.kubernetes.io/warn=restricted")
    manifests = rendered.replace("namespace: sluicegate", f"namespace: {namespace}")
    kubectl("apply", "--validate=strict", "--warnings-as-errors", "-f", "-", stdin=manifests)

    def stored(kinds):
        return json.loads(kubectl("get", kinds, "-n", namespace, "-o", "json"))["items"]

    templates = [deployment["spec"]["template"] for deployment in stored("deployments")]
    labels = [template["metadata"]["labels"] for template in templates]
    (budget,) = stored("poddisruptionbudgets")
    assert budget["spec"]["selector"]["matchLabels"] in labels
    assert [service["spec"]["selector"] for service in stored("services")] == labels
    users = {user["metadata"]["name"] for user in documents("deploy/strimzi/users.yaml")}
    settings = {config["metadata"]["name"] for config in stored("configmaps")}
    for template in templates:
        (container,) = template["spec"]["containers"]
        assert parsed(container["args"])["http_port"] == container["ports"][0]["containerPort"]
        assert {"readinessProbe", "livenessProbe"} <= container.keys()
        assert container["resources"]["limits"].keys() == {"cpu", "memory"}
        assert container["envFrom"][0]["configMapRef"]["name"] in settings
        assert template["spec"]["volumes"][0]["projected"]["sources"][1]["secret"]["name"] in users


def find_compose():
    """From PATH; else from conda-forge, installed once in the user's cache."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "sluicegate/compose"
    program = shutil.which("docker-compose") or cache / "bin/docker-compose"
    if not Path(program).exists():
        assert shutil.which("micromamba"), "put docker-compose, or else micromamba, on PATH"
        create = ["micromamba", "create", "--yes", "--quiet", "--prefix", cache]
        channel = ["--override-channels", "--channel", "conda-forge"]
        subprocess.run([*create, *channel, "docker-compose"], check=True)
    return program


@pytest.fixture(scope="module")
def services():
    command = [find_compose(), "--file", ROOT / "docker-compose.yml", "config", "--format", "json"]
    env = os.environ | {"SLUICE_CONSOLE_TOKEN": "a-token-for-this-test"}
    return json.loads(subprocess.check_output(command, env=env))["services"]


def test_compose_runs_real_commands_on_real_files_and_publishes_only_on_loopback(services):
    ours = [service for service in services.values() if service["image"] == "sluicegate"]
    assert sorted(s["command"][0] for s in ours) == ["console", "topics", "worker", "worker"]
    advertised = services["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"]
    for service in ours:
        parsed(service["command"])
        assert f"://{service['environment']['SLUICE_BROKERS']}" in advertised
    for service in services.values():
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", []))
        binds = [volume for volume in service.get("volumes", []) if volume["type"] == "bind"]
        assert all(Path(volume["source"]).exists() for volume in binds)


def test_prometheus_scrapes_the_workers_of_compose(services):
    (config,) = documents("deploy/prometheus/prometheus.yml")
    statics = [static for job in config["scrape_configs"] for static in job["static_configs"]]
    assert {target for static in statics for target in static["targets"]} >= {
        f"{name}:{parsed(service['command'])['http_port']}"
        for name, service in services.items()
        if name.startswith("worker")
    }
