"""One YAML document, loaded within limits."""

import json
from typing import Any

import yaml

from streams.events.base import Invalid, quoted
from streams.events.limits import MAX_YAML_ALIASED_VALUES, MAX_YAML_DEPTH


class _Loader(yaml.CSafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        # PyYAML lets the last of two equal keys win, which would silently drop a whole manifest.
        seen = set()
        for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
            if key.value in seen and key.value != "<<":
                problem = f"the key {quoted(key.value)} appears twice; is a --- missing?"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen.add(key.value)
        return super().construct_mapping(node, deep)


def yaml_to_json(text: bytes, first_line: int) -> bytes:
    try:
        _check_size(text)
        # Unlike orjson, this writes a NaN as it is, so that it is refused and not taken for null.
        return json.dumps(yaml.load(text, _Loader), default=str).encode()
    except yaml.MarkedYAMLError as error:
        line = first_line + (error.problem_mark.line if error.problem_mark else 0)
        raise Invalid("", f"not valid YAML at line {line}: {error.problem}") from None
    except Invalid:
        raise
    except (yaml.YAMLError, ValueError, TypeError, LookupError, AttributeError) as error:
        # PyYAML's constructors let these through, for a date such as 2026-13-01 or a wrong tag.
        raise Invalid("", f"not valid YAML: {' '.join(str(error).split())[:200]}") from None


def _check_size(text: bytes) -> None:
    """Measure from the parser's events, before anything is built."""
    sizes: dict[str, int] = {}
    open_nodes: list[tuple[str | None, int]] = []
    total = aliased = 0
    for event in yaml.parse(text, _Loader):
        if isinstance(event, yaml.AliasEvent):
            size = sizes.get(event.anchor or "", 1)
            total, aliased = total + size, aliased + size
        elif isinstance(event, yaml.ScalarEvent):
            total += (size := 1 + len(event.value) // 100)  # A long string costs like many values.
            sizes[event.anchor or ""] = size
        elif isinstance(event, yaml.CollectionStartEvent):
            open_nodes.append((event.anchor, total))
            total += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = open_nodes.pop()
            sizes[anchor or ""] = total - before
        if len(open_nodes) > MAX_YAML_DEPTH:
            raise Invalid("", f"the YAML nests too deeply; the limit is {MAX_YAML_DEPTH} levels")
        if aliased > MAX_YAML_ALIASED_VALUES:
            limit = f"the limit is {MAX_YAML_ALIASED_VALUES} values"
            raise Invalid("", f"the YAML's aliases expand too far; {limit}")
