"""What the stored formats share: each record begins with a line of JSON that gives its version."""

from typing import Any

import orjson

from streams.errors import NewerFormat, SluiceError

FORMAT = 1


class Damaged(SluiceError):
    """A stored record is not what the worker wrote."""


def require_known_format(header: bytes | None, where: str) -> dict[str, Any]:
    """Parse a header, unless this release cannot know what its fields mean."""
    try:
        fields: dict[str, Any] = orjson.loads(header or b"")
        newer = fields["v"] > FORMAT
    except (ValueError, KeyError, TypeError) as error:
        raise Damaged(f"a record of {where} does not begin with a Sluicegate header") from error
    if newer:
        raise NewerFormat(
            f"a record of {where} has format {fields['v']}, and this release reads up to {FORMAT}; "
            "upgrade Sluicegate"
        )
    return fields
