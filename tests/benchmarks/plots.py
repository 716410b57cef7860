"""The plots of docs/performance.md."""

import matplotlib
from matplotlib.figure import Figure as Canvas
from matplotlib.ticker import FuncFormatter, NullFormatter

_MET, _MISSED = "#0072b2", "#d55e00"
_LINES = (_MET, "#777777", "#009e73")
_STYLE = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "font.size": 9,
    "svg.fonttype": "none",
    "svg.hashsalt": "sluicegate",  # Equal figures give equal files.
}
# By benchmark: the title and the labels of the axes.
_PANELS = {
    "1": ("1: Kueue's baseline", "seconds", "% of the quota in use"),
    "2": ("2: Kueue's large-scale", "seconds", "% of the quota in use"),
    "4": ("4: from submission to admission", "milliseconds", "% answered"),
    "flat": ("flat: steady churn", "events", "resident MiB"),
}
_PLAIN = FuncFormatter(lambda value, _: f"{value:,.10g}")


def draw(outcomes, directory, suffix="svg"):
    with matplotlib.rc_context(_STYLE):
        for name, canvas in (("targets", _targets(outcomes)), ("curves", _curves(outcomes))):
            canvas.savefig(directory / f"performance-{name}.{suffix}", metadata={"Date": None})


def _targets(outcomes):
    rows = [row for outcome in outcomes.values() for row in outcome.rows]
    canvas = Canvas(figsize=(9, 0.8 + 0.24 * len(rows)), layout="constrained")
    axes, shares = canvas.subplots(), [row.share_of_allowance for row in rows]
    places, colours = range(len(rows)), [_MET if share <= 1 else _MISSED for share in shares]
    axes.hlines(places, 1, shares, colors=colours)
    axes.scatter(shares, places, color=colours)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_yticks(places, [f"{row.label}: {row.figure.what}" for row in rows])
    axes.set_xscale("log", base=2)
    axes.xaxis.set(major_formatter=_PLAIN, minor_formatter=NullFormatter())
    axes.set(xlabel="cost over what the target allows: 1 or less meets it", ylim=(len(rows), -1))
    return canvas


def _curves(outcomes):
    canvas = Canvas(figsize=(9, 6), layout="constrained")
    for axes, (name, (title, x, y)) in zip(
        canvas.subplots(2, 2).flat, _PANELS.items(), strict=True
    ):
        if name not in outcomes:
            axes.remove()
            continue
        curves = outcomes[name].rows[0].figure.curves
        for (label, points), colour in zip(curves.items(), _LINES, strict=False):
            axes.plot(*zip(*points, strict=True), label=label, color=colour, linewidth=1)
        axes.set(title=title, xlabel=x, ylabel=y, xlim=(0, None), ylim=(0, None))
        axes.xaxis.set_major_formatter(_PLAIN)
        if len(curves) > 1:
            axes.legend()
    return canvas
