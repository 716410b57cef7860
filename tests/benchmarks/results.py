"""The runs of each benchmark, reduced to medians and set out as tables."""

from dataclasses import dataclass, replace
from statistics import median

from tests.benchmarks.figures import Figure


@dataclass(frozen=True)
class Row:
    """Each number is a median. The ratio is that of the runs' own ratios, whose range is kept."""

    label: str
    figure: Figure
    ratio: float
    least: float
    most: float

    @classmethod
    def of(cls, label, runs):
        first, ratios = runs[0], [figure.ratio for figure in runs]
        numbers = {
            name: median(getattr(figure, name) for figure in runs)
            for name in ("value", "baseline", "cpu_s", "peak_mib")
            if getattr(first, name) is not None
        }
        details = {name: median(figure.details[name] for figure in runs) for name in first.details}
        middle = sorted(runs, key=lambda figure: figure.ratio)[len(runs) // 2]
        figure = replace(middle, **numbers, details=details, profile=first.profile)
        return cls(label, figure, median(ratios), min(ratios), max(ratios))

    @property
    def share_of_allowance(self):
        """Up to 1 meets the target."""
        if self.figure.at_most:
            return self.ratio / self.figure.at_most
        return self.figure.at_least / self.ratio


@dataclass(frozen=True)
class Outcome:
    """All the runs of one benchmark."""

    name: str
    rows: list[Row]
    runs: int
    took_s: float
    load_average: float


def number(value):
    if value is None:
        return ""
    return f"{value:,.0f}" if abs(value) >= 99.95 else f"{value:.3g}"


def table(header, lines):
    rows = [header, ["---"] * len(header), *lines]
    return "\n".join("| " + " | ".join(cells) + " |" for cells in rows)


def figures_table(rows):
    header = [
        "",
        "Work",
        "Measured",
        "Baseline",
        "Ratio (range)",
        "Target",
        "",
        "CPU s",
        "Peak MiB",
    ]
    return table(header, map(_cells, rows))


def _cells(row):
    figure, share = row.figure, row.share_of_allowance
    unit = "×" if figure.baseline else f" {figure.unit}"
    target = f"≤ {figure.at_most:g}" if figure.at_most else f"≥ {figure.at_least:g}"
    spread = f" ({number(row.least)}–{number(row.most)})" if row.least < row.most else ""
    over = "over " if figure.gave_up else ""
    return [
        row.label,
        figure.what,
        f"{over}{number(figure.value)} {figure.unit}",
        number(figure.baseline),
        f"{over}{number(row.ratio)}×{spread}" if figure.baseline else "",
        target + unit,
        "met" if share <= 1 else "**missed**",
        number(figure.cpu_s),
        number(figure.peak_mib),
    ]


def details_table(rows):
    def listed(details):
        return "; ".join(f"{name}: {number(value)}" for name, value in details.items())

    lines = [[r.label, r.figure.what, listed(r.figure.details)] for r in rows if r.figure.details]
    return table(["", "Work", "Also measured"], lines)


def profiles_table(rows):
    def largest(samples):
        total, files = sum(samples.values()), sorted(samples, key=samples.get, reverse=True)
        return ", ".join(f"`{file}` {samples[file] / total:.0%}" for file in files[:8])

    lines = [[r.label, r.figure.what, largest(r.figure.profile)] for r in rows if r.figure.profile]
    return table(["", "Work", "Share of the samples, by the file of the innermost frame"], lines)
