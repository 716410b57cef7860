import random
import signal
import socket
from collections import Counter

import psutil

from streams.dev.demo.running import MANIFESTS
from streams.dev.demo.script import play
from streams.dev.demo.simulation import TEAMS, Caption, Simulation
from streams.dev.process import LOOPBACK, free_port
from streams.engine import Engine
from streams.events.decode import envelope_of
from streams.events.files import read_events
from streams.events.inputs import Tick
from streams.kafka.client import Connection
from tests.support.broker import wait_for, wait_for_log
from tests.support.commands import answer, sluice, start_sluice

TOUR = ("borrow", "InCohortReclamation", "CpuSuppression", "OverEntitlement")


def simulate(cluster, seconds, seed):
    """The demo on a clock of our own, with no broker. Yields each output and its second."""
    engine = Engine("default")
    for _, manifest in read_events(MANIFESTS):
        assert engine.apply(manifest) == [] and not manifest.warnings
    cluster.start(play(cluster, random.Random(seed)))
    for now_ms in range(0, seconds * 1000, 200):
        for event in (Tick(), *cluster.advance(now_ms / 1000)):
            if not isinstance(event, Caption):
                envelope = envelope_of(event)
                envelope.time_ms = now_ms
                for output in engine.apply(envelope):
                    cluster.obey(output)
                    yield now_ms / 1000, output


def test_the_tour_shows_borrowing_a_reclaim_and_suppression_in_its_first_half_minute():
    seen = [
        (getattr(output, "gang", None) or output.name, getattr(output, "reason", "borrowed"))
        for _, output in simulate(Simulation(), 30, seed=0)
        if output.stream == "evictions" or getattr(output, "borrowed", None)
    ]
    assert seen[:3] == [
        ("sweep", "borrowed"),
        ("sweep", "InCohortReclamation"),
        ("thumbnailer", "CpuSuppression"),
    ]


def test_it_is_still_lively_after_half_an_hour_and_does_not_grow():
    cluster = Simulation()
    timeline = list(simulate(cluster, 1800, seed=0))
    assert not [output for _, output in timeline if "rejected" in output.type]
    late = [output for second, output in timeline if second > 900]
    admitted = Counter(o.queue or o.pool for o in late if o.type == "gang.admitted")
    assert all(admitted[team.name] > 20 for team in TEAMS)
    reasons = {output.reason for output in late if output.stream == "evictions"}
    assert reasons >= {*TOUR[1:], "InClusterQueue"}
    assert len(cluster.jobs) < 50 and len(cluster.pods) < 70


def test_the_command_decides_through_kafka_serves_the_console_and_leaves_nothing(tmp_path):
    port, http_port = free_port(), free_port()
    (scratch := tmp_path / "tmp").mkdir()
    elsewhere = Connection(f"{LOOPBACK}:{free_port()}", "other")
    options = ["--port", port, "--http-port", http_port]
    env = {"TMPDIR": str(scratch), "SLUICE_TLS": "true"}
    demo = start_sluice(elsewhere, tmp_path / "log", "demo", *options, env=env)
    try:
        wait_for_log(demo, TOUR[1], 300)
        assert demo.running, demo.log.read_text()
        wait_for(lambda: b'"default"' in answer(f"http://{LOOPBACK}:{http_port}/api/v1/clusters"))
        children = psutil.Process(demo.process.pid).children(recursive=True)
        demo.process.send_signal(signal.SIGINT)
        assert demo.process.wait(60) == 0
    finally:
        demo.kill()
    assert not [child for child in children if child.is_running()]
    assert not list(scratch.iterdir())
    assert "Traceback" not in demo.log.read_text()


def test_a_port_that_is_taken_is_one_line():
    with socket.create_server((LOOPBACK, 0)) as taken:
        port = taken.getsockname()[1]
        result = sluice(Connection(), "demo", "--http-port", port, "--port", free_port())
    assert result.stderr == f"error: cannot listen on {LOOPBACK}:{port}: Address already in use\n"
    assert result.returncode == 1
