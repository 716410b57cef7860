"""The manifests that have been applied, by kind and name."""

from collections.abc import Mapping, MutableMapping
from typing import TypeVar

from streams.engine.rows import Applied
from streams.events.manifests import Manifest
from streams.events.manifests.kueue import ResourceFlavor
from streams.events.manifests.meta import Metadata, Namespace, Object
from streams.events.manifests.settings import Settings, SettingsSpec
from streams.events.selectors import Toleration

M = TypeVar("M", bound=Object)
Additions = tuple[dict[str, str], tuple[Toleration, ...]]
_REMEMBERED = 1024  # combinations of flavors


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
        self._additions: dict[tuple[str, ...], Additions] = {}  # since the last change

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
        self._additions.clear()

    def remove(self, kind: str, name: str) -> None:
        del self._table[f"{kind}/{name}"]
        self._additions.clear()

    def has(self, kind: str, name: str) -> bool:
        return f"{kind}/{name}" in self._table

    def is_deleting(self, kind: str, name: str) -> bool:
        row = self._table.get(f"{kind}/{name}")
        return row is not None and row.deleting

    @property
    def settings(self) -> SettingsSpec:
        applied = self.get(Settings, "settings")
        return applied.spec if applied else SettingsSpec()

    def flavor_additions(self, flavors: Mapping[str, str]) -> Additions:
        """The node selector and the tolerations that pods get from their flavors. Read only."""
        names = tuple(flavors.values())
        if (additions := self._additions.get(names)) is None:
            selector: dict[str, str] = {}
            tolerations: tuple[Toleration, ...] = ()
            for name in dict.fromkeys(names):
                if flavor := self.get(ResourceFlavor, name):
                    selector |= flavor.spec.node_labels
                    tolerations += tuple(t for t in flavor.spec.tolerations if t not in tolerations)
            if len(self._additions) >= _REMEMBERED:
                self._additions.clear()
            additions = self._additions[names] = selector, tolerations
        return additions

    def namespace_labels(self, name: str) -> dict[str, str]:
        applied = self.get(Namespace, name)
        return (applied.metadata.labels if applied else {}) | {"kubernetes.io/metadata.name": name}
