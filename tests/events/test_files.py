"""Files as people really save them give the same events as a clean one."""

import gzip
import json

import pytest
import yaml

from streams.errors import SluiceError
from streams.events.files import read_events

FLAVOR = {
    "apiVersion": "kueue.x-k8s.io/v1beta1",
    "kind": "ResourceFlavor",
    "metadata": {"name": "标准"},
}
EVENTS = [
    {"type": "config.applied", "object": FLAVOR},
    {"type": "gang.submitted", "gang": "задача", "queue": "q", "tasks": [{"requests": {"cpu": 1}}]},
    {"type": "tick", "time": "2026-01-01T01:00:00+01:00"},
]
LINES = [json.dumps(event, ensure_ascii=False) for event in EVENTS]
CLEAN = "\n".join(LINES) + "\n"


@pytest.fixture
def read(tmp_path):
    def read(content, name="events", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return [located.envelope for located in read_events(path, **options)]

    return read


FORMS = {
    "byte-order mark": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "blank lines": "\n \n" + CLEAN.replace("\n", "\n\n"),
    "no last newline": CLEAN.rstrip(),
    "array": json.dumps(EVENTS),
    "indented array": json.dumps(EVENTS, indent=2),
    "array, one a line": "[\n" + ",\n".join(LINES) + "\n]\n",
    "indented": "\n".join(json.dumps(event, indent=4) for event in EVENTS),
    "tabs and crlf": "\n".join(json.dumps(e, indent="\t") for e in EVENTS).replace("\n", "\r\n"),
    "gzip": gzip.compress(CLEAN.encode()),
    "yaml documents": "# ours\n---\n" + yaml.safe_dump_all([FLAVOR, *EVENTS[1:]]) + "---\n",
    "yaml list": yaml.safe_dump(EVENTS, allow_unicode=True),
    "bare manifest": "\n".join([json.dumps(FLAVOR), *LINES[1:]]),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_events(read, form):
    expected = [envelope.event for envelope in read(CLEAN)]
    assert all(expected)
    assert [envelope.event for envelope in read(FORMS[form])] == expected


@pytest.mark.parametrize("dump", [yaml.safe_dump, lambda value: json.dumps(value, indent=4)])
def test_a_kubectl_list_needs_no_cleaning(read, dump):
    noise = {"creationTimestamp": None, "managedFields": [{"fieldsV1": {"f:spec": {}}}], "uid": "1"}
    item = FLAVOR | {"metadata": FLAVOR["metadata"] | noise, "status": {"conditions": []}}
    envelopes = read(dump({"apiVersion": "v1", "items": [item, item], "kind": "List"}))
    assert [(e.event.object.name, e.warnings) for e in envelopes] == [("标准", ())] * 2


@pytest.mark.parametrize(
    "bad",
    [
        "not json",
        '{"type": "tick"',
        "[1, 2",
        "[1, 2]",
        '{"type": }',
        '[{"type":"tick"',
        "Warning: old",
    ],
)
@pytest.mark.parametrize("at", [0, 1, 3])
def test_a_bad_line_spoils_no_other(read, bad, at):
    envelopes = read("\n".join([*LINES[:at], bad, *LINES[at:]]))
    assert [envelope.raw.decode() for envelope in envelopes if envelope.error] == [bad]
    assert len(envelopes) == 4


def test_the_cluster_option_is_only_for_events_that_name_none(read):
    envelopes = read('{"type":"tick"}\n{"type":"tick","cluster":"default"}\nbad', cluster="east")
    assert [envelope.cluster for envelope in envelopes] == ["east", "default", "east"]


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        ("kind: [", "not valid YAML at line"),
        ("kind: A\nkind: B\n", "the key 'kind' appears twice; is a --- missing?"),
        (BOMB, "aliases expand too far"),
        ("a: " + "[" * 101 + "]" * 101, "nests too deeply"),
        ("a: &a [*a]", "not valid YAML"),
        ("a: !!python/object/apply:os.getcwd []", "not valid YAML"),
        ("type: tick\ntime: .nan", "not valid JSON"),
    ],
)
def test_a_bad_yaml_document_is_refused_and_the_next_is_read(read, document, cause):
    bad, good = read(f"{document}\n---\ntype: tick\n", "manifests.yaml")
    assert cause in bad.error
    assert good.error is None


def test_a_line_past_the_limit_is_refused_and_the_next_is_read(read):
    bad, good = read(gzip.compress(b'{"type": "' + b"x" * (50 << 20) + b'"}\n{"type": "tick"}'))
    assert "over the limit" in bad.error
    assert len(bad.raw) < 2 << 20
    assert good.error is None


@pytest.mark.parametrize(
    ("content", "cause"),
    [(CLEAN.encode("utf-16"), "UTF-16; save it as UTF-8"), (FORMS["gzip"][:-20], "truncated gzip")],
)
def test_an_unreadable_file_names_the_cause(read, content, cause):
    with pytest.raises(SluiceError, match=cause):
        read(content)
