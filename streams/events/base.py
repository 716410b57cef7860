"""What the wire's types share: their base class, simple fields, and how a bad value is told."""

import difflib
from collections.abc import Callable, Iterable
from typing import Annotated, NamedTuple, TypeVar

import msgspec

from streams.events.limits import MAX_NAME_LENGTH

Name = Annotated[str, msgspec.Meta(min_length=1, max_length=MAX_NAME_LENGTH)]
Text = Annotated[str, msgspec.Meta(max_length=MAX_NAME_LENGTH)]
Int32 = Annotated[int, msgspec.Meta(ge=-(2**31), le=2**31 - 1)]
Natural = Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]
Labels = dict[Name, Text]

T = TypeVar("T")
V = TypeVar("V")


class Wire(
    msgspec.Struct, rename="camel", forbid_unknown_fields=True, omit_defaults=True, frozen=True
):
    # No docstring: schemas would show it for each type that has none.
    # An unknown field fails the quick decode. `decode` then names it, drops it and tries again.
    pass


class Invalid(ValueError):
    """Bad input: the field, and a sentence on what is wrong and what would be right."""

    def __init__(self, field: str, problem: str) -> None:
        super().__init__(f"{field}: {problem}" if field else problem)
        self.field = field
        self.problem = problem


class Notice(NamedTuple):
    """Something in an accepted event that is not acted on. Report each `field` once."""

    field: str
    message: str


def checked(field: str, parse: Callable[[V], T], value: V) -> T:
    """Parse `value`, and blame a failure on `field`."""
    try:
        return parse(value)
    except Invalid as error:
        raise Invalid(joined(field, error.field), error.problem) from None


def joined(parent: str, field: str) -> str:
    return f"{parent}.{field}" if parent and field else parent or field


def quoted(value: object) -> str:
    """A user's value, short enough for a message."""
    text = repr(value)
    return text if len(text) <= 80 else f"{text[:77]}..."


def did_you_mean(word: object, choices: Iterable[str]) -> str:
    """A suggestion to append to a sentence, or nothing when no choice is close."""
    by_lower = {choice.lower(): choice for choice in choices}
    close = difflib.get_close_matches(str(word)[:80].lower(), by_lower, n=1, cutoff=0.7)
    return f"; did you mean {by_lower[close[0]]!r}?" if close else ""


def require_distinct(field: str, names: Iterable[object]) -> None:
    seen = set()
    for name in names:
        if name in seen:
            raise Invalid(field, f"{quoted(name)} appears twice; list it once")
        seen.add(name)
