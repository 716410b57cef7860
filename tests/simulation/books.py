"""The simulation's own account of the cluster, kept from accepted events and from outputs."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from tests.simulation.plain import placement
from tests.simulation.plain.amounts import amount, amounts, millis
from tests.simulation.plain.pools import Pools, new_loads
from tests.simulation.plain.quotas import QUEUE, Quotas


class Fact(NamedTuple):
    """What the engine chose for a gang and no output tells. All amounts are the books' own."""

    stage: str
    lane: str | None
    queue: str | None
    reserved: tuple[int, ...] | None
    flavors: list[dict[str, str]]
    spots: list[tuple[str, int, int]]
    leaving: bool

    @classmethod
    def of(cls, row):
        held = row.reservation
        return cls(
            str(row.stage),
            row.lane and str(row.lane),
            row.queue,
            held and tuple(held.counts),
            held.flavors if held else [{} for _ in row.tasks],
            [(spot.node, spot.task, spot.count) for spot in row.spots],
            row.eviction is not None,
        )


@dataclass
class Gang:
    event: dict
    order: int
    priority: int | None
    priority_class: str | None
    finished: set = field(default_factory=set)
    attempt: int = 0
    running: bool = False
    told: str | None = None

    def __post_init__(self):
        self.id, self.tasks = self.event["gang"], self.event["tasks"]
        self.pool = self.event.get("pool")
        self.namespace = self.event.get("namespace", "default")
        self.preemptible = self.event.get("preemptible", True)
        self.revocable = self.event.get("revocable", False)
        self.controller = self.event.get("controller", False)
        self.requests = [amounts(task["requests"]) for task in self.tasks]
        self.left = [task["count"] for task in self.tasks]

    def counts(self, fact):
        return list(map(min, self.left, fact.reserved or self.left))

    def size(self, fact):
        size = Counter()
        for requests, count in zip(self.requests, self.counts(fact), strict=True):
            for resource, each in requests.items() if count else ():
                size[resource] += each * count
        return size

    def charge(self, fact):
        """What it holds of its queue, by flavor and resource."""
        charge = Counter()
        for number, count in enumerate(self.counts(fact)):
            for resource, flavor in fact.flavors[number].items():
                each = placement.ONE_POD if resource == "pods" else self.requests[number][resource]
                charge[flavor, resource] += each * count
        return +charge

    def dimensions(self):
        names = ["total", "slack" if self.revocable else "nonSlack"]
        names.append("preemptible" if self.preemptible else "nonPreemptible")
        return names + ["controller"] * self.controller


def _key(manifest):
    metadata = manifest["metadata"]
    if manifest["kind"] == "LocalQueue":
        return "LocalQueue", f"{metadata['namespace']}/{metadata['name']}"
    return manifest["kind"], metadata["name"]


def _replace_unless_stale(table, key, event):
    last = table.get(key, {}).get("version", 0)
    if event.get("version", last) >= last:
        table[key] = {"version": last} | event


