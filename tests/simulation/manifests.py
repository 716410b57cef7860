"""Random manifests. Names come from small sets, so that objects collide, dangle and form cycles."""

from random import Random

# Each seed leaves some of these out: a run with everything on is too disturbed to go deep.
FEATURES = (
    *("checks", "cycles", "deletions", "dryRun", "edits", "fairSharing", "limits"),
    "largeGangs",
    *("localQueues", "maxPerMinute", "namespaces", "nodeFit", "partial", "period", "placement"),
    *("podsReady", "priorityClasses", "stops", "strict", "suppression", "timeLimits", "updates"),
)
POOLS = ("/a", "/b", "/c", "/a/x", "/a/y", "/b/x", "/b/y", "/a/x/m", "/a/x/n")
COHORTS = ("c0", "c1", "c2", "c3")
FLAVORS = ("f0", "f1", "f2", "g0", "g1")
CHECKS = ("k0", "k1")
NAMESPACES = ("default", "ns1")
LOCAL_QUEUES = ("l0", "l1")
CLASSES = ("low", "high")
ZONES = ("east", "west")
TAINT = {"key": "spot", "value": "yes", "effect": "NoSchedule"}
TOLERATIONS = ({"key": "spot", "value": "yes"}, {"operator": "Exists"})


class Dice(Random):
    def __init__(self, seed):
        super().__init__(seed)
        density = self.choice((0.2, 0.5, 0.8))
        self.features = {feature for feature in FEATURES if self.random() < density}

    def chance(self, probability, feature=None):
        return (feature is None or feature in self.features) and self.random() < probability

    def pick(self, *options):
        return self.choice(options)

    def maybe(self, probability, feature=None, **fields):
        return fields if self.chance(probability, feature) else {}


def quantity(resource, units):
    """Memory comes in GiB, so that one small number suits every resource."""
    return f"{units}Gi" if resource == "memory" else units


def _manifest(kind, name, **fields):
    return {"kind": kind, "metadata": {"name": name}, **fields}


