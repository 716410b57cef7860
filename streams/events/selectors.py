"""Kubernetes' label selectors, node affinity, taints and tolerations, with their matching."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, Literal

import msgspec

from streams.events.base import Invalid, Labels, Name, Text, Wire

_INTEGER = re.compile(r"[+-]?\d{1,19}", re.ASCII)


def _compares(value: str | None, operator: str, bound: str) -> bool:
    """Gt and Lt hold only between integers."""
    if value is None or not _INTEGER.fullmatch(value) or not _INTEGER.fullmatch(bound):
        return False
    return int(value) > int(bound) if operator == "Gt" else int(value) < int(bound)


class Requirement(Wire, frozen=True):
    key: Name
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"]
    values: tuple[Text, ...] = ()

    def __post_init__(self) -> None:
        if self.operator in ("In", "NotIn") and not self.values:
            raise Invalid("values", f"{self.operator} needs at least one value")
        if self.operator in ("Exists", "DoesNotExist") and self.values:
            raise Invalid("values", f"{self.operator} takes no values; remove them")
        if self.operator in ("Gt", "Lt") and not _INTEGER.fullmatch(",".join(self.values)):
            raise Invalid("values", f"{self.operator} needs exactly one integer")

    def accepts(self, value: str | None) -> bool:
        """Whether a label with this value, or a missing one, meets the requirement."""
        match self.operator:
            case "In":
                return value in self.values
            case "NotIn":
                return value not in self.values
            case "Exists":
                return value is not None
            case "DoesNotExist":
                return value is None
        return _compares(value, self.operator, self.values[0])


class LabelSelector(Wire, frozen=True):
    match_labels: Labels = {}
    match_expressions: tuple[Requirement, ...] = ()

    def matches(self, labels: Mapping[str, str]) -> bool:
        return self.match_labels.items() <= labels.items() and all(
            requirement.accepts(labels.get(requirement.key))
            for requirement in self.match_expressions
        )


class NodeSelectorTerm(Wire, frozen=True):
    match_expressions: tuple[Requirement, ...] = ()
    match_fields: tuple[Requirement, ...] = ()


class NodeSelector(Wire, frozen=True):
    node_selector_terms: tuple[NodeSelectorTerm, ...] = ()


class NodeAffinity(Wire, frozen=True):
    required: NodeSelector | None = msgspec.field(
        default=None, name="requiredDuringSchedulingIgnoredDuringExecution"
    )
    # A preference never stops a pod from running, so admission has no use for it.
    preferred: Any = msgspec.field(
        default=None, name="preferredDuringSchedulingIgnoredDuringExecution"
    )


class Affinity(Wire, frozen=True):
    node_affinity: NodeAffinity | None = None

    @property
    def terms(self) -> tuple[NodeSelectorTerm, ...]:
        """The required terms, of which a node must meet one. None at all means any node."""
        required = self.node_affinity.required if self.node_affinity else None
        return required.node_selector_terms if required else ()


class Taint(Wire, frozen=True):
    key: Name
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"]
    value: Text = ""
    time_added: Text | None = None

    def repels(self, tolerations: Iterable["Toleration"]) -> bool:
        return self.effect != "PreferNoSchedule" and not any(
            toleration.tolerates(self) for toleration in tolerations
        )

    def __str__(self) -> str:
        return f"{self.key}{'=' if self.value else ''}{self.value}:{self.effect}"


class Toleration(Wire, frozen=True):
    key: Text = ""
    operator: Literal["", "Equal", "Exists", "Gt", "Lt"] = ""
    value: Text = ""
    effect: Literal["", "NoSchedule", "PreferNoSchedule", "NoExecute"] = ""
    toleration_seconds: int | None = None

    def __post_init__(self) -> None:
        if not self.key and self.operator != "Exists":
            raise Invalid("operator", "must be Exists when there is no key")

    def tolerates(self, taint: Taint) -> bool:
        if self.effect not in ("", taint.effect) or self.key not in ("", taint.key):
            return False
        if self.operator in ("Gt", "Lt"):
            return _compares(taint.value, self.operator, self.value)
        return self.operator == "Exists" or self.value == taint.value
