"""The simulation's four nodes cannot fill the index's runs of names, so here are hundreds."""

from msgspec import convert

from streams.engine.nodes.index import NodeIndex
from streams.engine.rows import Node
from streams.events.inputs import Task
from tests.simulation import workloads
from tests.simulation.manifests import FEATURES, Dice
from tests.simulation.plain import placement


def test_the_index_finds_what_a_scan_finds():
    dice, index, nodes, found = Dice(0), NodeIndex(), {}, 0
    dice.features = set(FEATURES)

    def row(node):
        return convert(node | {"allocatable": {}}, Node)

    for _ in range(600):
        name = f"n{dice.randrange(400)}"
        if name in nodes:
            index.remove(row(nodes.pop(name)))
        if dice.chance(0.8):
            nodes[name] = workloads.node(dice, name) | {"schedulable": True, "reclaimPool": None}
            index.add(row(nodes[name]))
            index.set_room(name, dict(placement.empty_room(nodes[name])))
        task = workloads.task(dice, "main")
        typed = convert(task, Task)
        terms = typed.affinity.terms if typed.affinity else ()
        suited = index.suited(typed.node_selector, terms, typed.tolerations)
        scanned = [
            name
            for name in placement.suited_nodes(nodes, task, [])
            if placement.pods_that_fit(placement.empty_room(nodes[name]), task)
        ]
        roomy = index.with_room(placement.footprint(task), suited)
        assert list(index.in_name_order(roomy)) == scanned
        found += len(scanned)
    assert len(nodes) > 200 and found > 10_000
