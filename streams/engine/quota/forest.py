"""Building cohort trees from the manifests. A change rebuilds only the trees that it touches."""

from collections.abc import Iterator

from streams.engine.catalog import Catalog
from streams.engine.context import waiting
from streams.engine.quota.cells import Pair, add_usage
from streams.engine.quota.holders import Ranking
from streams.engine.quota.members import Cohort, Member, Queue, Tree
from streams.events.base import Invalid
from streams.events.limits import MAX_TREE_DEPTH
from streams.events.manifests import kueue
from streams.events.outputs import GangWaiting, WaitReason

# A queue's or a cohort's kind and name.
_Key = tuple[str, str]
QUEUE, COHORT = "ClusterQueue", "Cohort"


class Forest:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self.queues: dict[str, Queue] = {}
        self.cohorts: dict[str, Cohort] = {}
        self._parents: dict[_Key, str] = {}
        self._children: dict[str, set[_Key]] = {}
        self.stale: set[_Key] = set()
        for queue in catalog.all(kueue.ClusterQueue):
            self.changed(QUEUE, queue.name)
        for cohort in catalog.all(kueue.Cohort):
            self.changed(COHORT, cohort.name)

    def queue(self, name: str) -> Queue:
        if (queue := self.queues.get(name)) is None:
            queue = self.queues[name] = Queue(name)
            queue.problem = self._problem(queue, in_cycle=False)
        return queue

    def parent_of(self, kind: str, name: str) -> str | None:
        return self._parents.get((kind, name))

    def cohort_names(self) -> list[str]:
        """Those that are declared, and those that are only named."""
        return sorted({c.name for c in self._catalog.all(kueue.Cohort)} | self._children.keys())

    def check_depth(self, cohort: kueue.Cohort) -> None:
        above = self._ancestors(cohort.spec.parent)
        level, depth = {cohort.name}, len(above)
        while level and cohort.name not in above:  # A cycle is accepted, and is never built.
            if (depth := depth + 1) > MAX_TREE_DEPTH:
                problem = f"the tree is too deep; cohorts nest at most {MAX_TREE_DEPTH} levels"
                raise Invalid("object.spec.parentName", problem)
            below = (key for name in level for key in self._children.get(name, ()))
            level = {name for kind, name in below if kind == COHORT and name != cohort.name}
        if len(above) > MAX_TREE_DEPTH:
            problem = f"the cycle is too long; cohorts nest at most {MAX_TREE_DEPTH} levels"
            raise Invalid("object.spec.parentName", problem)

    def changed(self, kind: str, name: str) -> None:
        """Take in a manifest that was applied or deleted. `rebuild` does the work."""
        key = (kind, name)
        self.stale.add(key)
        if (before := self._parents.pop(key, None)) is not None:
            self.stale.add((COHORT, before))
            self._children[before].remove(key)
            if not self._children[before]:
                del self._children[before]
        manifest = (
            self._catalog.get(kueue.ClusterQueue, name)
            if kind == QUEUE
            else self._catalog.get(kueue.Cohort, name)
        )
        if manifest is not None and (parent := manifest.spec.parent) is not None:
            self._parents[key] = parent
            self._children.setdefault(parent, set()).add(key)

    def rebuild(self) -> list[Tree]:
        """Return the new trees, which replace those that their queues were in."""
        roots: set[_Key] = set()
        cyclic: set[str] = set()
        for kind, name in self.stale:
            above = self._ancestors(name if kind == COHORT else self.parent_of(kind, name))
            if above and (COHORT, above[-1]) in self._parents:
                cyclic.add(above[-1])
            else:
                roots.add((COHORT, above[-1]) if above else (kind, name))
        self.stale.clear()
        trees = [self._build(key) for key in sorted(roots)]
        return trees + [self._build((QUEUE, name), in_cycle=True) for name in self._under(cyclic)]

    def _ancestors(self, cohort: str | None) -> list[str]:
        """From this cohort up, until a root or a repeat."""
        names: dict[str, None] = {}
        while cohort is not None and cohort not in names:
            names[cohort] = None
            cohort = self._parents.get((COHORT, cohort))
        return list(names)

    def _under(self, cohorts: set[str]) -> list[str]:
        """The queues below these cohorts of a cycle. The cohorts themselves are dropped."""
        queues, seen = set(), set(cohorts)
        while cohorts:
            self.cohorts.pop(name := cohorts.pop(), None)
            for kind, child in self._children.get(name, ()):
                if kind == QUEUE:
                    queues.add(child)
                elif child not in seen:
                    seen.add(child)
                    cohorts.add(child)
        return sorted(queues)

    def _build(self, key: _Key, *, in_cycle: bool = False) -> Tree:
        members = list(self._grow(key, None, in_cycle=in_cycle))
        tree = Tree(members[-1])
        for member in reversed(members):  # parents first
            for cell in member.cells.values():
                member.link(cell)
                tree.lends_all &= not cell.guaranteed
            if isinstance(member, Queue):
                member.tree = tree
                tree.queues.append(member)
            elif isinstance(member, Cohort):
                tree.cohorts.append(member)
                for pair in tree.root.cells:
                    lendable = member.lendable.get(pair[1], 0) + member.cell(pair).potential
                    member.lendable[pair[1]] = lendable
        tree.flat = tree.yielding = len(tree.cohorts) == 1
        tree.holders = Ranking(h for queue in tree.queues for h in queue.holders.by_id.values())
        for queue in tree.queues:
            tree.yielding &= (
                queue.spec.preemption.reclaim_within_cohort == "Any"
                and queue.spec.queueing_strategy == "BestEffortFIFO"
            )
            cells = queue.cells.values()
            add_usage({c.parent: max(c.usage - c.guaranteed, 0) for c in cells if c.parent})
        return tree

    def _grow(self, key: _Key, parent: Cohort | None, *, in_cycle: bool) -> Iterator[Member]:
        """Set up a member's quota, and that of all below it. Yield them, children first."""
        kind, name = key
        if kind == QUEUE:
            yield self._configure(self.queue(name), parent, in_cycle=in_cycle)
            return
        manifest = self._catalog.get(kueue.Cohort, name)
        cohort = self.cohorts[name] = Cohort(name)
        cohort.parent, cohort.spec = parent, manifest.spec if manifest else cohort.spec
        if manifest is None and name not in self._children:
            del self.cohorts[name]
        lent: dict[Pair, int] = {}
        for child_key in sorted(self._children.get(name, ())):
            *below, child = self._grow(child_key, cohort, in_cycle=False)
            yield from (*below, child)
            for pair, cell in child.cells.items():
                lent[pair] = lent.get(pair, 0) + cell.quota - cell.guaranteed
            if isinstance(child, Cohort):
                cohort.cohorts.append(child)
            elif isinstance(child, Queue) and child.problem is None:
                cohort.queues.append(child)
        cohort.height = max((c.height + 1 for c in (*cohort.cohorts, *cohort.queues)), default=0)
        cohort.declare(cohort.spec.resource_groups, lent)
        cohort.weigh(cohort.spec)
        yield cohort

    def _configure(self, queue: Queue, parent: Cohort | None, *, in_cycle: bool) -> Queue:
        """A queue keeps its cells, since its holders refer to them."""
        manifest = self._catalog.get(kueue.ClusterQueue, queue.name)
        queue.exists, queue.spec = (
            manifest is not None,
            manifest.spec if manifest else kueue.QueueSpec(),
        )
        queue.parent, queue.bars = parent, None
        queue.problem = self._problem(queue, in_cycle=in_cycle)
        queue.declare(queue.spec.resource_groups, {})
        queue.weigh(queue.spec)
        queue.line.forget_plans()
        return queue

    def _problem(self, queue: Queue, *, in_cycle: bool) -> GangWaiting | None:
        if queue.spec.stop_policy != "None":
            message = f"ClusterQueue {queue.name} is stopped ({queue.spec.stop_policy})."
            return waiting(WaitReason.SUSPENDED, f"{message} Set its stopPolicy to None to resume.")
        fault = next(self._faults(queue, in_cycle=in_cycle), None)
        if fault is None:
            return None
        return waiting(WaitReason.MISCONFIGURED, f"ClusterQueue {queue.name} {fault}.")

    def _faults(self, queue: Queue, *, in_cycle: bool) -> Iterator[str]:
        if not queue.exists or self._catalog.is_deleting(QUEUE, queue.name):
            yield "does not exist. Check the name, or apply it"
        if in_cycle:
            yield f"is under a cycle of cohorts. Mend a parentName above {queue.spec.parent}"
        for flavor in queue.spec.flavors:
            if self._catalog.get(kueue.ResourceFlavor, flavor) is None:
                yield f"names the ResourceFlavor {flavor}, which does not exist. Apply it"
        for rule in queue.spec.checks:
            check = self._catalog.get(kueue.AdmissionCheck, rule.name)
            if check is None or not check.active:
                state = "is not active" if check else "does not exist"
                yield f"names the AdmissionCheck {rule.name}, which {state}. Mend or remove it"
