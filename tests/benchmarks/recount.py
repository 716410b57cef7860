"""Checks of one cluster's outputs, by plain counting. They share no code with the engine."""

from collections import Counter, defaultdict


def check_sequence(outputs):
    assert [output["seq"] for output in outputs] == list(range(1, len(outputs) + 1))
    rejected = [output for output in outputs if output["type"].endswith(".rejected")]
    assert not rejected, rejected[0]


def check_gangs(events, outputs):
    """Each attempt is admitted once, and the last snapshot holds just the gangs that still run."""
    check_sequence(outputs)
    attempts, gone = Counter(), set()
    for output in outputs:
        if output["type"] == "gang.admitted":
            attempts[output["gang"]] += 1
            assert output["attempt"] == attempts[output["gang"]], output
    for event in events:
        if event["type"] == "gang.finished" or (
            event["type"] == "gang.stopped" and event["attempt"] == attempts[event["gang"]]
        ):
            gone.add(event["gang"])
    running = attempts.keys() - gone
    held = Counter()
    for event in events:
        if event["type"] == "gang.submitted" and event["gang"] in running:
            [task] = event["tasks"]
            held[event.get("queue") or event["pool"]] += task["requests"]["cpu"] * task.get(
                "count", 1
            )
    assert attempts, "nothing was admitted"
    assert _held_in(outputs[-1]) == held


def _held_in(snapshot):
    inner = {"/"} | {path.rpartition("/")[0] for path in snapshot["pools"]}
    held = Counter()
    for path in snapshot["pools"].keys() - inner:
        held[path] = snapshot["pools"][path]["allocation"].get("total", {}).get("cpu", 0)
    for name, queue in snapshot["queues"].items():
        held[name] = queue["usage"].get("default", {}).get("cpu", 0)
    return held


def check_pods(events, outputs):
    """Only reclaimed pods are evicted, each once, and from nodes that were once over tolerance."""
    check_sequence(outputs)
    supply, pods, asked, squeezed = {}, {}, defaultdict(int), set()
    for event in events:
        if event["type"] == "node.updated":
            supply[event["name"]] = event["reclaimPool"]
        elif event["type"] == "pod.updated" and event["reclaimed"] and event["uid"] not in pods:
            pods[event["uid"]] = event
            asked[event["node"]] += event["requests"]["cpu"]
            if asked[event["node"]] > 5 * supply[event["node"]]:
                squeezed.add(event["node"])
        elif event["type"] == "pod.deleted" and (pod := pods.get(event["uid"])):
            asked[pod["node"]] -= pod["requests"]["cpu"]
    evicted = [o for o in outputs if o["type"] == "evict.pod" and not o["retry"]]
    assert len({output["uid"] for output in evicted}) == len(evicted)
    for output in evicted:
        assert pods[output["uid"]]["node"] == output["node"] and output["node"] in squeezed, output
    return len(evicted)
