"""The parameters of the API."""

import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, TypeVar

import msgspec

from streams.audit.history import Moment
from streams.audit.story import Kind
from streams.events.base import Invalid, Natural, checked
from streams.events.inputs import DEFAULT_CLUSTER
from streams.events.outputs import OutputStream
from streams.events.times import parse_time

T = TypeVar("T")
Answer = dict[str, Any]

_Text = Annotated[str, msgspec.Meta(max_length=2_000)]


class Query(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    cluster: _Text = DEFAULT_CLUSTER
    at: _Text | None = None
    seq: Natural | None = None
    offset: Natural = 0
    limit: Annotated[int, msgspec.Meta(ge=1, le=1_000)] = 100
    q: _Text = ""
    queue: _Text | None = None
    pool: _Text | None = None
    reason: _Text | None = None
    resource: _Text | None = None
    stream: OutputStream | None = None
    name: _Text = ""
    kind: Kind | None = None

    @classmethod
    def of(cls, parameters: Mapping[str, str]) -> "Query":
        try:
            return msgspec.convert({k: v for k, v in parameters.items() if v}, cls, strict=False)
        except msgspec.ValidationError as error:
            raise Invalid("", str(error).replace("$.", "")) from None

    @property
    def moment(self) -> Moment:
        if self.at is None:
            return Moment(seq=self.seq)
        if self.seq is not None:
            raise Invalid("", "give at or seq, not both")
        time = float(self.at) if re.fullmatch(r"\d+(\.\d+)?", self.at) else self.at
        return Moment(checked("at", parse_time, time))

    def finds(self, *texts: str | None) -> bool:
        """Whether any of them holds `q`, in any case."""
        wanted = self.q.casefold()
        return not wanted or any(wanted in text.casefold() for text in texts if text)

    def page(self, rows: Sequence[T]) -> Sequence[T]:
        return rows[self.offset : self.offset + self.limit]
