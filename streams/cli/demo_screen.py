"""The demo on a terminal: decisions scroll by above a live view of the simulated cluster."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.rule import Rule
from rich.table import Table
from rich.text import Text

from streams.cli.timeline import line
from streams.dev.demo.simulation import (
    BEST_EFFORT_CORES,
    NODE_SIZE,
    NODES,
    TEAMS,
    TOLERANCE,
    Caption,
    Simulation,
    Team,
)
from streams.events.outputs import Output

_BAR_CELLS = 16
_LINE_COLUMNS = (11, 30)  # In a line of the timeline: where the date ends, and where the verb does.


class Screen:
    def __init__(self, live: Live, cluster: Simulation, console_url: str) -> None:
        self._live = live
        self._cluster = cluster
        self._console_url = console_url

    def show(self, news: Iterable[Caption | Output]) -> None:
        console = self._live.console
        if console.is_terminal:
            self._live.update(_overview(self._cluster, self._console_url), refresh=True)
        for item in news:
            if isinstance(item, Caption):
                console.line()
                head, body = Text(f" {item.title} ", "bold reverse"), Text(item.text, "cyan")
            else:
                _, head, body = line(item).divide(_LINE_COLUMNS)
            if console.is_terminal:
                console.print(_hanging(head, body))
            else:
                console.print(head, body, soft_wrap=True)


def _hanging(head: Text, body: Text) -> RenderableType:
    grid = Table.grid()
    grid.add_column(width=_LINE_COLUMNS[1] - _LINE_COLUMNS[0])
    grid.add_row(head, body)
    return grid


@contextmanager
def screen(console: Console, cluster: Simulation, console_url: str) -> Iterator[Screen]:
    with Live(console=console, auto_refresh=False, transient=True) as live:
        yield Screen(live, cluster, console_url)


def _overview(cluster: Simulation, console_url: str) -> RenderableType:
    teams = Table.grid(padding=(0, 2))
    for _ in range(5):
        teams.add_column(no_wrap=True)
    for team in TEAMS:
        teams.add_row(*_team_row(cluster, team))
    nodes = Text("  ").join(_squeeze(cluster, node) for node in NODES)
    title = Text.assemble("console ", (console_url, "underline"), "   Ctrl-C stops everything")
    return Group(
        "", Rule(title, style="dim", align="left"), teams, Text("best-effort squeeze  ") + nodes
    )


def _team_row(cluster: Simulation, team: Team) -> Iterator[Text]:
    used = sum(job.amount for job in cluster.jobs_of(team, "running", "stopping"))
    waiting = len(cluster.jobs_of(team, "waiting"))
    borrowed = max(0, used - team.guarantee)
    yield Text.assemble(("queue " if team.resource == "gpu" else "pool  ", "dim"), team.name)
    yield _bar(used, team.guarantee, NODE_SIZE[team.resource] * len(NODES))
    yield Text(f"{used:3} of {team.guarantee:2} {team.resource}")
    yield Text(f"{f'borrows {borrowed}' if borrowed else '':10}", "magenta")
    yield Text(f"{waiting} waiting" if waiting else "", "yellow")


def _bar(used: int, guarantee: int, capacity: int) -> Text:
    """Its own, in use; borrowed; its own, idle; the rest of the cluster."""
    used, guarantee = (min(n, capacity) * _BAR_CELLS // capacity for n in (used, guarantee))
    return Text.assemble(
        ("━" * min(used, guarantee), "green"),
        ("━" * (used - guarantee), "magenta"),
        ("─" * (guarantee - used), "dim"),
        ("·" * (_BAR_CELLS - max(used, guarantee)), "dim"),
    )


def _squeeze(cluster: Simulation, node: str) -> Text:
    rate = cluster.best_effort_pods(node) * BEST_EFFORT_CORES / cluster.spare_cores[node]
    return Text.assemble((f"{node} ", "dim"), (f"{rate:.1f}×", "bold red" * (rate > TOLERANCE)))
