"""The geometry of the report's plots. The template draws them."""

import math
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from streams.audit.figures import show_number
from streams.audit.series import Period

_LEFT, _RIGHT, _TOP, _BOTTOM = 46, 6, 8, 22
_DAY_MS = 86_400_000


class Label(NamedTuple):
    at: float
    text: str
    anchor: str = "end"


class Plot:
    """Values from 0 up, over the period."""

    def __init__(self, period: Period, highest: float, width: int, height: int) -> None:
        self.width, self.height = width, height
        self.left, self.right, self.bottom = _LEFT, width - _RIGHT, height - _BOTTOM
        self.shapes: list[tuple[str, str, str]] = []  # Each is a class, a path and a tooltip.
        step = _round_step(highest / 4)
        steps = max(math.ceil(highest / step - 1e-9), 1)
        self._ceiling = step * steps
        self.levels = [Label(self._y(n * step), _short(n * step)) for n in range(steps + 1)]
        self.times = self._times(period, 2 if width < 600 else 6)

    def line(self, style: str, values: Sequence[float]) -> None:
        if values:
            self.shapes.append(
                (style, f"M{self.left} {self._y(values[0])}{self._steps(values)}", "")
            )

    def area(self, style: str, values: Sequence[float]) -> None:
        if values:
            outline = f"M{self.left} {self.bottom}{self._steps(values)}V{self.bottom}Z"
            self.shapes.append((style, outline, ""))

    def bar(self, style: str, slot: int, slots: int, low: float, high: float, tip: str) -> None:
        start, end = self._x(slot / slots) + 1, self._x((slot + 1) / slots) - 1
        outline = f"M{start} {self._y(low)}V{self._y(high)}H{end}V{self._y(low)}Z"
        self.shapes.append((style, outline, tip))

    def _steps(self, values: Sequence[float]) -> str:
        heights = [self._y(value) for value in values]
        return "".join(
            f"V{y}H{self._x(n / len(values))}"
            for n, y in enumerate(heights, 1)
            if n == len(heights) or heights[n] != y
        )

    def _times(self, period: Period, gaps: int) -> list[Label]:
        anchors = ["start", *["middle"] * (gaps - 1), "end"]
        return [
            Label(self._x(n / gaps), _show_time(period, n / gaps), anchor)
            for n, anchor in enumerate(anchors)
        ]

    def _x(self, fraction: float) -> float:
        return round(self.left + fraction * (self.right - self.left), 1)

    def _y(self, value: float) -> float:
        return round(self.bottom - value / self._ceiling * (self.bottom - _TOP), 1)


def _round_step(least: float) -> float:
    if least <= 0:
        return 1
    power = 10.0 ** math.floor(math.log10(least))
    return next(step for step in (power, 2 * power, 5 * power, 10 * power) if step >= least)


def _short(number: float) -> str:
    if number >= 1e9:
        return f"{number:.2g}"
    for size, suffix in ((1e6, "M"), (1e4, "k")):
        if number >= size:
            return show_number(number / (1e6 if suffix == "M" else 1e3)) + suffix
    return show_number(number)


def _show_time(period: Period, fraction: float) -> str:
    moment = datetime.fromtimestamp((period.start_ms + fraction * period.length_ms) / 1000, UTC)
    if period.length_ms > 10 * _DAY_MS:
        return f"{moment:%Y-%m-%d}"
    if period.length_ms > _DAY_MS // 2:
        return f"{moment:%m-%d %H:%M}"
    return f"{moment:%H:%M}" if period.length_ms > 1_800_000 else f"{moment:%H:%M:%S}"
