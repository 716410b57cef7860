"""Keeps each Job and bare Pod that opts in, its run and the engine in step."""

from collections import defaultdict
from copy import copy

import msgspec

from streams.events.base import Invalid
from streams.events.inputs import Event
from streams.events.outputs import EvictGang, GangAdmitted, GangRejected, GangReserved, GangWaiting
from streams.kube import gangs, steps
from streams.kube.api import Request
from streams.kube.executor import Executor
from streams.kube.gangs import Classes, Workload
from streams.kube.notices import Notices, Problems
from streams.kube.objects import Job, Pod
from streams.kube.outbox import Outbox
from streams.kube.runs import Phase, Run, is_held
from streams.kube.steps import Target

GangOutput = GangAdmitted | GangReserved | GangWaiting | GangRejected | EvictGang
_RUNS = "run"


class Workloads:
    """Everything is keyed by UID. With no `executor`, it reports and changes nothing."""

    def __init__(
        self, outbox: Outbox, executor: Executor | None, notices: Notices, problems: Problems
    ) -> None:
        self.classes = Classes()
        self._outbox = outbox
        self._executor = executor
        self._notices = notices
        self._problems = problems
        self._runs: dict[str, Run] = outbox.rows[_RUNS]
        self._runs.update(msgspec.convert(self._runs, dict[str, Run]))
        self._live: dict[str, Workload] = {}
        self._job_of_pod: dict[str, str] = {}
        self._pods_of_job: defaultdict[str, int] = defaultdict(int)
        self._begun = False

    def uids(self, kind: str) -> set[str]:
        known = {uid for uid, workload in self._live.items() if type(workload).__name__ == kind}
        return known | self._job_of_pod.keys() if kind == "Pod" else known

    def gang_of(self, pod: Pod) -> str | None:
        run = self._runs.get(pod.job.uid if pod.job else pod.metadata.uid)
        return run.gang if run else None

    def changed(self, workload: Workload) -> None:
        uid = workload.metadata.uid
        if workload.ended:
            self.deleted(uid)
        elif gangs.opts_in(workload) or uid in self._runs or uid in self._live:
            self._live[uid] = workload
            self._reconcile(uid)
        elif isinstance(workload, Pod) and workload.job and uid not in self._job_of_pod:
            self._job_of_pod[uid] = workload.job.uid
            self._pods_of_job[workload.job.uid] += 1

    def deleted(self, uid: str) -> None:
        if self._live.pop(uid, None):
            self._reconcile(uid)
        if job := self._job_of_pod.pop(uid, None):
            self._pods_of_job[job] -= 1
            if not self._pods_of_job[job]:
                del self._pods_of_job[job]
                self._reconcile(job)

    def begin(self) -> None:
        """Call this once everything is listed. What already runs goes first, then the oldest."""
        self._begun = True
        for uid in self._runs.keys() - self._live.keys():
            self._reconcile(uid)
        self.reconsider()

    def reconsider(self) -> None:
        def turn(workload: Workload) -> tuple[bool, str, str]:
            meta = workload.metadata
            return is_held(workload), meta.creation_timestamp or "", meta.name

        for workload in sorted(self._live.values(), key=turn):
            self._reconcile(workload.metadata.uid)

    def take(self, output: GangOutput) -> None:
        """A repeat, or an output for another revision or an earlier attempt, changes nothing."""
        uid = output.gang.rpartition("@")[2].partition(".")[0]
        run = self._runs.get(uid)
        if not run or run.gang != output.gang or run.phase is Phase.WITHDRAWN:
            return
        if output.seq > run.seq and getattr(output, "attempt", run.attempt) >= run.attempt:
            run.seq = output.seq
            self._note(run, output, Target.of(self._live[uid]))
            self._outbox.stage(_RUNS, uid, run)
            self._reconcile(uid)

    def explain_waits(self) -> None:
        for uid, run in self._runs.items():
            self._explain_wait(run, Target.of(self._live[uid]))

    def _note(self, run: Run, output: GangOutput, target: Target) -> None:
        match output:
            case GangAdmitted():
                run.admit(output)
            case EvictGang(dry_run=True):
                self._notices.post(target, "WouldEvict", f"{output.reason}: {output.message}")
            case EvictGang():
                run.evict(output)
                message = f"{output.reason}: {output.message}"
                self._notices.post(target, "Evicting", message, warning=True, seq=output.attempt)
            case GangReserved():
                awaited = ", ".join(output.checks) or "its pool"
                run.wait("QuotaReserved", f"holds quota in {output.queue}, and waits for {awaited}")
                self._explain_wait(run, target)
            case _:
                run.wait(str(output.reason), output.message)
                self._explain_wait(run, target)

    def _explain_wait(self, run: Run, target: Target) -> None:
        if run.why_waiting:
            self._notices.post(target, *run.why_waiting, seq=run.seq)

    def _reconcile(self, uid: str) -> None:
        if not self._begun:
            return
        workload, last = self._live.get(uid), self._runs.get(uid)
        if workload and gangs.opts_in(workload):
            run, events, request = self._plan(workload, copy(last))
        else:
            run, events, request = (last if workload else None), last.finish() if last else [], None
        if events or run != last:
            self._outbox.stage(_RUNS, uid, run, *events)
        if self._executor and workload and not workload.metadata.deletion_timestamp:
            self._executor.want(uid, Target.of(workload), request)
        elif self._executor:
            self._executor.forget(uid)

    def _plan(
        self, workload: Workload, run: Run | None
    ) -> tuple[Run | None, list[Event], Request | None]:
        events: list[Event] = []
        outgrown, quiet = False, self._is_quiet(workload)
        try:
            wanted, active = gangs.submission(workload, self.classes), gangs.is_active(workload)
        except Invalid as error:
            # A run that exists goes on as it was submitted, so that it can still be evicted.
            self._problems.tell(Target.of(workload), "NotConvertible", str(error))
        else:
            outgrown = run is not None and run.is_outgrown(workload, wanted)
            # An outgrown run keeps its quota until its pods are gone, if we can make them go.
            if (
                not run
                or run.phase is Phase.WITHDRAWN
                or (outgrown and (quiet or not self._executor))
            ):
                events += run.finish() if run else []
                run, outgrown = Run.after(run, wanted), False
                events.append(run.submitted)
            events += run.follow_settings(wanted, active, self.classes)
        if not run or run.phase is Phase.WITHDRAWN:
            return run, events, None
        events += run.follow_progress(workload)
        if isinstance(workload, Pod):
            return run, events, steps.pod_step(workload, run)
        if run.phase is Phase.EVICTED and quiet and self._is_restored(workload, run):
            events += run.stop()
        return run, events, steps.job_step(workload, run, outgrown=outgrown, quiet=quiet)

    def _is_restored(self, job: Job, run: Run) -> bool:
        return self._executor is None or steps.is_over(job, run)

    def _is_quiet(self, workload: Workload) -> bool:
        """Either watch may lag, so the Job's status and the pods must agree that none is left."""
        if isinstance(workload, Job):
            status = workload.status
            if status.active or status.terminating or workload.metadata.uid in self._pods_of_job:
                return False
        return is_held(workload)
