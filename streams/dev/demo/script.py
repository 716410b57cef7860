"""What the simulated teams do: a guided tour, and then whatever comes to their minds."""

import random
from collections.abc import Callable
from itertools import count

from streams.dev.demo.simulation import (
    CI,
    ETL,
    NODES,
    REPORTS,
    SPARE_CORES,
    SPEECH,
    TEAMS,
    VISION,
    Process,
    Simulation,
    Team,
)

_READING_S = 2
_PATIENCE_S = 20  # A visitor's own manifests may keep a step of the tour from ever happening.
_MAX_WAITING = 3
_JOB_NAMES = {
    VISION: ("resnet", "detector", "segmenter"),
    SPEECH: ("transcriber", "vocoder", "diarizer"),
    ETL: ("ingest", "compact", "backfill"),
    REPORTS: ("revenue", "churn", "forecast"),
    CI: ("build", "test", "lint"),
}


def play(cluster: Simulation, chance: random.Random) -> Process:
    yield from _borrow_and_reclaim(cluster)
    yield from _suppress(cluster)
    yield from _share_pools(cluster)
    cluster.say(
        "From here on",
        "The teams submit at random, and nodes get busy now and then. Admissions and evictions "
        "are shown here; the console also says who waits, and why.",
    )
    cluster.touring = False
    for team in TEAMS:
        cluster.start(_keep_submitting(cluster, team, chance), chance.uniform(1, 15))
    cluster.start(_keep_squeezing(cluster, chance))


def _borrow_and_reclaim(cluster: Simulation) -> Process:
    cluster.say(
        "1/4 Borrowing",
        "The queues vision and speech have 8 GPUs each, in one cohort. "
        "speech is idle, and vision submits two jobs of 8.",
    )
    yield _READING_S
    train = cluster.submit("train", VISION, 8, seconds=35)
    yield from _until(lambda: train.state == "running")
    sweep = cluster.submit("sweep", VISION, 8, seconds=20)
    yield from _until(lambda: sweep.state == "running")
    yield _READING_S
    cluster.say("2/4 Reclaiming", "speech now needs its own GPUs, so the borrower must leave.")
    yield _READING_S
    finetune = cluster.submit("finetune", SPEECH, 8, seconds=35)
    yield from _until(lambda: finetune.state == "running")
    yield _READING_S


def _suppress(cluster: Simulation) -> Process:
    node = NODES[0]
    pods = [cluster.add_best_effort_pod(name, node) for name in ("indexer", "thumbnailer")]
    cluster.say(
        "3/4 Suppression",
        f"Two best-effort pods ask for 6 of {node}'s {SPARE_CORES} spare cores. Its services get "
        "busy and leave them 2. They tolerate being squeezed twofold, and more for only 4 s.",
    )
    yield _READING_S
    cluster.set_spare_cores(node, 2)
    yield from _until(lambda: not all(pod in cluster.pods for pod in pods))
    yield _READING_S
    cluster.set_spare_cores(node, SPARE_CORES)


def _share_pools(cluster: Simulation) -> Process:
    cluster.say(
        "4/4 Pools",
        "The pool /data/etl takes all 128 cores while the others are idle. Then /ci claims "
        "its reservation of 48, and /data/etl has 4 s to get back within its entitlement.",
    )
    yield _READING_S
    # A job larger than its pool's reservation could block its lane for as long as others are busy.
    cluster.submit("nightly", ETL, 48, seconds=15)
    export = cluster.submit("export", ETL, 32, seconds=12)
    yield from _until(lambda: export.state == "running")
    reindex = cluster.submit("reindex", ETL, 48, seconds=15)
    yield from _until(lambda: reindex.state == "running")
    release = cluster.submit("release", CI, 48, seconds=15)
    yield from _until(lambda: release.state == "running" and reindex.state == "waiting")
    yield _READING_S


def _until(condition: Callable[[], bool]) -> Process:
    for _ in range(_PATIENCE_S * 10):
        if condition():
            break
        yield 0.1
    yield 0.5


def _keep_submitting(cluster: Simulation, team: Team, chance: random.Random) -> Process:
    """Busy spells alternate with idle ones, or nobody would have anything to lend."""
    sizes = (2, 4, 4, 8) if team.resource == "gpu" else (16, 24, 32)
    numbers = count(1)
    while True:
        for _ in range(chance.randint(2, 5)):
            if len(cluster.jobs_of(team, "waiting")) < _MAX_WAITING:
                name = f"{chance.choice(_JOB_NAMES[team])}-{next(numbers)}"
                priority = chance.choice((0, 0, 0, 0, 0, 100))
                cluster.submit(name, team, chance.choice(sizes), chance.uniform(10, 25), priority)
            yield chance.uniform(2, 5)
        yield chance.uniform(15, 45)


def _keep_squeezing(cluster: Simulation, chance: random.Random) -> Process:
    """Some squeezes end before the timer does, and then nobody is evicted."""
    numbers = count(1)
    while True:
        for node in NODES:
            while cluster.best_effort_pods(node) < 2:
                cluster.add_best_effort_pod(f"crawler-{next(numbers)}", node)
        yield chance.uniform(6, 14)
        node = chance.choice(NODES)
        cluster.set_spare_cores(node, chance.choice((1, 2, 2, 4)))
        yield chance.choice((2, 7, 9))
        cluster.set_spare_cores(node, SPARE_CORES)
