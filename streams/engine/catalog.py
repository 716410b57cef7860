"""The manifests that have been applied, by kind and name."""

from collections.abc import MutableMapping
from typing import TypeVar

from streams.engine.rows import Applied
from streams.events.manifests import Manifest
from streams.events.manifests.meta import Metadata, Namespace, Object
from streams.events.manifests.settings import Settings, SettingsSpec

M = TypeVar("M", bound=Object)


def name_of(kind: str, metadata: Metadata) -> str:
    """What tells an object from the others of its kind."""
    if kind == "LocalQueue":
        return local_name(metadata.namespace, metadata.name)
    return "settings" if kind == "Settings" else metadata.name


def local_name(namespace: str, name: str) -> str:
    return f"{namespace}/{name}"


class Catalog:
    def __init__(self, table: MutableMapping[str, Applied]) -> None:
        self._table = table

    def get(self, kind: type[M], name: str) -> M | None:
        row = self._table.get(f"{kind.__name__}/{name}")
        return row.object if row is not None and isinstance(row.object, kind) else None

    def all(self, kind: type[M]) -> list[M]:
        """In name order."""
        found = (row.object for row in self._table.values())
        return sorted((m for m in found if isinstance(m, kind)), key=lambda m: m.name)

    def put(self, manifest: Manifest, *, deleting: bool = False) -> None:
        key = f"{manifest.kind}/{name_of(manifest.kind, manifest.metadata)}"
        self._table[key] = Applied(manifest, deleting)

    def remove(self, kind: str, name: str) -> None:
        del self._table[f"{kind}/{name}"]

    def has(self, kind: str, name: str) -> bool:
        return f"{kind}/{name}" in self._table

    def is_deleting(self, kind: str, name: str) -> bool:
        row = self._table.get(f"{kind}/{name}")
        return row is not None and row.deleting

    @property
    def settings(self) -> SettingsSpec:
        applied = self.get(Settings, "settings")
        return applied.spec if applied else SettingsSpec()

    def namespace_labels(self, name: str) -> dict[str, str]:
        applied = self.get(Namespace, name)
        return (applied.metadata.labels if applied else {}) | {"kubernetes.io/metadata.name": name}
