"""The cluster around the engine: users, operators, and an executor that is late and unreliable."""

import heapq
from itertools import count

from tests.simulation import workloads
from tests.simulation.manifests import CHECKS, POOLS, Dice, Manifests
from tests.simulation.workloads import NODES


class World:
    def __init__(self, seed, trial):
        self._dice = dice = Dice(seed)
        self._trial, self._books, self._manifests = trial, trial.books, Manifests(dice)
        self._gates = dice.pick(["pool"], ["queue"], ["pool", "queue"])
        self._now_ms, self._numbers, self._agenda = 0, count(), []
        self._submitted, self._checked = [], []

    def run(self, steps):
        self._set_up()
        dice, features = self._dice, self._dice.features
        weights = {
            self._submit: 36,
            self._finish: dice.pick(3, 8),
            self._finish_task: 5,
            self._update_gang: 6 * ("updates" in features),
            self._report_on_gang: 4,
            self._report_on_check: 5 * ("checks" in features),
            self._edit: dice.pick(4, 15) * ("edits" in features),
            self._stop_a_queue: 4 * ("stops" in features),
            self._delete: 3 * ("deletions" in features),
            self._change_node: 5,
            self._change_pod: 14 if "suppression" in features else 2,
            self._misbehave: 3,
            lambda: self._send({"type": dice.pick("tick", "snapshot.requested")}): 6,
        }
        for action in dice.choices(list(weights), list(weights.values()), k=steps):
            self._pass_time(dice.pick(0, 0, 0, 1, 500, 1000, 1000, 3000, 5000, 20_000))
            action()

    def _set_up(self):
        manifests = self._manifests.for_either()
        manifests += self._manifests.for_pools() if "pool" in self._gates else ()
        manifests += self._manifests.for_queues() if "queue" in self._gates else ()
        for manifest in manifests:
            if self._dice.chance(0.03):  # Order across topics is not promised.
                self._submit()
            self._send({"type": "config.applied", "object": manifest})
        for name in NODES[: self._dice.randint(2, 4)]:
            self._send(workloads.node(self._dice, name))

    def _send(self, event):
        dice = self._dice
        lag_ms = 4000 if dice.chance(0.03) else 0
        event = event | dice.maybe(0.97, time=max(self._now_ms - lag_ms, 0) / 1000)
        self._act_on(self._trial.send(event | dice.maybe(0.2, id=f"e{next(self._numbers)}")))

    def _pass_time(self, ms):
        until_ms = self._now_ms + ms
        while self._agenda and self._agenda[0][0] <= until_ms:
            self._now_ms, _, event = heapq.heappop(self._agenda)
            self._send(event)
        self._now_ms = until_ms

    def _later(self, *events):
        due_ms = self._now_ms + self._dice.pick(0, 0, 1000, 2000, 6000, 15_000, 70_000)
        for event in events:
            heapq.heappush(self._agenda, (due_ms, next(self._numbers), event))

    # The executor

    def _act_on(self, outputs):
        for output in outputs:
            kind = output["type"]
            run = {name: output[name] for name in ("gang", "attempt") if name in output}
            if output.get("dryRun") or self._dice.chance(0.07):
                continue
            if kind == "gang.admitted":
                self._later(*self._pods_of(output), {"type": "gang.started", **run})
            elif kind == "gang.reserved":
                for check in output["checks"]:
                    self._checked.append(output["gang"])
                    self._later({"type": "check.updated", "check": check, "state": "Ready", **run})
            elif kind == "evict.gang":
                self._later(*_deletions(output["pods"]), {"type": "gang.stopped", **run})
            elif kind == "evict.pod":
                self._later(*_deletions([output["uid"]]))

    def _pods_of(self, admitted):
        """They land anywhere, as a scheduler that ignores the engine's packing may put them."""
        name, pods = admitted["gang"], []
        if name in self._books.gangs and self._dice.chance(0.6, "nodeFit"):
            for task, given in zip(self._books.gangs[name].tasks, admitted["tasks"], strict=True):
                pods += [{"requests": task["requests"]}] * given["count"]
        common = {"type": "pod.updated", "gang": name}
        return [
            common | pod | {"uid": f"p{next(self._numbers)}", "node": self._dice.choice(NODES)}
            for pod in pods
        ]

    # Users and operators

    def _some_gang(self):
        live = list(self._books.gangs)
        if live and self._dice.chance(0.95):
            return self._dice.choice(live)
        return self._dice.choice([*self._submitted, f"j{len(self._submitted)}"])

    def _submit(self):
        dice, children = self._dice, self._books.pools.children
        leaves = [path for path, below in children.items() if path != "/" and not below]
        pools = leaves if leaves and dice.chance(0.95) else ["/", *POOLS]
        queues = self._manifests.queues if dice.chance(0.98) else ["unknown"]
        if dice.chance(0.7):  # One team borrows for a while, and then the next wants its share.
            turn = len(self._submitted) // 9
            pools, queues = [pools[turn % len(pools)]], [queues[turn % len(queues)]]
        name = f"j{len(self._submitted)}" if dice.chance(0.97) else self._some_gang()
        event = workloads.gang(dice, name, self._gates, pools, queues)
        if self._books.gangs and dice.chance(0.3):  # Equal shapes park and wake together.
            model = dice.choice(list(self._books.gangs.values())).event
            event |= {field: model[field] for field in ("tasks", "priority") if field in model}
        self._submitted.append(name)
        self._send(event)

    def _finish(self):
        name = self._some_gang()
        self._send({"type": "gang.finished", "gang": name})
        self._later(*_deletions(u for u, p in self._books.pods.items() if p.get("gang") == name))

    def _finish_task(self):
        task = {
            "task": self._dice.pick("t0", "t0", "t0", "t1"),
            "index": self._dice.pick(0, 0, 1, 2),
        }
        self._send({"type": "task.finished", "gang": self._some_gang(), **task})

    def _update_gang(self):
        dice, event = self._dice, {"type": "gang.updated", "gang": self._some_gang()}
        change = dice.maybe(0.5, priority=dice.randint(-1, 3))
        change |= dice.maybe(0.2 if change else 1, active=dice.chance(0.4))
        self._send(event | change)
        if change.get("active") is False and dice.chance(0.7):
            self._later(event | {"active": True})

    def _report_on_gang(self):
        dice = self._dice
        kind = dice.pick("gang.started", "gang.unready", "gang.stopped")
        attempt = dice.maybe(0.5, attempt=dice.randint(1, 3))
        self._send({"type": kind, "gang": self._some_gang(), **attempt})

    def _report_on_check(self):
        dice = self._dice
        name = dice.choice(self._checked[-5:]) if self._checked else self._some_gang()
        verdict = {
            "check": dice.choice(CHECKS),
            "state": dice.pick("Ready", "Ready", "Retry", "Retry", "Pending", "Rejected"),
            **dice.maybe(0.6, retryAfter=dice.pick(2, 25)),
        }
        self._send({"type": "check.updated", "gang": name, **verdict})

    def _edit(self):
        self._send({"type": "config.applied", "object": self._manifests.any(self._gates)})

    def _stop_a_queue(self):
        manifests = self._books.manifests.items()
        if queues := [manifest for (kind, _), manifest in manifests if kind.endswith("Queue")]:
            queue = self._dice.choice(queues)
            spec = queue["spec"] | {"stopPolicy": self._dice.pick("Hold", *2 * ["HoldAndDrain"])}
            self._send({"type": "config.applied", "object": queue | {"spec": spec}})
            self._later({"type": "config.applied", "object": queue})

    def _delete(self):
        manifest = self._manifests.any(self._gates)
        reference = {field: manifest[field] for field in ("kind", "metadata")}
        self._send({"type": "config.deleted", "object": reference})
        if self._dice.chance(0.8):
            self._later({"type": "config.applied", "object": manifest})

    def _change_node(self):
        name = self._dice.choice(NODES)
        deletion = self._dice.maybe(0.2, type="node.deleted", name=name)
        self._send(deletion or workloads.node(self._dice, name))

    def _change_pod(self):
        dice, live = self._dice, list(self._books.pods)
        uid = dice.choice(live) if live and dice.chance(0.5) else f"p{next(self._numbers)}"
        deletion = dice.maybe(0.2, type="pod.deleted", uid=uid)
        self._send(deletion or workloads.pod(dice, uid))

    def _misbehave(self):
        """A bad record, or one that was sent before."""
        records = self._dice.pick(workloads.BAD_RECORDS, self._trial.records)
        self._act_on(self._trial.send(self._dice.choice(records)))


def _deletions(uids):
    return [{"type": "pod.deleted", "uid": uid} for uid in uids]
