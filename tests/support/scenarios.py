"""The recorded scenarios."""

import gzip
import json
from pathlib import Path

FILES = sorted((Path(__file__).parents[1] / "conformance").glob("*.jsonl*"))


def scenarios_in(path):
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]
