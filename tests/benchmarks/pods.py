"""Pods that come and go on a fleet of nodes, a third of them reclaimed."""

import random
import uuid
from itertools import chain, islice

from tests.benchmarks.events import node, settings, timed

SQUEEZED_ONE_IN = 20
_SPAN_MS = 900_000  # Three times the default `minDuration`, so timers start, clear and fire.


class Fleet:
    """With 30 pods on it, a squeezed node is at three times the default tolerance."""

    def __init__(self, nodes, seed=0):
        self._rng, self._nodes, self._live = random.Random(seed), nodes, []

    def nodes(self):
        return [self.node(number) for number in range(self._nodes)]

    def node(self, number, cpu=64):
        supply = self._rng.randint(8, 24) if number % SQUEEZED_ONE_IN else 1
        return node(f"node-{number:04}", cpu, supply)

    def new_pod(self):
        rng = self._rng
        uid, cpu = str(uuid.UUID(int=rng.getrandbits(128))), rng.randint(1, 2)
        pod = {
            "type": "pod.updated",
            "uid": uid,
            "name": f"job-{uid[:8]}",
            "namespace": f"team-{rng.randrange(50)}",
            "node": f"node-{rng.randrange(self._nodes):04}",
            "requests": {"cpu": cpu, "memory": f"{rng.randint(1, 32) * 256}Mi"},
            "limits": {"cpu": 2 * cpu},
            "priority": rng.randrange(10),
            "reclaimed": rng.random() < 1 / 3,
        }
        self._live.append(uid)
        return pod

    def deleted_pod(self):
        live, chosen = self._live, self._rng.randrange(len(self._live))
        live[chosen], live[-1] = live[-1], live[chosen]
        return {"type": "pod.deleted", "uid": live.pop()}

    def churn(self):
        """Endless: a pod goes, and another comes."""
        while True:
            yield self.deleted_pod()
            yield self.new_pod()


def pod_churn(nodes, pods, churn):
    """The settings and the nodes, the pods' arrival, and then `churn` events."""
    fleet = Fleet(nodes)
    setup = [settings(clock="events"), *fleet.nodes()]
    arrivals = (fleet.new_pod() for _ in range(pods))
    rest = list(timed(chain(arrivals, islice(fleet.churn(), churn)), _SPAN_MS // (pods + churn)))
    return setup, rest[:pods], rest[pods:]
