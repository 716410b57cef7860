"""The slow path of decoding: finding unknown fields, and saying what is wrong in plain words."""

import re
from collections.abc import Iterable
from functools import cache
from typing import Any

import msgspec
from msgspec import inspect

from streams.events.base import Invalid, Notice, did_you_mean, joined, quoted
from streams.events.inputs import Event

_MAX_NOTICES = 20  # per event; suggesting a spelling for each of 100,000 fields would take minutes
_UNSUPPORTED = {
    "topologyName": "topology-aware scheduling",
    "topologyRequest": "topology-aware scheduling",
    "admissionScope": "admission fair sharing",
    "concurrentAdmissionPolicy": "concurrent admission",
    "parameters": "a check's parameters, as for provisioning or MultiKueue",
    "podAffinity": "pod affinity",
    "podAntiAffinity": "pod anti-affinity",
}


@cache
def _event_type() -> inspect.Type:
    return inspect.type_info(Event)


def decode_leniently(document: dict[str, Any], notices: list[Notice]) -> Event:
    """Decode without the nulls and the unknown fields, adding the latter to `notices`."""
    try:
        event: Event = msgspec.convert(_clean(document, _event_type(), "", notices), Event)
    except msgspec.ValidationError as error:
        raise _reworded(error) from None
    return event


def _reworded(error: msgspec.ValidationError) -> Invalid:
    text, _, place = str(error).rpartition(" - at `")
    path = place.removesuffix("`").rpartition("$")[2].lstrip(".") if text else ""
    if isinstance(error.__cause__, Invalid):
        return Invalid(joined(path, error.__cause__.field), error.__cause__.problem)
    problem = (text or place).replace("`", "").replace(" | null", "").replace(" | ", " or ")
    return Invalid(path, problem[0].lower() + problem[1:])


def _clean(value: Any, expected: inspect.Type, path: str, notices: list[Notice]) -> Any:
    match expected:
        case inspect.Metadata(type=described):
            return _clean(value, described, path, notices)
        case inspect.UnionType(types=types):
            return _clean(value, _alternative(value, types, path), path, notices)
        case inspect.StructType() if isinstance(value, dict):
            return _clean_struct(value, expected, path, notices)
        case inspect.VarTupleType(item_type=item) if isinstance(value, list):
            if len(value) <= (expected.max_length or len(value)):
                return [_clean(v, item, f"{path}[{i}]", notices) for i, v in enumerate(value)]
        case inspect.DictType(value_type=inspect.AnyType()):
            pass
        case inspect.DictType(value_type=item) if isinstance(value, dict):
            return {k: _clean_entry(v, item, joined(path, k), notices) for k, v in value.items()}
        case inspect.LiteralType(values=choices) if value not in choices:
            raise _not_one_of(path, value, map(str, choices))
    return value


def _clean_entry(value: Any, expected: inspect.Type, path: str, notices: list[Notice]) -> Any:
    """msgspec does not say which key of a mapping is at fault, so try each entry alone."""
    value = _clean(value, expected, path, notices)
    if isinstance(expected, inspect.StructType):
        try:
            msgspec.convert({} if value is None else value, expected.cls)
        except msgspec.ValidationError as error:
            inner = _reworded(error)
            raise Invalid(joined(path, inner.field), inner.problem) from None
        return value or {}
    if not isinstance(value, str) and isinstance(expected, inspect.StrType):
        raise Invalid(path, f"expected a string, got {quoted(value)}; put it in quotes")
    if type(value) not in (str, int, float):
        raise Invalid(path, f"{quoted(value)} is not a quantity; write it like 500m, 2 or 4Gi")
    return value


def _alternative(value: Any, types: tuple[inspect.Type, ...], path: str) -> inspect.Type:
    """The member of a union that `value` means to be."""
    tagged = {str(t.tag): t for t in types if isinstance(t, inspect.StructType) and t.tag}
    if not tagged or not isinstance(value, dict):
        return next((t for t in types if not isinstance(t, inspect.NoneType)), types[0])
    field = str(next(iter(tagged.values())).tag_field)
    if field not in value:
        raise _missing(path, field, value, f"; give one of {', '.join(tagged)}")
    if not isinstance(value[field], str) or value[field] not in tagged:
        raise _not_one_of(joined(path, field), value[field], tagged)
    return tagged[value[field]]


def _clean_struct(
    value: dict[str, Any], expected: inspect.StructType, path: str, notices: list[Notice]
) -> dict[str, Any]:
    fields = {field.encode_name: field for field in expected.fields}
    cleaned = {}
    for name, item in value.items():
        if name == expected.tag_field:
            cleaned[name] = item
        elif name in fields:
            if item is not None:
                cleaned[name] = _clean(item, fields[name].type, joined(path, name), notices)
        elif expected.forbid_unknown_fields and len(notices) < _MAX_NOTICES:
            notices.append(_unknown(path, name, fields))
    for name, field in fields.items():
        if field.required and name not in cleaned:
            raise _missing(path, name, value.keys() - fields.keys(), "; add it")
    return cleaned


def _unknown(parent: str, name: str, known: Iterable[str]) -> Notice:
    field = joined(re.sub(r"\[\d+]", "[]", parent), name[:80])
    if name in _UNSUPPORTED:
        return Notice(field, f"{field} is ignored: Sluicegate does not act on {_UNSUPPORTED[name]}")
    return Notice(field, f"unknown field {field} is ignored{did_you_mean(name, known)}")


def _missing(parent: str, name: str, strangers: Iterable[str], remedy: str) -> Invalid:
    for stranger in sorted(strangers)[:_MAX_NOTICES]:
        if did_you_mean(stranger, [name]):
            remedy = f", but there is {quoted(stranger)}; did you mean {name!r}?"
            break
    return Invalid(joined(parent, name), f"is missing{remedy}")


def _not_one_of(path: str, value: object, choices: Iterable[str]) -> Invalid:
    known = [choice for choice in choices if choice]
    hint = did_you_mean(value, known) or f"; use one of {', '.join(known)}"
    return Invalid(path, f"{quoted(value)} is not known{hint}")
