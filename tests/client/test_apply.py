from tests.support.broker import wait_for
from tests.support.commands import as_lines, json_lines, sluice
from tests.support.wire import Sender, read_outputs, read_topic

POOL = """---
apiVersion: sluicegate/v1
kind: ResourcePool
metadata: {{name: {name}}}
spec: {{resources: {{cpu: {{{cpu}}}}}}}
"""


def pool(name, cpu="reservation: 4"):
    return POOL.format(name=name, cpu=cpu)


def apply(connection, cluster, manifests, *options):
    return sluice(connection, "apply", "-f", "-", "--cluster", cluster, *options, stdin=manifests)


def test_each_manifest_gets_the_verdict_of_the_worker(served, cluster):
    manifests = [pool("/a"), pool("/orphan/b"), pool("/c", "limit: -1"), "---\na: [\n", pool("/d")]
    result = apply(served, cluster, "".join(manifests))
    verdicts = json_lines(result.stdout)
    assert result.returncode == 1
    assert [(v.get("name"), v["result"]) for v in verdicts] == [
        ("/a", "accepted"),
        ("/orphan/b", "rejected"),
        ("/c", "rejected"),
        (None, "rejected"),
        ("/d", "accepted"),
    ]
    rejects = [o for o in read_outputs(served, "event.rejected") if o["cluster"] == cluster]
    assert [v["message"] for v in verdicts[1:4]] == [o["message"] for o in rejects]


def test_an_unknown_field_is_warned_of_once(served, cluster):
    manifests = pool("/a", "reservaton: 1") + pool("/b", "reservaton: 1")
    result = apply(served, cluster, manifests, "-o", "text")
    (warning,) = result.stderr.splitlines()
    assert "reservaton" in warning and "did you mean 'reservation'" in warning
    assert result.stdout == "ResourcePool /a accepted\nResourcePool /b accepted\n"
    assert result.returncode == 0


def test_a_file_with_ids_is_decided_afresh_each_time(served, cluster):
    child = {"kind": "ResourcePool", "metadata": {"name": "/a/b"}}
    event = as_lines({"type": "config.applied", "id": "same", "object": child})
    assert [apply(served, cluster, event).returncode for _ in range(2)] == [1, 1]


def test_with_no_worker_it_times_out_and_says_that_the_change_stands(connection):
    result = apply(connection, "default", pool("/a"), "--timeout", "2")
    (error,) = result.stderr.splitlines()
    assert (result.returncode, result.stdout) == (1, "")
    assert "timed out after 2 s: no worker" in error and "published" in error
    assert len(read_topic(connection, "config")) == 1


def test_other_events_and_empty_files_are_refused(served, cluster):
    event, empty = (apply(served, cluster, text) for text in ('{"type": "tick"}', ""))
    assert (event.returncode, "sluice publish" in event.stderr) == (2, True)
    assert (empty.returncode, "no manifest" in empty.stderr) == (2, True)


def test_a_dry_run_names_whom_it_would_admit_and_evict_and_changes_nothing(served, cluster):
    def gang(name, path, cpu):
        tasks = [{"requests": {"cpu": cpu}}]
        return {"type": "gang.submitted", "gang": name, "pool": path, "tasks": tasks}

    assert apply(served, cluster, pool("/a", "limit: 8") + pool("/b", "limit: 1")).returncode == 0
    node = {"type": "node.updated", "name": "n", "allocatable": {"cpu": 10}}
    events = [node, gang("big", "/a", 8), gang("small", "/b", 2)]
    Sender(served).send([event | {"cluster": cluster} for event in events], "tasks")

    def outputs():
        return [output for output in read_outputs(served) if output["cluster"] == cluster]

    before = wait_for(lambda: found if len(found := outputs()) == 2 else None, "two decisions")
    change = pool("/a", "limit: 4") + pool("/b", "limit: 6") + pool("/orphan/c")
    result = apply(served, cluster, change, "--dry-run")
    *verdicts, now, later = json_lines(result.stdout)
    assert result.returncode == 1
    assert [verdict["result"] for verdict in verdicts] == ["accepted", "accepted", "rejected"]
    assert [(e["when"], e["would"]["type"], e["would"]["gang"]) for e in (now, later)] == [
        ("now", "gang.admitted", "small"),
        ("later", "evict.gang", "big"),
    ]
    harmless = apply(served, cluster, pool("/d"), "--dry-run", "-o", "text")
    assert "Nobody would be admitted or evicted" in harmless.stdout
    assert sum(record.key == cluster.encode() for record in read_topic(served, "config")) == 2
    assert outputs() == before
