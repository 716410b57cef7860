"""Times and durations. Inside, both are whole milliseconds."""

import math
import re
from datetime import UTC, datetime, timedelta
from fractions import Fraction
from functools import lru_cache
from typing import Annotated

import msgspec

from streams.events.base import Invalid, quoted
from streams.events.limits import MAX_DURATION_MS, MAX_NUMBER_LENGTH, MAX_TIME_MS

Time = Annotated[str | int | float, msgspec.Meta(description="RFC 3339, or Unix seconds.")]
Duration = Annotated[
    str | int | float,
    msgspec.Meta(description="A Go duration such as 300s or 1h30m, or a number of seconds."),
]

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_FRACTIONS = [f".{ms:03}Z" for ms in range(1000)]
_UNIT_MS: dict[str, Fraction | int] = {
    "ns": Fraction(1, 10**6),
    **dict.fromkeys(["us", "\N{MICRO SIGN}s", "\N{GREEK SMALL LETTER MU}s"], Fraction(1, 1000)),
    "ms": 1,
    "s": 1000,
    "m": 60_000,
    "h": 3_600_000,
}
_PART = re.compile(rf"(\d+(?:\.\d*)?|\.\d+)({'|'.join(_UNIT_MS)})", re.ASCII)
_DURATION = re.compile(rf"\+?(?:0|(?:{_PART.pattern})+)", re.ASCII)


def parse_time(time: Time) -> int:
    """Milliseconds since 1970, to the nearest one."""
    ms = _parse_rfc3339(time) if isinstance(time, str) else time * 1000
    if 0 <= ms < MAX_TIME_MS:
        return int(ms + 0.5)
    if ms > 0 and not isinstance(time, str):
        raise Invalid("", f"{quoted(time)} looks like milliseconds or finer; give Unix seconds")
    raise Invalid("", f"{quoted(time)} is out of range; give a time from 1970 to 5137")


def _parse_rfc3339(text: str) -> float:
    try:
        moment = datetime.fromisoformat(text.strip().upper())
    except ValueError:
        example = "2026-01-31T09:30:00Z, or Unix seconds as a number"
        raise Invalid("", f"{quoted(text)} is not a time; write it like {example}") from None
    if moment.tzinfo is None:
        raise Invalid("", f"{quoted(text)} has no time zone; add Z or an offset such as +01:00")
    return (moment - _EPOCH) / timedelta(milliseconds=1)


@lru_cache(maxsize=16)
def _format_second(second: int) -> str:
    return (_EPOCH + timedelta(seconds=second)).isoformat()[:19]


def format_time(ms: int) -> str:
    """RFC 3339 in UTC, always with milliseconds, so that text order is time order."""
    return _format_second(ms // 1000) + _FRACTIONS[ms % 1000]


@lru_cache(maxsize=1024)
def parse_duration(duration: Duration) -> int:
    """Milliseconds, rounded up."""
    ms: Fraction | int = -1
    if not isinstance(duration, str):
        ms = Fraction(str(duration)) * 1000 if 0 <= duration < math.inf else -1
    elif len(duration) <= MAX_NUMBER_LENGTH and _DURATION.fullmatch(duration.strip()):
        ms = sum(Fraction(digits) * _UNIT_MS[unit] for digits, unit in _PART.findall(duration))
    if ms < 0:
        example = "300s, 5m or 1h30m, or as a number of seconds, 0 or more"
        raise Invalid("", f"{quoted(duration)} is not a duration; write it like {example}")
    if ms > MAX_DURATION_MS:
        raise Invalid("", f"{quoted(duration)} is too long; a duration is at most 292 years")
    return math.ceil(ms)


def show_duration(ms: int) -> str:
    """As Go writes it, without the zero parts: `1h30m`, `1.5s`."""
    hours, ms = divmod(ms, 3_600_000)
    minutes, ms = divmod(ms, 60_000)
    parts = [(hours, "h"), (minutes, "m"), (ms / 1000, "s")]
    return "".join(f"{count:.10g}{unit}" for count, unit in parts if count) or "0s"
