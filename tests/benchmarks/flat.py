"""Whether memory stays flat over 5,000,000 events of steady churn, through `sluice run`."""

from itertools import count, islice

from tests.benchmarks import events as make
from tests.benchmarks.figures import Figure, Reading
from tests.benchmarks.pods import Fleet
from tests.benchmarks.recount import check_sequence
from tests.benchmarks.running import SluiceRun

EVENTS = 5_000_000
_PARTS, _RUNNING = 50, 50
_MOST_GROWTH = 1.05


def _churn(fleet):
    """Every id, gang and pod is new, and the windows that remember them are full by the middle."""
    for number in count():
        home = {"queue": "q"} if number % 4 else {"pool": "/p"}
        yield make.submitted(f"g{number}", {"cpu": 1}, **home)
        yield make.finished(f"g{number - _RUNNING}")
        yield from islice(fleet.churn(), 18)


def run(lab):
    fleet, per_part = Fleet(nodes=200), 20 * lab.sized(EVENTS / _PARTS / 20)
    pool = make.applied("ResourcePool", "/p", {"resources": {"cpu": {}}})
    setup = [make.flavor(), make.cluster_queue("q", "c", _RUNNING + 1), pool, *fleet.nodes()]
    setup += [fleet.new_pod() for _ in range(6_000)]
    events = (e | {"id": f"e{n}", "time": n / 10} for n, e in enumerate(_churn(fleet)))
    with SluiceRun() as sluice:
        sluice.feed(make.as_lines(setup))
        before = Reading.of(sluice.pid)
        parts = [sluice.feed(make.as_lines(islice(events, per_part))) for _ in range(_PARTS)]
        cost = Reading.of(sluice.pid) - before
    outputs = sluice.outputs()["default"]
    check_sequence(outputs)
    assert sum(output["type"] == "gang.admitted" for output in outputs) == per_part * _PARTS // 20
    curve = [(n * per_part, round(at.resident_mib, 1)) for n, at in enumerate([before, *parts])]
    yield Figure(
        f"Memory after {per_part * _PARTS:,} events, against half way",
        parts[-1].resident_mib,
        "MiB",
        parts[_PARTS // 2 - 1].resident_mib,
        at_most=_MOST_GROWTH,
        curves={"resident": curve},
        **cost.costs,
    )
