"""What every manifest has."""

from streams.events.base import Labels, Name, Wire


class Metadata(Wire, frozen=True, forbid_unknown_fields=False):
    """Kubernetes' object metadata. Its other fields are bookkeeping, and pass without a warning."""

    name: Name
    namespace: Name = "default"
    labels: Labels = {}


class Unread(Wire, frozen=True, forbid_unknown_fields=False):
    """A part that bears on no decision, such as the `status` that `kubectl get` prints."""


class Object(Wire, frozen=True, tag_field="kind"):
    metadata: Metadata

    @property
    def kind(self) -> str:
        return type(self).__name__

    @property
    def name(self) -> str:
        return self.metadata.name


class Namespace(Object, frozen=True, tag=True):
    """Kubernetes' Namespace, whose labels a queue's `namespaceSelector` reads."""

    api_version: Name = "v1"
    spec: Unread | None = None
    status: Unread | None = None
