"""What a fleet would need, and where one cluster's ceiling lies, from the measured costs."""

from math import ceil
from typing import NamedTuple

from tests.benchmarks.results import number, table

CLUSTERS = 1_000
_BUSY = 0.5  # The rest of a worker's core is for peaks, and for catching up after a takeover.


class _Load(NamedTuple):
    what: str
    per_s: float
    cost_s: float
    benchmark: str


def capacity_tables(outcomes):
    pods, gangs, nodes, takeover = (outcomes[name].rows[0].figure for name in "3178")
    loads = [
        _Load(
            "Pods: 150,000, each sending 4 events in its hour", 600_000 / 3600, _cost_s(pods), "3"
        ),
        _Load("Nodes: 5,000, each reporting once a minute", 5_000 / 60, nodes.value / 1e6, "7"),
        _Load("Gangs: 50,000 an hour, each sending 2 events", 100_000 / 3600, _cost_s(gangs), "1"),
    ]
    return f"{_one_cluster(loads)}\n\n{_fleet(loads, takeover)}"


def _one_cluster(loads):
    header = ["Assumed for a cluster", "Events/s", "CPU µs/event", "Ceiling, events/s", "Benchmark"]
    lines = [
        [what, *map(number, (per_s, 1e6 * cost_s, 1 / cost_s)), benchmark]
        for what, per_s, cost_s, benchmark in loads
    ]
    return table(header, lines)


def _fleet(loads, takeover):
    cores, gib = sum(load.per_s * load.cost_s for load in loads), takeover.peak_mib / 1024
    per_worker = max(1, int(_BUSY / cores))
    needs = {
        "Events a second": CLUSTERS * sum(load.per_s for load in loads),
        "Cores kept busy": CLUSTERS * cores,
        f"Clusters on a worker that is {_BUSY:.0%} busy": per_worker,
        "Workers, and so the least number of partitions": ceil(CLUSTERS / per_worker),
        "GiB for each worker, at benchmark 8's peak for each cluster": per_worker * gib,
        "GiB in all": CLUSTERS * gib,
        "Seconds to restore one worker's clusters": per_worker * takeover.value,
        "Times the assumed load at which one cluster fills a core": 1 / cores,
    }
    return table(
        [f"For {CLUSTERS:,} such clusters", ""], [[k, number(n)] for k, n in needs.items()]
    )


def _cost_s(figure):
    return figure.cpu_s / figure.details["events"]
