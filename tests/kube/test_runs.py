"""What is reported and requested for a Job, case by case, with no server."""

import json

import pytest

from streams.events.inputs import GangStarted, GangUnready, GangUpdated, TaskFinished
from streams.events.outputs import AdmittedTasks
from streams.kube import gangs, steps
from streams.kube.objects import Job, read
from streams.kube.runs import Phase, Run
from tests.kube import manifests

GANG = "default/j"
CLASS = "kueue.x-k8s.io/priority-class"


def job(status=None, **options):
    return read(manifests.job(**options) | {"status": status or {}}, Job)


def wanted(workload):
    return gangs.submission(workload, gangs.Classes())


def admitted(workload):
    submitted = wanted(workload)
    grant = AdmittedTasks("main", submitted.tasks[0].count, {}, {}, ())
    return Run(submitted, phase=Phase.ADMITTED, attempt=1, grant=grant)


def test_a_task_finishes_each_time_the_remaining_completions_fall_below_those_held():
    run = Run(wanted(job(pods=3, completions=5)))
    reports = [
        run.follow_progress(job({"succeeded": n}, pods=3, completions=5)) for n in (2, 3, 3, 5)
    ]
    first, second, third = (TaskFinished(gang=GANG, index=index) for index in range(3))
    assert reports == [[], [first], [], [second, third]]


def test_readiness_is_reported_when_it_changes():
    run = admitted(job(pods=2))
    reports = [run.follow_progress(job({"ready": n}, pods=2, suspend=False)) for n in (1, 2, 2, 1)]
    assert reports == [
        [],
        [GangStarted(gang=GANG, attempt=1)],
        [],
        [GangUnready(gang=GANG, attempt=1)],
    ]


def test_a_vast_job_that_shrinks_is_submitted_afresh_and_not_task_by_task():
    run, small = Run(wanted(job(pods=2_000_000_000))), job(pods=1)
    assert run.is_outgrown(small, wanted(small))
    assert run.follow_progress(small) == []


def test_the_engine_follows_a_class_until_the_gang_is_given_a_value():
    classes = gangs.Classes(workload_priorities={"low": 1, "high": 9})
    low, high = (wanted(job(labels={CLASS: name})) for name in ("low", "high"))
    run = Run(low)
    classes.workload_priorities["low"] = 2
    assert run.follow_settings(low, True, classes) == []
    assert run.follow_settings(high, True, classes) == [GangUpdated(gang=GANG, priority=9)]
    classes.workload_priorities["high"] = 8
    assert run.follow_settings(high, True, classes) == [GangUpdated(gang=GANG, priority=8)]
    assert run.follow_settings(high, True, classes) == []


def note(parallelism=1, tolerations=()):
    original = {"parallelism": parallelism, "nodeSelector": {}, "tolerations": tolerations}
    return json.dumps({"gang": GANG, "attempt": 1, "parallelism": 50, "original": original})


@pytest.mark.parametrize(
    "text",
    ["{", note(2**80), note(tolerations=[{"key": 2**80}]), '{"x":' + "[" * 100_000],
    ids=["not JSON", "vast count", "vast toleration", "deep"],
)
def test_a_damaged_note_counts_as_none(text):
    assert gangs.admission_of(job(annotations={gangs.ADMISSION: text})) is None


def test_a_note_that_understates_a_job_gets_it_no_more_than_was_admitted():
    wide = job(pods=50, annotations={gangs.ADMISSION: note(parallelism=1)})
    step = steps.job_step(wide, admitted(wide), outgrown=False, quiet=True)
    assert step.body["spec"] == {"suspend": False, "parallelism": 1}
