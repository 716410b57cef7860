"""Other ways to run the same records, each of which must give the same outputs, byte for byte."""

from collections import Counter
from contextlib import ExitStack, contextmanager
from random import Random
from unittest.mock import patch

from msgspec import to_builtins
from msgspec.structs import replace

from streams.engine.nodes import fit
from streams.engine.nodes.index import NodeIndex
from streams.engine.pools.entitlements import Entitlements
from streams.engine.pools.gate import PoolGate
from streams.engine.quota import bounds, fair, flavors, waking
from streams.engine.quota import plan as plans
from streams.engine.quota.assignment import Assignment
from streams.engine.quota.cycle import Cycle
from streams.engine.quota.gate import QueueGate
from streams.engine.quota.heads import Heads
from streams.engine.quota.parking import Parking
from streams.engine.quota.search import Search
from streams.engine.quota.settling import Settler
from streams.engine.suppression.walk import Suppression
from streams.events.outputs import encode_output
from tests.simulation.plain.placement import node_suits
from tests.simulation.plain.pools import Pools, new_loads
from tests.simulation.store import Store
from tests.simulation.trial import Violation, blaming


def _compare(name, trial, between=lambda store: store):
    store = Store()
    for record, expected in zip(trial.records, trial.answers, strict=True):
        with blaming(name):
            got = [encode_output(output) for output in store.apply(record)]
            store = between(store)
        if got != expected:
            shown = [b"\n".join(outputs).decode() for outputs in (expected, got)]
            raise Violation(name, "after {}\nfirst:\n{}\nthen:\n{}".format(record, *shown))


def restarts_change_nothing(trial, odds=1.0):
    dice = Random(0)

    def restart(store):
        return store.restarted(dice) if dice.random() < odds else store

    _compare("restarts_change_nothing", trial, restart)


def views_change_nothing(trial, odds=1.0):
    dice = Random(0)

    def look(store):
        view = store.engine.view
        if dice.random() < odds:
            view.snapshot(), view.squeezes(), view.waiting()
            for gang in store.tables["gangs"].values():
                view.why(gang), view.line_of(gang), view.holding_what_it_needs(gang)
        return store

    _compare("views_change_nothing", trial, look)


def shortcuts_change_nothing(trial, names=None):
    with ExitStack() as patches:
        for name in names or SHORTCUTS:
            patches.enter_context(SHORTCUTS[name]())
        _compare("shortcuts_change_nothing", trial)


def before(owner, name, step):
    """Patch a method so that `step` runs first, with the same arguments."""
    original = getattr(owner, name)

    def both(*arguments, **options):
        step(*arguments, **options)
        return original(*arguments, **options)

    return patch.object(owner, name, both)


def _every_tree_cycled():
    def unsettle(gate):
        # Under nodeFit a preemptor is tested against the nodes only when its own tree changes.
        # And one that `maxPerMinute` holds back waits for its turn.
        if gate._settler._fit.mode == "none" and not gate._context.tables.held_back:
            gate.unsettled.update(queue.tree for queue in gate.forest.queues.values())

    return before(QueueGate, "settle", unsettle)


def _every_head_nominated_afresh():
    def forget(_, queue, place):
        place.shape.nominated = None

    return before(Heads, "_entry", forget)


def _every_flavor_scored():
    def plan(*arguments):
        return replace(original(*arguments), first=None, fixed=False, only=None)

    original = plans._plan
    return patch.object(plans, "_plan", plan)


@contextmanager
def _every_refused_head_takes_a_turn():
    def hinders(_, tree, **__):
        tree.yielding = False

    with before(Parking, "wake", hinders), patch.object(bounds, "is_inert", lambda *_: False):
        yield


def _whole_gang_searched():
    return patch.object(flavors._Nomination, "_decides_alone", lambda *_: False)


def _as_if_reserved(cycle, _):
    cycle._reserved = True


def _every_turn_taken():
    def forget(_, tree, turns):
        tree.opening = None

    return before(Cycle, "_take_turns_from_opening", forget)


@contextmanager
def _every_victim_tested():
    with (
        before(Search, "count", lambda search, *_: setattr(search, "_missing", 0)),
        patch.object(Search, "_shared_root", lambda _: None),
        patch.object(Assignment, "falls_short", lambda *_: False),
    ):
        yield


