"""How Katalyst and Koordinator mark pods that run on spare cpu, and nodes that have some."""

import math
from contextlib import suppress

import orjson

from streams.events.base import Invalid, checked, quoted
from streams.events.quantities import CPU, MEMORY, MILLI, Amounts, Quantity, parse_quantity
from streams.kube.objects import Meta, Node, TemplateMeta

RECLAIM_POOL = "sluicegate/reclaim-pool"
_KATALYST_QOS = "katalyst.kubewharf.io/qos_level"
_KATALYST_CPU = "katalyst.kubewharf.io/cpu_enhancement"
_KOORDINATOR_QOS = "koordinator.sh/qosClass"
_MILLICORES = ("resource.katalyst.kubewharf.io/reclaimed_millicpu", "kubernetes.io/batch-cpu")
_BYTES = ("resource.katalyst.kubewharf.io/reclaimed_memory", "kubernetes.io/batch-memory")


def is_reclaimed(meta: Meta | TemplateMeta) -> bool:
    return (
        meta.annotations.get(_KATALYST_QOS) == "reclaimed_cores"
        or meta.labels.get(_KOORDINATOR_QOS) == "BE"
    )


def as_native(amounts: Amounts) -> Amounts:
    """Reclaimed millicores and bytes become `cpu` and `memory`, and win when they are positive."""
    native = {name: n for name, n in amounts.items() if name not in _MILLICORES + _BYTES}
    for resource, names in ((CPU, _MILLICORES), (MEMORY, _BYTES)):
        if thousandths := next(filter(None, map(amounts.get, names)), 0):
            native[resource] = -(-thousandths // MILLI)
    return native


def tolerance(meta: Meta) -> float | None:
    """The pod's own suppression tolerance, if any. Raises `Invalid` for a malformed one."""
    text = meta.annotations.get(_KATALYST_CPU, "{}")
    with suppress(ValueError, AttributeError, OverflowError):
        value = orjson.loads(text).get("suppression_tolerance_rate")
        if value is None:
            return None
        if isinstance(value, str | int | float) and (rate := _number(str(value))) >= 0:
            return rate if math.isfinite(rate) else None
    example = '{"suppression_tolerance_rate": "1.2"}'
    raise Invalid(_KATALYST_CPU, f"{quoted(text)} gives no rate of 0 or more, as {example} does")


def _number(text: str) -> float:
    """As Go reads it: hexadecimal too, but no padding."""
    if text != text.strip():
        return math.nan
    return float.fromhex(text) if "x" in text.lower() else float(text)


def reclaim_pool(node: Node) -> Quantity | None:
    if (annotated := node.metadata.annotations.get(RECLAIM_POOL)) is not None:
        checked(RECLAIM_POOL, parse_quantity, annotated)
        return annotated
    allocatable = node.status.allocatable or {}
    for name in _MILLICORES:
        if name in allocatable:
            return f"{math.ceil(checked(name, parse_quantity, allocatable[name]))}m"
    return None
