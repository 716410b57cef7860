import base64
import gzip
import json

import pytest

from tests.support import commands
from tests.support.wire import read_outputs


@pytest.fixture
def export(on, decided):
    def lines(*arguments):
        result = on(decided, "journal", "export", *arguments)
        assert result.code == 0, result.err
        return result.out.encode().splitlines(keepends=True)

    return lines


@pytest.fixture
def verify(sluice, tmp_path):
    def call(lines, *arguments):
        (tmp_path / "export").write_bytes(b"".join(lines))
        return sluice("replay", "--verify", "--journal", tmp_path / "export", *arguments)

    return call


def run(decided, lines):
    result = commands.sluice(decided, "run", "-", stdin=b"".join(lines).decode())
    assert "warning" not in result.stderr
    return sorted(commands.json_lines(result.stdout), key=lambda o: (o["cluster"], o["seq"]))


def test_running_an_export_gives_what_the_topics_hold(decided, export):
    outputs = read_outputs(decided)
    assert {"evict.gang", "evict.pod", "event.rejected", "snapshot"} < {o["type"] for o in outputs}
    assert run(decided, export()) == outputs


def test_an_export_from_a_checkpoint_runs_alone(decided, export, verify):
    outputs = [output for output in read_outputs(decided) if output["cluster"] == "b"]
    lines = export("--cluster", "b", "--from-seq", len(outputs) - 10)
    checkpoint = json.loads(lines[0])
    assert checkpoint["type"] == "checkpoint"
    assert 0 < checkpoint["seq"] < len(outputs) - 10
    assert run(decided, lines) == outputs[checkpoint["seq"] :]
    assert verify(lines).json["clusters"]["b"]["after"] == checkpoint["position"]


def test_an_event_shows_the_time_that_it_was_given(export):
    ahead, timeless = map(json.loads, export("--cluster", "wall"))
    assert (ahead["type"], ahead["id"]) == ("tick", "ahead")
    assert ahead["time"] <= timeless["time"] < "2999"
    assert b"2999" in base64.b64decode(ahead["journal"]["original"])


def test_an_export_leads_to_the_heads_of_the_topics(on, decided, export, verify):
    heads = on(decided, "journal", "head").json
    kept = [argument for head in heads.values() for argument in ("--head", head["hash"])]
    found = verify([gzip.compress(b"".join(export()))], *kept).json["clusters"]
    assert {n: {"position": c["position"], "hash": c["hash"]} for n, c in found.items()} == heads


def altered(line):
    return line.replace(b'"cluster": "b"', b'"cluster":\t"b"')


DAMAGE = {
    "removed": (lambda ls: ls[:50] + ls[51:], "line 51: event 51 of 'b' should come next, not 52"),
    "first removed": (lambda ls: ls[1:], "event 1 of 'b' should come next"),
    "repeated": (lambda ls: ls[:51] + ls[50:], "should come next, not 51"),
    "reordered": (lambda ls: [*ls[:50], ls[51], ls[50], *ls[52:]], "should come next, not 52"),
    "altered": (lambda ls: [*ls[:50], altered(ls[50]), *ls[51:]], "event 51 of 'b' was altered"),
    "added to": (
        lambda ls: [*ls[:50], ls[50].replace(b',"journal"', b',"id":"x","journal"'), *ls[51:]],
        "event 51 of 'b' was altered",
    ),
    "inserted": (lambda ls: [*ls[:50], b'{"type":"tick","cluster":"b"}\n', *ls[50:]], "line 51"),
    "cut between lines": (lambda ls: ls[:-1], "is truncated"),
    "cut in a line": (lambda ls: [*ls[:50], ls[50][:40]], "line 51: the line is cut short"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_is_found(export, verify, sluice, tmp_path, damage):
    change, message = DAMAGE[damage]
    result = verify(change(export("--cluster", "b")))
    assert result.code == 1
    assert message in result.err
    status = sluice("status", "--journal", tmp_path / "export")
    assert (status.code, status.out) == (1, "")
    assert message in status.err


def test_a_rewritten_line_must_say_what_its_original_says(export, verify):
    first, second = export("--cluster", "wall")
    assert "was altered" in verify([first.replace(b'"ahead"', b'"other"'), second]).err


def test_a_damaged_checkpoint_is_found(export, verify):
    first, *rest = export("--cluster", "b", "--from", "latest")
    changed = first.replace(b'"data":"W', b'"data":"X')
    assert "the checkpoint of 'b' was altered" in verify([changed, *rest]).err
    assert "damaged or cut short" in verify([first[:2000]]).err


def test_a_whole_history_that_is_another_one_misses_the_head(on, decided, export, verify):
    head = on(decided, "journal", "head").json["a"]["hash"]
    assert "no verified event has the hash" in verify(export("--cluster", "b"), "--head", head).err


def test_plain_events_have_nothing_to_verify(verify):
    assert "has no hash to verify" in verify([b'{"type":"tick"}\n']).err


def test_an_unknown_cluster_is_an_error(on, decided):
    result = on(decided, "journal", "export", "--cluster", "walls")
    assert result.code == 1
    assert "no cluster 'walls'; did you mean 'wall'?" in result.err


def test_a_checkpoint_s_claim_vouches_for_no_other_cluster(export, verify):
    claiming = export("--cluster", "b", "--from", "latest")
    claim = json.loads(claiming[0])["hash"]
    result = verify(export("--cluster", "wall") + claiming, "--head", claim)
    assert result.code == 1
    assert "no verified event has the hash" in result.err
    assert verify(claiming, "--head", claim).json["clusters"]["b"]["trustedHead"] == claim
    assert "TRUSTED" in verify(claiming, "--head", claim, "-o", "text").out
    two_faced = claiming[0].replace(claim.encode(), b"1" * 64, 1)
    assert "it has two hashes" in verify([two_faced, *claiming[1:]]).err
