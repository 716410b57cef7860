"""Every table, and every snapshot, equals a recount from the live gangs."""

from collections import Counter

import orjson

from streams.engine.tables import encode_row
from tests.simulation.plain.amounts import amount, amounts
from tests.simulation.plain.pools import upwards
from tests.simulation.plain.quotas import COHORT, QUEUE
from tests.simulation.step import ENTITLEMENTS, check


def _published(step, table):
    """A public table as another Kafka client would read it."""
    saved = step.store.saved
    return {key: orjson.loads(saved[table, key]) for key in step.store.tables[table]}


def _by_pair(by_flavor):
    return {(f, r): amount(r, q) for f, part in by_flavor.items() for r, q in part.items()}


@check
def tables_equal_a_recount(step):
    books, tables = step.books, step.store.tables
    for table in ("gangs", "nodes", "pods"):
        assert tables[table].keys() == getattr(books, table).keys(), table
    for name, gang in books.gangs.items():
        row = tables["gangs"][name]
        assert (row.priority, [t.left for t in row.tasks]) == (gang.priority, gang.left), name
    usage = {
        (queue, pair): held
        for queue, row in _published(step, "queue_usage").items()
        for pair, held in _by_pair(row["usage"]).items()
    }
    assert usage == dict(step.held), (usage, step.held)
    allocation = {
        (path, dimension): amounts(held)
        for path, row in _published(step, "pool_allocation").items()
        for dimension, held in row.items()
        if dimension != "v" and held
    }
    counted = {key: held for key, held in step.loads.items() if held and "emand" not in key[1]}
    assert allocation == counted, (allocation, counted)


@check
def changed_rows_are_saved(step):
    for table, rows in step.store.tables.items():
        for key, row in rows.items() if table != "manifests" else ():
            assert encode_row(table, row) == step.store.saved[table, key], (table, key)


@check
def stored_entitlements_are_current(step):
    """Under an `entitlementPeriod` they may lag, but only with a timer to make up for it."""
    timers = step.store.tables["timers"]
    if step.books.setting("pools.entitlementPeriod") and "entitlements/" not in timers:
        for key, entitled in step.books.pools.entitlements(step.loads).items():
            assert step.entitled[key] == entitled, (key, step.entitled[key], entitled)


@check
def snapshots_equal_a_recount(step):
    # A timer that the event itself makes due could follow the snapshot, and change the state.
    if step.outputs and (snapshot := step.outputs[-1])["type"] == "snapshot":
        _compare_pools(step, snapshot["pools"])
        _compare_queues(step, snapshot["queues"], snapshot["cohorts"])


def _compare_pools(step, states):
    assert states.keys() == step.books.pools.children.keys()
    for path, state in states.items():
        for name in ENTITLEMENTS:
            assert amounts(state["entitlement"][name]) == step.entitled[path, name], (path, name)
        leaves = [leaf for leaf in states if path in ("/", *upwards(leaf))]
        shown = state["allocation"] | {name: state[name] for name in ("demand", "slackDemand")}
        for name, held in shown.items():
            counted = sum((step.loads[leaf, name] for leaf in leaves), Counter())
            assert amounts(held) == counted, (path, name)


def _compare_queues(step, queues, cohorts):
    quotas = step.books.quotas
    for name, state in queues.items():
        assert state["active"] == step.books.is_active(name), name
        for pair, shown in _by_pair(state["available"]).items() if state["active"] else ():
            assert shown == quotas.available((QUEUE, name), pair, step.held), (name, pair)
    for name, state in cohorts.items():
        for pair, shown in _by_pair(state["quota"]).items():
            assert shown == quotas.subtree_quota((COHORT, name), pair), (name, pair)
            usage = _by_pair(state["usage"]).get(pair, 0)
            assert usage == quotas.usage((COHORT, name), pair, step.held), (name, pair)
