"""Small histories, and `sluice` run in this process."""

import heapq
import json
import sys
from itertools import count
from typing import NamedTuple

import pytest

from streams.cli.main import main
from streams.engine import Engine
from streams.events.decode import decode

START = 1_772_438_400  # 2026-03-02T08:00:00Z
KUEUE = "kueue.x-k8s.io/v1beta2"


class Result(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def sluice(capsys, monkeypatch):
    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["sluice", *map(str, arguments)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            main()
        return Result(ended.value.code or 0, *capsys.readouterr())

    return call


@pytest.fixture
def saved(tmp_path):
    """Writes events or manifests to a new file."""
    numbers = count()

    def save(documents):
        path = tmp_path / f"{next(numbers)}.jsonl"
        path.write_text("".join(json.dumps(document) + "\n" for document in documents))
        return path

    return save


def manifest(kind, name, spec, api="sluicegate/v1"):
    return {"apiVersion": api, "kind": kind, "metadata": {"name": name}, "spec": spec}


def queue(name, cpu, **spec):
    flavors = [{"name": "any", "resources": [{"name": "cpu", "nominalQuota": cpu}]}]
    groups = [{"coveredResources": ["cpu"], "flavors": flavors}]
    return manifest(
        "ClusterQueue", name, {"namespaceSelector": {}, "resourceGroups": groups} | spec, KUEUE
    )


def pool(path, cpu):
    return manifest("ResourcePool", path, {"resources": {"cpu": {"reservation": cpu}}})


def node(name, cpu, **fields):
    return {"type": "node.updated", "name": name, "allocatable": {"cpu": cpu}, **fields}


def at(seconds, kind, **fields):
    return {"type": kind, "time": START + seconds, **fields}


def set_up(*documents):
    documents = [manifest("ResourceFlavor", "any", {}, KUEUE), *documents]
    events = (d if "type" in d else {"type": "config.applied", "object": d} for d in documents)
    return [event | {"time": START} for event in events]


def submit(seconds, gang, cpu, **fields):
    return at(seconds, "gang.submitted", gang=gang, tasks=[{"requests": {"cpu": cpu}}], **fields)


def lived(events, run_s, stop_s=30, until_s=86_400):
    """The events, and the answers of a cluster on which each gang runs for `run_s[gang]`."""
    engine, turns, history = Engine("default"), count(), []
    due = [(event["time"], next(turns), event, None) for event in events]
    heapq.heapify(due)
    running = {}

    def plan(seconds, kind, gang, attempt):
        event = {"type": kind, "time": engine.clock_ms // 1000 + seconds, "gang": gang}
        heapq.heappush(due, (event["time"], next(turns), event, attempt))

    while due and due[0][0] <= START + until_s:
        if engine.next_timer_ms is not None and engine.next_timer_ms < due[0][0] * 1000:
            event = {"type": "tick", "time": -(-engine.next_timer_ms // 1000)}
        else:
            *_, event, attempt = heapq.heappop(due)
            if attempt and running.get(event["gang"]) != attempt:
                continue
            if event["type"] in ("gang.stopped", "gang.finished"):
                running.pop(event["gang"], None)
        history.append(event)
        for output in engine.apply(decode(json.dumps(event).encode())):
            assert output.type != "event.rejected", output.message
            if output.type == "gang.admitted":
                running[output.gang] = output.attempt
                plan(run_s[output.gang], "gang.finished", output.gang, output.attempt)
            elif output.type == "evict.gang":
                plan(stop_s, "gang.stopped", output.gang, output.attempt)
    return history


def preemption():
    """`low` runs from 0 s, is evicted for `high` at 100 s, and runs again from 330 s to 1330 s."""
    events = [
        *set_up(node("n1", 8), queue("q", 8, preemption={"withinClusterQueue": "LowerPriority"})),
        submit(0, "low", 4, queue="q", namespace="lab"),
        submit(0, "mid", 4, queue="q", priority=5, namespace="lab"),
        submit(100, "high", 4, queue="q", priority=9, namespace="shop"),
    ]
    return lived(events, {"low": 1000, "mid": 1330, "high": 200})
