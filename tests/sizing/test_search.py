import gzip
import json
import random
from pathlib import Path

import pytest

from streams.errors import SluiceError
from streams.sizing.demand import Demand
from streams.sizing.search import cheapest_pool
from streams.sizing.shapes import Catalogue, Load, Prices

MIB, GIB = 2**20, 2**30
# Pod sets with the answers of Google's GKE binpacker.
RECORDED = [
    json.loads(line)
    for line in gzip.decompress((Path(__file__).parent / "recorded.jsonl.gz").read_bytes()).split()
]
MEMORY_TIERS = [(0, 4, 25), (4, 8, 20), (8, 16, 10), (16, 128, 6), (128, 640, 2)]


def size(pods, min_nodes=1, max_pods=110, prices=None, limits=None):
    """Pods are (millicores, MiB). The answer is checked against a node model of the test's own."""
    demand = Demand([])
    for number, (cpu, mib) in enumerate(pods):
        demand.add(str(number), f"p{number}", {"cpu": cpu, "memory": mib * MIB}, limits or {})
    pool = cheapest_pool(demand, Catalogue(Load(), max_pods), prices or Prices(), min_nodes)
    vcpus, gib = pool.shape.vcpus, pool.shape.memory_gib
    assert vcpus in [*range(2, 33, 2), *range(36, 81, 4)]
    assert gib % 0.25 == 0 and vcpus / 2 <= gib <= vcpus * 8
    assert len(pool.placement) >= min_nodes
    assert sorted(int(pod.uid) for node in pool.placement for pod in node) == list(range(len(pods)))
    cpu_room, memory_room = room(vcpus, int(gib * GIB))
    for node in pool.placement:
        assert sum(pods[int(pod.uid)][0] for pod in node) <= cpu_room
        assert sum(pods[int(pod.uid)][1] for pod in node) * MIB <= memory_room
        assert len(node) <= max_pods
    assert pool.cost_floor <= pool.hourly_cost
    return pool


def room(vcpus, memory):
    reserved_cpu = 70 + (vcpus - 2) * 5 if vcpus <= 4 else 80 + (vcpus - 4) * 5 // 2
    reserved = sum(
        max(0, min(memory, end * GIB) - start * GIB) * percent // 100
        for start, end, percent in MEMORY_TIERS
    )
    return (vcpus - 1) * 1000 - reserved_cpu, memory - memory // 20 - reserved - 1000 * MIB


def summary(pool):
    return len(pool.placement), pool.shape.vcpus, pool.shape.memory_gib


@pytest.mark.parametrize("case", RECORDED, ids=lambda case: case["name"])
def test_never_costs_more_than_the_binpacker(case):
    pool = size(case["pods"], case["minNodes"])
    assert pool.hourly_cost <= pool.cost_floor * 1.02
    if case["originalHolds"]:
        assert pool.hourly_cost <= case["original"]["hourlyCost"] + 1e-9


def test_one_larger_node_beats_three_small_ones():
    pool = size([(500, 1024)] * 3)
    assert summary(pool) == (1, 4, 5.75)
    assert pool.hourly_cost == pytest.approx(0.13360325)


def test_cpu_and_memory_are_placed_together():
    assert summary(size([(900, 256), (400, 2048), (400, 2048)], min_nodes=2)) == (2, 2, 7)


def test_memory_alone_can_ask_for_more_vcpus():
    assert summary(size([(100, 20 * 1024)]))[:2] == (1, 4)


def test_an_exact_fit_fits():
    assert summary(size([(155, 1)] * 6))[:2] == (1, 2)


def test_empty_nodes_are_listed():
    assert [len(node) for node in size([(100, 100)], min_nodes=3).placement] == [1, 0, 0]


def test_a_node_covers_the_largest_limit():
    assert size([(100, 100)], limits={"cpu": 6000}).shape.vcpus == 8


def test_the_pod_cap_adds_nodes():
    assert len(size([(0, 0)] * 25, max_pods=10).placement) == 3


def test_equal_costs_prefer_fewer_nodes_and_then_fewer_vcpus():
    assert summary(size([(900, 10)] * 4, prices=Prices(0, 0)))[:2] == (1, 6)


def test_pods_that_fit_nowhere_are_named():
    with pytest.raises(SluiceError, match=r"no node holds 'p1' \(79 cpu.*the largest has 78.73"):
        size([(100, 100), (79_000, 100)])


def test_more_nodes_than_a_pool_may_have():
    with pytest.raises(SluiceError, match="more than 15,000 nodes"):
        size([(50_000, 1)] * 15_001)


def test_ten_thousand_different_pods_come_close_to_the_floor():
    rng = random.Random(1)
    pool = size([(rng.randint(50, 4000), rng.randint(64, 16_000)) for _ in range(10_000)])
    assert pool.hourly_cost <= pool.cost_floor * 1.01
