"""Figures as people read them, the same on a terminal and in a report."""

from streams.events.quantities import counts_bytes

_UNITS_S = (("d", 86_400), ("h", 3600), ("m", 60), ("s", 1))


def show_seconds(seconds: float) -> str:
    """To two units: `3d4h`, `12m30s`, `0.25s`."""
    if seconds < 10:
        return f"{round(seconds, 3):g}s"
    parts, rest = list[str](), round(seconds)
    for unit, size in _UNITS_S:
        count, rest = divmod(rest, size)
        if count or parts:
            parts.append(f"{count}{unit}" if count else "")
    return "".join(parts[:2])


def show_number(number: float) -> str:
    """At least three digits, and no exponent."""
    if abs(number) >= 100:
        return f"{number:,.0f}"
    return f"{number:.{1 if abs(number) >= 10 else 2 if abs(number) >= 0.1 else 4}f}".rstrip(
        "0"
    ).rstrip(".")


def show_percent(fraction: float) -> str:
    return f"{fraction:.1%}"


def with_unit(resource: str) -> str:
    return f"{resource} (GiB)" if counts_bytes(resource) else resource