@contextmanager
def _every_leaf_passed():
    def unsettle(gate):
        gate._unsettled.update(gate.leaves)

    with before(PoolGate, "settle", unsettle), before(PoolGate, "_recalculate", unsettle):
        yield


@contextmanager
def _plain_entitlements():
    """Decide by whole entitlements, surplus included, calculated from nothing in each round."""

    def note(entitlements, leaf):
        loads = vars(entitlements).setdefault("loads", new_loads())
        loads[leaf.path, "nonSlack"] = Counter(leaf.allocation.non_slack)
        loads[leaf.path, "slack"] = Counter(leaf.allocation.slack)
        loads[leaf.path, "demand"] = Counter(leaf.demand)
        loads[leaf.path, "slackDemand"] = Counter(leaf.slack_demand)

    def calculate(entitlements, changed):
        specs = {p.path: to_builtins(p.spec) for p in entitlements._root.walk() if p.parent}
        pools = Pools(specs, entitlements._inventory.capacity, entitlements._inventory.slack_cpu)
        entitlements.plain = pools.entitlements(getattr(entitlements, "loads", {}))
        changed.update(path for path in specs if not pools.children[path])

    def reading(name, original):
        def read(entitlements, leaf, resource):
            if entitlements._fixed is not None:
                return original(entitlements, leaf, resource)
            return entitlements.plain[leaf.path, name][resource]

        return read

    with (
        before(Entitlements, "leaf_changed", note),
        before(Entitlements, "regrant", calculate),
        patch.object(Entitlements, "non_slack", reading("nonSlack", Entitlements.non_slack)),
        patch.object(Entitlements, "slack", reading("slack", Entitlements.slack)),
    ):
        yield


@contextmanager
def _plain_node_scan():
    def note(index, node):
        vars(index).setdefault("nodes", {})[node.name] = to_builtins(node)

    def suited(index, selector, terms, tolerations):
        wishes = (selector, to_builtins(terms), to_builtins(tolerations))
        return sum(bit for n, bit in index.bits.items() if node_suits(index.nodes[n], *wishes))

    def with_room(index, requests, among):
        return sum(
            bit & among
            for name, bit in index.bits.items()
            if all(index.room[name].get(r, 0) >= amount for r, amount in requests.items())
        )

    def in_name_order(index, nodes):
        return sorted(name for name, bit in index.bits.items() if nodes & bit)

    with (
        before(NodeIndex, "add", note),
        patch.multiple(NodeIndex, suited=suited, with_room=with_room, in_name_order=in_name_order),
    ):
        yield


def _others_taken_even_with_room():
    take = Search.take

    def take_and_forget(search, *victim):
        fits = take(search, *victim)
        search.has_room = False
        return fits

    return patch.object(Search, "take", take_and_forget)


# Each turns one shortcut off.
SHORTCUTS = {
    "bars": lambda: patch.object(bounds, "bars_against", lambda *_, **__: None),
    "idle trees": _every_tree_cycled,
    "repeated cycles": lambda: patch.object(Settler, "_is_repeated", lambda *_: False),
    "kept nominations": _every_head_nominated_afresh,
    "first flavors": _every_flavor_scored,
    "race": lambda: patch.object(waking, "run_race", lambda *_: []),
    "openings": _every_turn_taken,
    "real usage": lambda: before(Cycle, "_fits_beside_victims", _as_if_reserved),
    "tally": lambda: patch.object(flavors, "tallied_victims", lambda *_: None),
    "one contested pair": _whole_gang_searched,
    "victim sums": _every_victim_tested,
    "enough room": _others_taken_even_with_room,
    "low shares": lambda: patch.object(fair._Contest, "_least_share", lambda _: 0.0),
    "inert heads": _every_refused_head_takes_a_turn,
    "idle leaves": _every_leaf_passed,
    "grants": _plain_entitlements,
    "resized nodes": lambda: patch.object(fit, "_differ_only_in_size", lambda *_: False),
    "node index": _plain_node_scan,
    "tolerant nodes": lambda: patch.object(Suppression, "_all_tolerate", lambda *_: False),
}
