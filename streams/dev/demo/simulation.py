"""The simulated cluster. Like a real one, it reports what happens and does what it is told.

It has no clock and no I/O. Whatever takes time is a generator that yields the seconds to wait.
"""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count
from typing import Literal, NamedTuple

from streams.events.inputs import (
    Event,
    GangFinished,
    GangStarted,
    GangStopped,
    GangSubmitted,
    NodeUpdated,
    PodDeleted,
    PodUpdated,
    Task,
)
from streams.events.outputs import EvictGang, EvictPod, GangAdmitted, GangRejected

NODES = ("node-1", "node-2", "node-3", "node-4")
NODE_SIZE = {"cpu": 32, "gpu": 4}
SPARE_CORES = 8  # What a node usually has left for best-effort pods.
BEST_EFFORT_CORES = 3
TOLERANCE = 2.0
_PER_POD = {"gpu": 1, "cpu": 8}
_START_S, _STOP_S = 0.3, 1.5

Process = Iterator[float]


class Team(NamedTuple):
    """A queue, which shares GPUs, or a pool, which shares cores."""

    name: str
    resource: Literal["gpu", "cpu"]
    guarantee: int  # As in cluster.yaml.


VISION, SPEECH = Team("vision", "gpu", 8), Team("speech", "gpu", 8)
ETL, REPORTS = Team("/data/etl", "cpu", 48), Team("/data/reports", "cpu", 32)
CI = Team("/ci", "cpu", 48)
TEAMS = (VISION, SPEECH, ETL, REPORTS, CI)


class Caption(NamedTuple):
    title: str
    text: str


@dataclass
class Job:
    name: str
    team: Team
    amount: int
    seconds: float
    state: Literal["waiting", "running", "stopping", "done"] = "waiting"
    attempt: int = 0
    pods: list[str] = field(default_factory=list)


class Simulation:
    def __init__(self) -> None:
        self.jobs: dict[str, Job] = {}
        self.pods: dict[str, PodUpdated] = {}
        self.spare_cores: dict[str, int] = {}
        self.touring = True
        self._now_s = 0.0
        self._due: list[tuple[float, int, Process]] = []
        self._serial = count(1)
        self._happened: list[Event | Caption] = []
        for node in NODES:
            self.set_spare_cores(node, SPARE_CORES)

    def start(self, process: Process, after_s: float = 0) -> None:
        heapq.heappush(self._due, (self._now_s + after_s, next(self._serial), process))

    def advance(self, now_s: float) -> list[Event | Caption]:
        """Let time pass, and return what has happened since the last call."""
        self._now_s = now_s
        while self._due and self._due[0][0] <= now_s:
            *_, process = heapq.heappop(self._due)
            if (wait_s := next(process, None)) is not None:
                self.start(process, wait_s)
        happened, self._happened = self._happened, []
        return happened

    def obey(self, output: object) -> None:
        """Gangs and pods that a visitor published are not ours to run."""
        match output:
            case GangAdmitted() if job := self.jobs.get(output.gang):
                job.state, job.attempt = "running", output.attempt
                self.start(self._run(job, output.attempt))
            case EvictGang(dry_run=False) if job := self.jobs.get(output.gang):
                if (job.state, job.attempt) == ("running", output.attempt):
                    job.state = "stopping"
                    self.start(self._stop(job))
            case EvictPod(dry_run=False):
                self.delete_pod(output.uid)
            case GangRejected() if job := self.jobs.get(output.gang):
                self.finish(job)

    def say(self, title: str, text: str) -> None:
        self._happened.append(Caption(title, text))

    def submit(self, name: str, team: Team, amount: int, seconds: float, priority: int = 0) -> Job:
        job = self.jobs[name] = Job(name, team, amount, seconds)
        size = _PER_POD[team.resource]
        tasks = (Task(count=amount // size, requests={team.resource: size}),)
        queue, pool = (team.name, None) if team.resource == "gpu" else (None, team.name)
        self._happened.append(
            GangSubmitted(gang=name, queue=queue, pool=pool, priority=priority, tasks=tasks)
        )
        return job

    def finish(self, job: Job) -> None:
        if self.jobs.pop(job.name, None):
            self._delete_pods(job)
            job.state = "done"
            self._happened.append(GangFinished(gang=job.name))

    def set_spare_cores(self, node: str, cores: int) -> None:
        self.spare_cores[node] = cores
        self._happened.append(NodeUpdated(name=node, allocatable={**NODE_SIZE}, reclaim_pool=cores))

    def add_best_effort_pod(self, name: str, node: str) -> str:
        pod = PodUpdated(
            uid=f"pod-{next(self._serial)}",
            name=name,
            node=node,
            requests={"cpu": BEST_EFFORT_CORES},
            reclaimed=True,
            suppression_tolerance=TOLERANCE,
        )
        return self._add_pod(pod)

    def delete_pod(self, uid: str) -> None:
        if self.pods.pop(uid, None):
            self._happened.append(PodDeleted(uid=uid))

    def jobs_of(self, team: Team, *states: str) -> list[Job]:
        return [job for job in self.jobs.values() if job.team == team and job.state in states]

    def best_effort_pods(self, node: str) -> int:
        return sum(pod.reclaimed and pod.node == node for pod in self.pods.values())

    def _run(self, job: Job, attempt: int) -> Process:
        yield _START_S
        if (job.state, job.attempt) == ("running", attempt):
            self._place(job)
            self._happened.append(GangStarted(gang=job.name, attempt=attempt))
        yield job.seconds
        if (job.state, job.attempt) == ("running", attempt):
            self.finish(job)

    def _stop(self, job: Job) -> Process:
        yield _STOP_S
        if job.state == "stopping":
            self._delete_pods(job)
            job.state = "waiting"
            self._happened.append(GangStopped(gang=job.name, attempt=job.attempt))

    def _place(self, job: Job) -> None:
        resource, size = job.team.resource, _PER_POD[job.team.resource]
        for index in range(job.amount // size):
            busy = [p.node for p in self.pods.values() if p.gang and resource in p.requests]
            pod = PodUpdated(
                uid=f"pod-{next(self._serial)}",
                name=f"{job.name}-{index}",
                node=min(NODES, key=busy.count),
                requests={resource: size},
                gang=job.name,
            )
            job.pods.append(self._add_pod(pod))

    def _add_pod(self, pod: PodUpdated) -> str:
        self.pods[pod.uid] = pod
        self._happened.append(pod)
        return pod.uid

    def _delete_pods(self, job: Job) -> None:
        while job.pods:
            self.delete_pod(job.pods.pop())
