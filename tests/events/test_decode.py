import base64
import copy
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streams.engine import Engine
from streams.events import decode as decoding
from streams.events.decode import decode
from streams.events.inputs import encode_event
from streams.events.limits import MAX_RECORD_BYTES
from streams.events.outputs import encode_output
from tests.support.scenarios import FILES, scenarios_in

seeded = settings(derandomize=True, max_examples=600, deadline=None, database=None)


def read(**event):
    return decode(json.dumps(event).encode())


def applied(kind, spec, name="x"):
    return {
        "type": "config.applied",
        "object": {"kind": kind, "metadata": {"name": name}, "spec": spec},
    }


def gang(**fields):
    return {"type": "gang.submitted", "gang": "g", "queue": "q"} | fields


def quota(**fields):
    flavor = {"name": "f", "resources": [{"name": "cpu", "nominalQuota": 1, **fields}]}
    return {"resourceGroups": [{"coveredResources": ["cpu"], "flavors": [flavor]}]}


@pytest.mark.parametrize(
    ("event", "message"),
    [
        ({}, "type: is missing; give one of tick, "),
        (
            {"type": "gang.submited"},
            "type: 'gang.submited' is not known; did you mean 'gang.submitted'?",
        ),
        ({"type": "gang.finished", "gnag": "g"}, "gang: is missing, but there is 'gnag'; did you"),
        (gang(queue=None, qeue="q"), "did you mean 'queue'?"),
        (
            gang(tasks=[{"requests": {"cpu": -1}}]),
            "tasks[0].requests.cpu: -1 is negative; an amount",
        ),
        (
            gang(tasks=[{"requests": {"cpu": None}}]),
            "tasks[0].requests.cpu: None is not a quantity",
        ),
        (gang(tasks=[{"count": "2"}]), "tasks[0].count: expected int, got str"),
        (gang(tasks=[{}, {}]), "tasks[].name: 'main' appears twice"),
        (gang(tasks=[{"minCount": 2}]), "tasks[0].minCount: must be from 1 to the count"),
        (
            gang(tasks=[{"name": str(n)} for n in range(1001)]),
            "tasks: expected array of length <= 1000",
        ),
        (gang(gang="g" * 513), "gang: expected str of length <= 512"),
        (gang(pool="team"), "pool: 'team' is not a pool's path; write it like /research/vision"),
        (gang(pool="/a" * 65), "pools nest at most 64 levels"),
        (gang(localQueue="l"), "localQueue: give either queue or localQueue"),
        (gang(time=1767225600000), "time: 1767225600000 looks like milliseconds"),
        (
            {"type": "node.updated", "name": "n", "labels": {"gen": 3}},
            "labels.gen: expected a string",
        ),
        (applied("Clusterqueue", {}), "object.kind: 'Clusterqueue' is not known; did you mean"),
        (applied("ClusterQueue", {"stopPolicy": "hold"}), "did you mean 'Hold'?"),
        (applied("ClusterQueue", quota(borrowingLimit=1)), "borrowingLimit: needs a cohort"),
        (
            applied("ClusterQueue", {"cohort": "c", **quota(lendingLimit=2)}),
            "at most the nominalQuota",
        ),
        (
            applied("Settings", {"evictions": {"retryAfter": 0}}),
            "retryAfter: must be longer than 0s",
        ),
        (
            applied("ResourcePool", {"resources": {"cpu": {"reservation": 2, "limit": 1}}}, "/a"),
            "object.spec.resources.cpu.limit: 1 is below the reservation of 2",
        ),
    ],
)
def test_a_refusal_names_the_field_and_the_remedy(event, message):
    assert message in read(**event).error


@pytest.mark.parametrize("raw", [b"", b"{", b"[]", b"\xff\xfe", b'{"a":NaN}', b"[" * 100_000])
def test_an_unreadable_record_belongs_to_the_cluster_that_its_key_names(raw):
    envelope = decode(raw, "east")
    assert (envelope.cluster, envelope.raw, envelope.event) == ("east", raw, None)
    assert "send one JSON object" in envelope.error


def test_unknown_fields_are_named_and_nulls_are_absent():
    envelope = read(**gang(priorty=1, namespace=None, tasks=[{"cuont": 2}]))
    assert (envelope.event.namespace, envelope.event.tasks[0].count) == ("default", 1)
    assert [notice.message for notice in envelope.warnings] == [
        "unknown field priorty is ignored; did you mean 'priority'?",
        "unknown field tasks[].cuont is ignored; did you mean 'count'?",
    ]


