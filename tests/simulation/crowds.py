"""A crowded cohort: many queues of like gangs, and victims that are slow to stop.

`World` varies everything in a small cluster. The shortcuts of the queue gate need the opposite:
many heads after the same room, and many preemptors waiting at once.
"""

import heapq
from itertools import count

from tests.simulation.events import about, applied, submitted
from tests.simulation.manifests import Dice


class Crowd:
    """`send` takes an event and returns its outputs, as a consumer reads them."""

    def __init__(self, seed, send):
        self._dice = dice = Dice(seed)
        self._send_event, self._agenda, self._numbers, self._step = send, [], count(), 0
        self._queues = [f"q{number}" for number in range(dice.randint(3, 12))]
        self._resources = dice.pick(["cpu"], ["cpu"], ["cpu", "gpu"])
        self._flavors = dice.pick(["a"], ["a"], ["a"], ["a", "b"])
        self._cohorts = dice.pick(["all"], ["all"], ["all"], ["all", "left", "right"], ["all", "x"])
        self._oddness = dice.pick(0, 0, 0.05, 0.3)  # how often a queue or a gang is unlike the rest
        self._kinds = [self._kind(size) for size in (1, dice.pick(2, 3), dice.pick(4, 6, 8))]
        self._stops_within, self._runs_for = dice.pick(1, 10, 60), dice.pick(30, 100, 200)

    def run(self, steps):
        dice = self._dice
        self._send(self._settings())
        for flavor in self._flavors:
            self._send(applied("ResourceFlavor", flavor))
        for name in sorted({"left", "right"}.intersection(self._cohorts)):
            self._send(applied("Cohort", name, parentName="all"))
        for name in self._queues:
            self._send(self._queue(name))
        for self._step in range(steps):
            while self._agenda and self._agenda[0][0] <= self._step:
                self._send(heapq.heappop(self._agenda)[2])
            if self._step < 0.7 * steps:
                self._submit()
            if dice.chance(self._oddness / 10):
                self._send(dice.pick(self._settings(), self._queue(dice.choice(self._queues))))

    def _odd(self, usual, *others):
        return self._dice.pick(*others) if self._dice.chance(self._oddness) else usual

    def _settings(self):
        queues = {"fairSharing": self._dice.chance(0.25)}
        limit = self._odd({}, {"maxPerMinute": 20})
        return applied("Settings", "settings", queues=queues, evictions=limit)

    def _queue(self, name):
        def quota(resource):
            limits = self._odd(
                {}, {"lendingLimit": 2}, {"borrowingLimit": 3}, {"borrowingLimit": 0}
            )
            return {"name": resource, "nominalQuota": self._odd(8, 2, 5, 12), **limits}

        flavors = [{"name": f, "resources": [*map(quota, self._resources)]} for f in self._flavors]
        reclaim = self._odd("Any", "Never", "LowerPriority")
        preemption = {
            "reclaimWithinCohort": reclaim,
            "withinClusterQueue": self._odd("LowerPriority", "Never", "LowerOrNewerEqualPriority"),
        }
        if reclaim != "Never":
            preemption["borrowWithinCohort"] = {"policy": self._odd("Never", "LowerPriority")}
        return applied(
            "ClusterQueue",
            name,
            cohortName=self._dice.choice(self._cohorts),
            namespaceSelector={},
            queueingStrategy=self._odd("BestEffortFIFO", "StrictFIFO"),
            fairSharing={"weight": self._odd(1, 0, 2)},
            preemption=preemption,
            resourceGroups=[{"coveredResources": self._resources, "flavors": flavors}],
            **self._odd({}, {}, {}, {"stopPolicy": "Hold"}),
        )

    def _kind(self, size):
        requests = {"cpu": size} | {name: self._dice.pick(0, 1, 2) for name in self._resources[1:]}
        return requests, self._dice.pick(size, size, size, 1)

    def _submit(self):
        dice, name = self._dice, f"g{next(self._numbers)}"
        (requests, priority), *_ = dice.choices(self._kinds, (5, 2, 2))
        requests, priority = self._odd((requests, priority), self._kind(dice.randint(1, 5)))
        gang = submitted(name, requests, queue=dice.choice(self._queues), priority=priority)
        gang["tasks"][0] |= self._odd({}, {"count": 2}, {"count": 3, "minCount": 1})
        self._send(gang)
        if dice.chance(self._oddness / 2):
            change = about(name, "gang.updated", priority=dice.randint(1, 8))
            self._within(self._runs_for, dice.pick(change, about(name, "gang.finished")))

    def _within(self, steps, event):
        due = self._step + self._dice.randint(1, steps)
        heapq.heappush(self._agenda, (due, next(self._numbers), event))

    def _send(self, event):
        for output in self._send_event(event | {"time": self._step // 3}):
            if output["type"] == "gang.admitted":
                self._within(self._runs_for, about(output["gang"], "gang.finished"))
            elif output["type"] == "evict.gang":
                stop = about(output["gang"], "gang.stopped", attempt=output["attempt"])
                self._within(self._stops_within, stop)
