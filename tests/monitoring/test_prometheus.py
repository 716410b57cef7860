"""The shipped rules and dashboard, against Debian's promtool and Prometheus and a real worker."""

import json
import re
import shutil
import subprocess
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlencode, urlsplit

import pytest
import yaml

from streams.dev.process import Child, free_port
from tests.console import scenes
from tests.support.broker import new_topics, wait_for, wait_for_log
from tests.support.wire import Sender
from tests.support.workers import WorkerProcess

ROOT = Path(__file__).parents[2]
CONFIG = ROOT / "deploy/prometheus/prometheus.yml"
ALERTS = CONFIG.with_name("alerts.yml")
CASES = Path(__file__).with_name("alerts.test.yml")
DASHBOARD = json.loads(
    (ROOT / "deploy/grafana/provisioning/dashboards/sluicegate.json").read_text()
)
RULES = [rule for group in yaml.safe_load(ALERTS.read_text())["groups"] for rule in group["rules"]]
VARIABLES = {"$cluster": "prod", "$__rate_interval": "10m"}


def program(name):
    path = shutil.which(name)
    assert path, f"these tests need {name} on PATH; on Debian: apt-get install prometheus"
    return path


def promtool(*arguments, stdin=None):
    command = [program("promtool"), *map(str, arguments)]
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stdout + done.stderr


class Prometheus(Child):
    """With the shipped configuration, but for its target and its pace."""

    def __init__(self, directory, worker):
        config = yaml.safe_load(CONFIG.read_text())
        config["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
        config["rule_files"] = [str(CONFIG.parent / name) for name in config["rule_files"]]
        config["scrape_configs"][0]["static_configs"] = [{"targets": [urlsplit(worker.url).netloc]}]
        (directory / "prometheus.yml").write_text(yaml.safe_dump(config))
        self.port = free_port()
        flags = [
            f"--config.file={directory}/prometheus.yml",
            f"--storage.tsdb.path={directory}/data",
            f"--web.listen-address=127.0.0.1:{self.port}",
        ]
        super().__init__([program("prometheus"), *flags], directory / "prometheus.log")
        wait_for_log(self, "Server is ready")

    def get(self, path, parameters=()):
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
            connection.request("GET", f"/api/v1/{path}?{urlencode(parameters)}")
            answer = json.load(connection.getresponse())
        assert answer["status"] == "success", (parameters, answer)
        return answer["data"]

    def values(self, query):
        results = self.get("query", {"query": query})["result"]
        return [float(each["value"][1]) for each in results if each["value"][1] != "NaN"]


@pytest.fixture(scope="module")
def watched(broker, tmp_path_factory):
    """A worker and its Prometheus, which has seen the counters both before and after a change."""
    directory, connection = tmp_path_factory.mktemp("prometheus"), new_topics(broker.address)
    worker = WorkerProcess(connection, directory / "worker.log")
    prometheus = Prometheus(directory, worker)
    try:
        sender = Sender(connection)
        sender.send(scenes.ordinary() + scenes.hostile(), "tasks")
        admitted = 'sum(sluice_admitted_workloads_total{cluster="prod"})'
        wait_for(lambda: prometheus.values(admitted) == [12], "the first events to be scraped")
        more = [scenes.gang("late", {"cpu": 1}, pool="/web"), {"type": "nonsense"}]
        sender.send(scenes.in_cluster("prod", more), "tasks")
        wait_for(lambda: prometheus.values(admitted) == [13], "the later ones to be scraped")
        yield worker, prometheus
    finally:
        prometheus.kill()
        worker.kill()


def test_the_configuration_and_its_rules_are_valid():
    promtool("check", "config", CONFIG)


def test_each_alert_fires_when_it_should_and_only_then():
    promtool("test", "rules", CASES)
    assert {rule["alert"] for rule in RULES} == set(re.findall(r"Sluicegate\w+", CASES.read_text()))


def test_the_metrics_keep_the_conventions(watched):
    worker, _ = watched
    promtool("check", "metrics", stdin=worker.get("/metrics")[1])


def test_every_query_of_the_dashboard_finds_data(watched):
    _, prometheus = watched
    queries = [t["expr"] for panel in DASHBOARD["panels"] for t in panel.get("targets", ())]
    assert len(queries) > 25
    for query in queries:
        resource = "cpu" if "sluice_pool" in query else "gpu"
        for name, value in (VARIABLES | {"$resource": resource}).items():
            query = query.replace(name, value)
        wait_for(lambda query=query: prometheus.values(query), f"data for {query}", timeout_s=30)


def test_the_dashboard_offers_the_clusters_and_the_resources(watched):
    _, prometheus = watched
    offered = {}
    for variable in DASHBOARD["templating"]["list"][1:]:
        selector, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
        offered[variable["name"]] = set(
            prometheus.get(f"label/{label}/values", {"match[]": selector})
        )
    assert offered["cluster"] == {"prod", scenes.HOSTILE[2]}
    assert offered["resource"] == {"cpu", "gpu", *scenes.HOSTILE}


def test_the_alerts_read_series_that_exist_and_notice_a_bad_event(watched):
    _, prometheus = watched
    for name in {name for rule in RULES for name in re.findall(r"sluice_\w+", rule["expr"])}:
        assert prometheus.values(f"last_over_time({name}[10m])"), name
    firing = 'ALERTS{alertname="SluicegateEventsRejected", alertstate="firing"}'
    wait_for(lambda: prometheus.values(firing), "the alert to fire")


def test_the_manual_lists_every_metric_and_alert(watched):
    worker, _ = watched
    served = set(re.findall(r"^# TYPE sluice_(\w+)", worker.get("/metrics")[1], re.MULTILINE))
    listed = set(re.findall(r"`(\w+)`", (ROOT / "docs/monitoring.md").read_text()))
    assert served | {rule["alert"] for rule in RULES} <= listed


def test_the_gauges_and_counters_say_what_happened(watched):
    worker, _ = watched
    expected = [
        ("cluster_queue_resource_usage", {"cluster_queue": "vision", "flavor": "a100"}, 40),
        ("cluster_queue_nominal_quota", {"cluster_queue": "vision", "cohort": "research"}, 32),
        ("cluster_queue_borrowing_limit", {"resource": "gpu"}, 24),
        ("cohort_resource_usage", {"cohort": "research"}, 56),
        ("pool_allocation", {"pool": "/data/etl"}, 112),
        ("pool_reservation", {"pool": "/data/etl"}, 64),
        ("pending_workloads", {"reason": "WaitingForQuota"}, 4),
        ("pending_workloads", {"reason": "ExceedsLimit", "pool": "/ci"}, 1),
        ("admitted_active_workloads", {}, 11),
        ("admission_wait_time_seconds_sum", {"cluster_queue": "speech"}, 30),
        (
            "evicted_workloads_total",
            {"reason": "InCohortReclamation", "cluster_queue": "vision"},
            1,
        ),
        ("evicted_pods_total", {"reason": "CpuSuppression"}, 1),
        ("pending_evictions", {"kind": "pod"}, 1),
        ("suppressed_nodes", {}, 1),
        ("max_suppression_rate", {}, 10 / 3),
    ]
    for name, labels, value in expected:
        assert worker.metric(f"sluice_{name}", cluster="prod", **labels) == value, (name, labels)