@pytest.mark.parametrize(
    ("event", "named"),
    [
        (applied("ResourceFlavor", {"topologyName": "racks"}), "topology-aware scheduling"),
        (applied("Topology", {"levels": []}), "Topology is ignored"),
        (applied("AdmissionCheck", {"controllerName": "kueue.x-k8s.io/multikueue"}), "multikueue"),
        (
            applied("AdmissionCheck", {"parameters": {"kind": "ProvisioningRequestConfig"}}),
            "provisioning",
        ),
    ],
)
def test_what_kueue_does_and_sluicegate_does_not_is_accepted_with_a_warning(event, named):
    envelope = read(**event)
    assert envelope.error is None
    assert named in envelope.warnings[0].message


def test_a_structured_cloud_event_is_its_data():
    wrapper = {"specversion": "1.0", "source": "/ci", "type": "gang.finished", "id": "e1"}
    encoded = base64.b64encode(b'{"gang": "g"}').decode()
    for envelope in (read(**wrapper, data={"gang": "g"}), read(**wrapper, data_base64=encoded)):
        assert (envelope.event.gang, envelope.id, envelope.warnings) == ("g", "e1", ())


@pytest.mark.parametrize("size", [MAX_RECORD_BYTES, MAX_RECORD_BYTES + 1, 5 * MAX_RECORD_BYTES])
def test_a_large_bad_record_is_refused_alike_when_an_export_carries_it(size):
    direct = decode(b"x" * size, "east")
    carried = read(type="record.raw", cluster="east", base64=base64.b64encode(direct.raw).decode())
    assert ("over the limit" in direct.error) == (size > MAX_RECORD_BYTES)
    assert Engine("east").apply(carried) == Engine("east").apply(direct)


SCENARIOS = [s for path in FILES if "load" not in path.name for s in scenarios_in(path)[:3]]
leaves = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8)
values = st.recursive(
    leaves | st.sampled_from(["1Ei", "/", "0s", "tick", 0, 2**63 - 1, 2**31 - 1]),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner, max_size=2)
    ),
    max_leaves=3,
)


def places_in(value):
    keys = (
        value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    )
    for key in keys:
        yield value, key
        yield from places_in(value[key])


@seeded
@given(st.sampled_from(SCENARIOS), st.randoms(use_true_random=False), values)
def test_no_damaged_event_gives_a_traceback(scenario, random, value):
    events = copy.deepcopy([step["event"] for step in scenario["steps"][:14]])
    parent, key = random.choice(list(places_in(events)))
    parent[key] = value
    engine = Engine("default")
    for event in events:
        envelope = decode(json.dumps(event).encode())
        assert (envelope.event is None) != (envelope.error is None)
        if envelope.event is not None:
            assert decode(encode_event(envelope.event)).event == envelope.event
        assert all(encode_output(output) for output in engine.apply(envelope))


@seeded
@given(st.binary(max_size=40))
def test_no_bytes_give_a_traceback(raw):
    assert decode(raw).error


ODD_VALUES = [
    *(b"-0", b"1.0", b"1e400", b"NaN", b"01", b"null", b"true", b"[]", b"{}", b'1,"type":"tick"'),
    *(b"%d" % n for n in (2**63 - 1, 2**63, 2**64, -(2**63) - 1, 10**400)),
    *(b'"\\ud800"', b'"\xff"', b'"\\u0000"', b"[" * 1100 + b"]" * 1100),
]


@pytest.mark.parametrize(
    "template",
    [
        b'{"type":"node.updated","name":"n","allocatable":{"cpu":@}}',
        b'{"type":"node.deleted","name":@}',
        b'{"type":"pod.updated","uid":"u","suppressionTolerance":@}',
        b'{"type":"pod.deleted","uid":"u","journal":{"a":@}}',
        b'{"type":"gang.finished","gang":"g","time":@}',
        b'{"type":"gang.stopped","gang":"g","id":@}',
        b'{"type":"gang.submitted","gang":"g","queue":"q","tasks":[{"tolerations":'
        b'[{"operator":"Exists","effect":"NoExecute","tolerationSeconds":@}]}]}',
    ],
)
def test_the_quick_decoder_reads_as_the_thorough_one_does(template, monkeypatch):
    def refuse(_):
        raise ValueError

    records = [template.replace(b"@", value) for value in ODD_VALUES]
    quickly = [decode(record) for record in records]
    monkeypatch.setattr(decoding, "_decode_frequent", refuse)
    assert quickly == [decode(record) for record in records]
    assert {envelope.error is None for envelope in quickly} == {True, False}