class Books:
    def __init__(self):
        self.now_ms = self.position = 0
        self.manifests, self.nodes, self.pods, self.gangs = {}, {}, {}, {}
        self.ids, self.ended, self.deleting, self.commanded = set(), set(), set(), set()
        self.joined_at = {}  # by UID: the position at which a pod appeared in its gang
        self._derive()

    def take(self, event):
        self.now_ms = max(self.now_ms, millis(event.get("time", 0)))
        self.ids.add(event.get("id", ""))
        subject, _, verb = event["type"].partition(".")
        if subject == "config":
            self._configure(verb, _key(event["object"]), event["object"])
        elif subject == "node":
            self._node(verb, event)
        elif subject == "pod":
            self._pod(verb, event)
        elif "gang" in event:
            self._gang(event["type"], event)

    def hear(self, output):
        kind, gang = output["type"], self.gangs.get(output.get("gang"))
        if kind == "gang.rejected":
            del self.gangs[gang.id]
        elif kind == "gang.waiting":
            gang.told = output["reason"]
        elif kind == "gang.admitted":
            gang.attempt, gang.running, gang.told = output["attempt"], True, None
        elif kind == "evict.pod" and not output["dryRun"]:
            self.commanded.add(output["uid"])

    def forget_drained_queues(self, facts):
        """A deleted ClusterQueue stays until its last holder has left."""
        for name in self.deleting - {fact.queue for fact in facts.values() if fact.reserved}:
            self.deleting.remove(name)
            del self.manifests[QUEUE, name]
            self._derive()

    def _configure(self, verb, key, manifest):
        kind, name = key
        if verb == "applied":
            self.manifests[key] = manifest
            self.deleting.discard(name)
        elif kind == QUEUE and key in self.manifests:
            self.deleting.add(name)
        else:
            self.manifests.pop(key, None)
        for gang in self.gangs.values():
            if gang.priority_class == name and verb == "applied":
                gang.priority = manifest["value"]
        self._derive()

    def _node(self, verb, event):
        if verb == "updated":
            _replace_unless_stale(self.nodes, event["name"], event)
        else:
            self.nodes.pop(event["name"], None)
        self._derive()

    def _pod(self, verb, event):
        if verb == "deleted":
            self.ended.add(event["uid"])
            self.pods.pop(event["uid"], None)
        elif event["uid"] not in self.ended:
            was_in_gang = "gang" in self.pods.get(event["uid"], ())
            _replace_unless_stale(self.pods, event["uid"], event)
            if "gang" in self.pods[event["uid"]] and not was_in_gang:
                self.joined_at[event["uid"]] = self.position

    def _gang(self, kind, event):
        name, gang = event["gang"], self.gangs.get(event["gang"])
        if kind == "gang.submitted" and gang is None and name not in self.ended:
            named = self.manifests.get(("WorkloadPriorityClass", event.get("priorityClass")))
            priority = event.get("priority", None if "priorityClass" in event else 0)
            priority = named["value"] if named else priority
            self.gangs[name] = Gang(event, self.position, priority, event.get("priorityClass"))
        elif kind == "gang.finished" or (kind == "task.finished" and _was_last(gang, event)):
            self.ended.add(name)
            self.gangs.pop(name, None)
        elif gang and kind == "gang.stopped" and event.get("attempt") in (None, gang.attempt):
            gang.running = False
        elif gang and kind == "gang.updated" and "priority" in event:
            gang.priority, gang.priority_class = event["priority"], None

    def _derive(self):
        usable = [node for node in self.nodes.values() if node.get("schedulable", True)]
        self.pools = Pools(
            {key[1]: m["spec"] for key, m in self.manifests.items() if key[0] == "ResourcePool"},
            sum((amounts(node["allocatable"]) for node in usable), Counter()),
            sum(amount("cpu", node.get("reclaimPool", 0)) for node in usable),
        )
        self.quotas = Quotas(self.manifests)

    # What follows from the above

    def spec(self, kind, name):
        manifest = self.manifests.get((kind, name))
        return manifest and manifest.get("spec", {})

    def setting(self, path, default=None):
        value = self.spec("Settings", "settings") or {}
        for name in path.split("."):
            if (value := value.get(name)) is None:
                return default
        return value

    def local_queue(self, gang):
        return self.spec("LocalQueue", f"{gang.namespace}/{gang.event.get('localQueue')}")

    def is_active(self, queue):
        spec = self.spec(QUEUE, queue)
        if spec is None or "stopPolicy" in spec or queue in self.deleting:
            return False
        flavors = [f["name"] for group in spec["resourceGroups"] for f in group["flavors"]]
        rules = spec.get("admissionChecksStrategy", {}).get("admissionChecks", ())
        checks = [self.manifests.get(("AdmissionCheck", rule["name"])) for rule in rules]
        return (
            self.quotas.root((QUEUE, queue)) is not None
            and all(("ResourceFlavor", flavor) in self.manifests for flavor in flavors)
            and all(check and "status" not in check for check in checks)
        )

    def selects(self, queue, namespace):
        manifest = self.manifests.get(("Namespace", namespace))
        labels = manifest["metadata"]["labels"] if manifest else {}
        wanted = self.spec(QUEUE, queue)["namespaceSelector"].get("matchLabels", {})
        return wanted.items() <= (labels | {"kubernetes.io/metadata.name": namespace}).items()

    def held(self, facts):
        """Usage by queue and pair."""
        held = Counter()
        for name, fact in facts.items():
            for pair, charged in self.gangs[name].charge(fact).items() if fact.reserved else ():
                held[fact.queue, pair] += charged
        return held

    def loads(self, facts):
        loads = new_loads()
        for name, fact in facts.items():
            gang = self.gangs[name]
            if gang.pool and fact.stage == "admitted":
                size = gang.size(fact)
                for dimension in gang.dimensions():
                    loads[gang.pool, dimension].update(size)
            elif fact.stage == "pool" and fact.lane:
                demand = "slackDemand" if gang.revocable else "demand"
                loads[gang.pool, demand].update(gang.size(fact))
        return loads

    def rooms(self, facts):
        """What each node has left for `nodeFit`."""
        rooms = {name: placement.empty_room(node) for name, node in self.nodes.items()}
        if self.setting("nodeFit") == "free":
            taken = [(p.get("node"), p, 1) for p in self.pods.values() if not has_ended(p)]
            for name, fact in facts.items():
                taken += [(node, self.gangs[name].tasks[n], pods) for node, n, pods in fact.spots]
            for node, task, pods in taken:
                for resource, each in placement.footprint(task).items() if node in rooms else ():
                    rooms[node][resource] -= each * pods
        return rooms

    def nodes_for(self, task, flavors):
        specs = [self.spec("ResourceFlavor", flavor) or {} for flavor in flavors]
        return placement.suited_nodes(self.nodes, task, specs)


def has_ended(pod):
    return pod.get("phase") in ("Succeeded", "Failed")


def _was_last(gang, event):
    """Count a finished task, and return whether none is left."""
    if gang is None or (event["task"], event["index"]) in gang.finished:
        return False
    gang.finished.add((event["task"], event["index"]))
    gang.left[[task["name"] for task in gang.tasks].index(event["task"])] -= 1
    return not any(gang.left)