class Manifests:
    def __init__(self, dice):
        self._dice = dice
        self.queues = [f"q{n}" for n in range(dice.pick(1, 2, 2, 3, 3, 4, 5))]
        self._flavors = FLAVORS[: dice.pick(1, 1, 2, 2, 3)]
        self._cohorts = COHORTS[: dice.pick(1, 1, 2, 3, 4)]

    def for_pools(self):
        paths = ["/a"]
        for path in POOLS[1:]:
            if path.rpartition("/")[0] in ("", *paths) and self._dice.chance(0.6):
                paths.append(path)
        return [self.pool(path) for path in paths]

    def for_queues(self):
        dice = self._dice
        made = [*map(self.flavor, FLAVORS), *map(self.queue, self.queues)]
        made += [self.cohort(name) for name in self._cohorts if dice.chance(0.9)]
        if "checks" in dice.features:
            made += map(self.check, CHECKS)
        if "localQueues" in dice.features:
            made += [self.local_queue(space, n) for space in NAMESPACES for n in LOCAL_QUEUES]
        dice.shuffle(made)
        return made

    def for_either(self):
        classes = CLASSES if "priorityClasses" in self._dice.features else ()
        return [self.settings(), *map(self.priority_class, classes)]

    def any(self, gates):
        dice = self._dice
        makers = [self.settings, self.settings, lambda: self.priority_class(dice.choice(CLASSES))]
        if "pool" in gates:
            makers += 4 * [lambda: self.pool(dice.choice(POOLS))]
        if "queue" in gates:
            makers += 4 * [lambda: self.queue(dice.choice(self.queues))]
            makers += [
                lambda: self.cohort(dice.choice(self._cohorts)),
                lambda: self.flavor(dice.choice(FLAVORS)),
                lambda: self.check(dice.choice(CHECKS)),
                lambda: self.namespace(dice.choice(NAMESPACES)),
                lambda: self.local_queue(dice.choice(NAMESPACES), dice.choice(LOCAL_QUEUES)),
            ]
        return dice.choice(makers)()

    def settings(self):
        dice = self._dice
        strategies = ["LessThanOrEqualToFinalShare", "LessThanInitialShare"]
        spec = {
            "clock": dice.pick("wall", "events"),
            "dryRun": dice.chance(0.4, "dryRun"),
            **dice.maybe(0.9, "nodeFit", nodeFit=dice.pick("shape", "free", "free", "free")),
            "pools": {
                "preemption": dice.chance(0.85),
                "overEntitlementFor": dice.pick(0, 5, 20, 60),
                **dice.maybe(0.6, "period", entitlementPeriod=dice.pick(3, 30)),
            },
            "queues": {
                "fairSharing": dice.chance(0.8, "fairSharing"),
                "fairStrategies": dice.pick(strategies, strategies, strategies[:1], strategies[1:]),
                **dice.maybe(0.8, "podsReady", waitForPodsReady=self._pods_ready()),
            },
            "suppression": {
                "enabled": dice.chance(0.9),
                "maxToleranceRate": dice.pick(1.5, 3, 5),
                "minDuration": dice.pick(0, 10, 40),
            },
            "evictions": {
                "retryAfter": dice.pick(7, 45, 600),
                **dice.maybe(0.8, "maxPerMinute", maxPerMinute=dice.pick(0, 1, 1, 2, 3)),
            },
        }
        return _manifest("Settings", "settings", spec=spec)

    def _pods_ready(self):
        dice = self._dice
        return {
            "timeout": dice.pick(8, 40),
            **dice.maybe(0.5, recoveryTimeout=dice.pick(0, 4)),
            "blockAdmission": dice.chance(0.3),
            "requeuingStrategy": {
                "timestamp": dice.pick("Eviction", "Creation"),
                "backoffBaseSeconds": dice.pick(0, 3, 20),
                "backoffMaxSeconds": 30,
                **dice.maybe(0.5, backoffLimitCount=dice.pick(0, 1, 2)),
            },
        }

    def pool(self, path):
        dice, depth, resources = self._dice, path.count("/"), {}
        for resource in ("cpu", "memory", "gpu"):
            reserved = dice.choice({1: (0, 4, 6, 6, 8), 2: (0, 2, 2, 3), 3: (0, 1)}[depth])
            limit = quantity(resource, reserved + dice.randint(0, 12 // depth))
            if dice.chance(0.98):
                resources[resource] = {
                    "reservation": quantity(resource, reserved),
                    "share": 0 if dice.chance(0.05) else dice.pick(1, 1, 1, 2, 3, 0.5),
                    **dice.maybe(0.3, "limits", limit=limit),
                    **dice.maybe(0.2, "limits", static=True),
                }
        spec = {
            "resources": resources,
            **dice.maybe(0.5, controllerLimitPercent=dice.pick(25, 40, 100)),
            **dice.maybe(0.7, slackLimitPercent=dice.pick(50, 100, 300)),
        }
        return _manifest("ResourcePool", path, spec=spec)

    def flavor(self, name):
        dice = self._dice
        spec = {
            **dice.maybe(0.6, "placement", nodeLabels={"zone": dice.choice(ZONES)}),
            **dice.maybe(0.25, "placement", nodeTaints=[TAINT]),
            **dice.maybe(0.3, "placement", tolerations=[dice.choice(TOLERATIONS)]),
        }
        return _manifest("ResourceFlavor", name, spec=spec)

    def cohort(self, name):
        dice = self._dice
        above = COHORTS if dice.chance(0.2, "cycles") else COHORTS[: COHORTS.index(name)]
        spec = dice.maybe(0.9, parentName=dice.choice(above)) if above else {}
        spec |= dice.maybe(0.25, resourceGroups=self._groups(limits=bool(spec)))
        return _manifest("Cohort", name, spec=spec | self._weight())

    def queue(self, name):
        dice, version = self._dice, self._dice.pick("v1beta1", "v1beta2")
        field = "cohort" if version == "v1beta1" else "cohortName"
        spec = dice.maybe(0.9, **{field: dice.choice(self._cohorts)})
        groups = self._groups(limits=bool(spec))
        rules = [
            {"name": check, **dice.maybe(0.4, onFlavors=[groups[0]["flavors"][0]["name"]])}
            for check in dice.sample(CHECKS, dice.randint(1, 2))
        ]
        selector = dice.pick(
            {"matchLabels": {"team": "red"}},
            {"matchLabels": {"kubernetes.io/metadata.name": "ns1"}},
        )
        spec |= {
            "resourceGroups": groups,
            "namespaceSelector": selector if dice.chance(0.3, "namespaces") else {},
            "preemption": self._preemption(),
            "flavorFungibility": self._fungibility(),
            **dice.maybe(0.4, "strict", queueingStrategy="StrictFIFO"),
            **dice.maybe(0.5, "checks", admissionChecksStrategy={"admissionChecks": rules}),
            **self._stop_policy(),
            **self._weight(),
        }
        return _manifest("ClusterQueue", name, apiVersion=f"kueue.x-k8s.io/{version}", spec=spec)

    def local_queue(self, namespace, name):
        # Mostly the same ClusterQueue each time, since a change is rejected.
        number = LOCAL_QUEUES.index(name) + self._dice.chance(0.2)
        spec = {"clusterQueue": self.queues[number % len(self.queues)], **self._stop_policy()}
        metadata = {"name": name, "namespace": namespace}
        return _manifest("LocalQueue", name, spec=spec, metadata=metadata)

    def check(self, name):
        status = {"conditions": [{"type": "Active", "status": "False"}]}
        return _manifest("AdmissionCheck", name, **self._dice.maybe(0.08, "stops", status=status))

    def namespace(self, name):
        labels = {"team": self._dice.pick("red", "red", "blue")}
        return _manifest("Namespace", name, metadata={"name": name, "labels": labels})

    def priority_class(self, name):
        return _manifest("WorkloadPriorityClass", name, value=self._dice.randint(-1, 3))

    def _groups(self, *, limits):
        dice = self._dice
        compute = dice.pick(["cpu", "memory"], ["cpu", "memory"], ["cpu", "memory", "pods"])
        groups = [(compute, self._flavors)] + [(["gpu"], FLAVORS[3:])] * dice.chance(0.8)
        return [
            {
                "coveredResources": covered,
                "flavors": [
                    {"name": name, "resources": [self._quota(r, limits) for r in covered]}
                    for name in dice.sample(flavors, dice.randint(1, len(flavors)))
                ],
            }
            for covered, flavors in groups
        ]

    def _quota(self, resource, limits):
        dice, odds = self._dice, 0.3 if limits else 0
        nominal = dice.pick(0, 2, 3, 3, 4, 4, 6) * (1 if resource == "cpu" else dice.pick(1, 3))
        return {
            "name": resource,
            "nominalQuota": quantity(resource, nominal),
            **dice.maybe(odds, "limits", borrowingLimit=quantity(resource, dice.randint(0, 4))),
            **dice.maybe(odds, "limits", lendingLimit=quantity(resource, dice.randint(0, nominal))),
        }

    def _preemption(self):
        dice = self._dice
        reclaim = dice.pick("Never", "LowerPriority", "Any", "Any")
        borrow = {"policy": "LowerPriority", **dice.maybe(0.5, maxPriorityThreshold=0)}
        return {
            "withinClusterQueue": dice.pick("Never", "LowerPriority", "LowerOrNewerEqualPriority"),
            "reclaimWithinCohort": reclaim,
            **dice.maybe(0.3 * (reclaim != "Never"), borrowWithinCohort=borrow),
        }

    def _fungibility(self):
        dice = self._dice
        borrow, preempt = (dice.pick("MayStopSearch", "TryNextFlavor") for _ in range(2))
        odds = 0.5 * (borrow == preempt == "TryNextFlavor")
        preference = dice.maybe(odds, preference="PreemptionOverBorrowing")
        return {"whenCanBorrow": borrow, "whenCanPreempt": preempt, **preference}

    def _stop_policy(self):
        return self._dice.maybe(0.05, "stops", stopPolicy=self._dice.pick("Hold", "HoldAndDrain"))

    def _weight(self):
        return self._dice.maybe(0.4, fairSharing={"weight": self._dice.pick(0, "500m", 2)})
