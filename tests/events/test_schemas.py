import json
from pathlib import Path

from jsonschema import Draft202012Validator

from streams.dev.schemas import documents
from streams.engine import Engine
from streams.events.decode import decode
from streams.events.outputs import encode_output
from tests.support.scenarios import FILES, scenarios_in

SCHEMAS = Path(__file__).parents[2] / "schemas"


def validators(folder):
    schemas = {path.stem: json.loads(path.read_text()) for path in (SCHEMAS / folder).iterdir()}
    for schema in schemas.values():
        Draft202012Validator.check_schema(schema)
    return {name: Draft202012Validator(schema) for name, schema in schemas.items()}


def test_the_files_are_what_the_types_give():
    on_disk = {str(p.relative_to(SCHEMAS)): p.read_text() for p in SCHEMAS.rglob("*.json")}
    assert on_disk == documents(), "run: python -m streams.dev.schemas schemas"


def test_real_events_manifests_and_outputs_validate():
    events, manifests, outputs = map(validators, ("events", "manifests", "outputs"))
    seen = set()
    for scenario in (
        s for path in FILES for s in scenarios_in(path)[: 10 if "rules" in path.name else 1]
    ):
        engine = Engine("default")
        for step in scenario["steps"][:30]:
            event = step["event"]
            if not step.get("expect", {}).get("rejected"):
                events[event["type"]].validate(event)
                if event["type"] == "config.applied":
                    manifests[event["object"]["kind"]].validate(event["object"])
            for output in engine.apply(decode(json.dumps(event).encode())):
                outputs[output.type].validate(json.loads(encode_output(output)))
                seen.add(output.type)
    assert seen == outputs.keys()


def test_the_asyncapi_document_refers_to_every_event_and_output():
    channels = json.loads((SCHEMAS / "asyncapi.json").read_text())["channels"]
    messages = [
        message for channel in channels.values() for message in channel["messages"].values()
    ]
    files = {*(SCHEMAS / "events").iterdir(), *(SCHEMAS / "outputs").iterdir()}
    assert {SCHEMAS / message["payload"]["$ref"] for message in messages} == files
