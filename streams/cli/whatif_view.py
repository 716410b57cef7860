"""A what-if, for people."""

from collections.abc import Callable

from rich.console import Group
from rich.table import Table
from rich.text import Text

from streams.audit.figures import show_number, show_percent, show_seconds, with_unit
from streams.audit.whatif.comparison import Affected, Comparison, Sides
from streams.cli.display import add_row, show, table, text

_GANGS_SHOWN = 5


def show_comparison(comparison: Comparison) -> None:
    changes = ", ".join(comparison.changes) or "no change"
    heading = Group(
        text(f"What if: {changes}", "bold"),
        text(f"Cluster {comparison.cluster}, {comparison.start} to {comparison.end}", "dim"),
    )
    assumptions = Table.grid(padding=(0, 1))
    for assumption in comparison.assumptions:
        add_row(assumptions, text("-", "dim"), text(assumption, "dim"))
    show(
        heading,
        None if comparison.differs else text("No difference.", "bold"),
        _waits(comparison.accounts),
        _resources(comparison.accounts[0]),
        _gangs("Most helped", comparison.gangs_helped, comparison.most_helped),
        _gangs("Most hurt", comparison.gangs_hurt, comparison.most_hurt),
        assumptions,
    )


def _change(
    before: float, after: float, shown: Callable[[float], str] = show_number, cost: bool = True
) -> Text:
    if shown(before) == shown(after):
        return text(shown(after))
    style = ("green" if after < before else "red") if cost else ""
    return Text.assemble((f"{shown(before)} → ", "dim"), (shown(after), style))


def _waits(accounts: list[Sides]) -> Table:
    rows = table("", ">gangs", ">admitted", ">median wait", ">p95 wait", ">evictions")
    for sides in accounts:
        before, after = sides.baseline, sides.changed
        if after.kind != "namespace":
            add_row(
                rows,
                f"{after.kind} {after.name}",
                _change(before.gangs, after.gangs, cost=False),
                _change(before.admitted, after.admitted, cost=False),
                _change(before.wait_median_seconds, after.wait_median_seconds, show_seconds),
                _change(before.wait_p95_seconds, after.wait_p95_seconds, show_seconds),
                _change(sum(before.evictions.values()), sum(after.evictions.values())),
            )
    return rows


def _resources(cluster: Sides) -> Table | None:
    before, after = cluster.baseline, cluster.changed
    rows = table("Resource", ">utilisation", ">hours used", ">hours lost")
    for name in sorted(before.resource_hours | after.resource_hours):
        add_row(
            rows,
            with_unit(name),
            _change(
                before.utilisation.get(name, 0), after.utilisation.get(name, 0), show_percent, False
            ),
            _change(
                before.resource_hours.get(name, 0), after.resource_hours.get(name, 0), cost=False
            ),
            _change(before.work_lost_hours.get(name, 0), after.work_lost_hours.get(name, 0)),
        )
    return rows if rows.rows else None


def _gangs(title: str, count: int, gangs: list[Affected]) -> Table | None:
    rows = table(f"{title}, of {count:,}", "in", ">wait", ">evictions")
    for gang in gangs[:_GANGS_SHOWN]:
        add_row(
            rows,
            gang.gang,
            gang.queue or gang.pool or "",
            _change(gang.baseline_wait_seconds, gang.changed_wait_seconds, show_seconds),
            _change(gang.baseline_evictions, gang.changed_evictions),
        )
    return rows if gangs else None
