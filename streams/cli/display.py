"""What the commands that read history share on a terminal: progress, tables and JSON."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import msgspec
from rich.console import Console, RenderableType
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.table import Column, Table
from rich.text import Text

from streams.cli.terminal import plain

_WIDTH_WHEN_PIPED = 110


@contextmanager
def progress(what: str, shown: bool = True) -> Iterator[Callable[[float], None]]:
    """A bar on standard error, if that is a terminal. Call the result with the fraction done."""
    columns = TextColumn(what), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    with Progress(
        *columns,
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        disable=not (shown and sys.stderr.isatty()),
    ) as bar:
        task = bar.add_task(what, total=None)
        yield lambda fraction: bar.update(task, total=1.001, completed=fraction)


def text(content: object, style: str = "") -> Text:
    """Anything that may hold a user's text goes through here, and so is never read as markup."""
    return Text(plain(str(content)), style)


def table(*headings: str) -> Table:
    """A heading that starts with `>` is for a column of numbers."""
    columns = [
        Column(
            text(h.removeprefix(">")), justify="right" if h[:1] == ">" else "left", overflow="fold"
        )
        for h in headings
    ]
    return Table(*columns, box=None, pad_edge=False, header_style="dim")


def add_row(rows: Table, *cells: object) -> None:
    rows.add_row(*(cell if isinstance(cell, Text) else text(cell) for cell in cells))


def show(*blocks: RenderableType | None) -> None:
    """Print the blocks that there are, with a blank line between them."""
    console = Console(highlight=False, width=None if sys.stdout.isatty() else _WIDTH_WHEN_PIPED)
    with console.capture() as captured:
        for number, block in enumerate(block for block in blocks if block is not None):
            if number:
                console.line()
            console.print(block)
    print(*(line.rstrip() for line in captured.get().splitlines()), sep="\n")


def show_json(value: Any) -> None:
    print(msgspec.json.encode(value).decode())


def short_time(time: str) -> str:
    """An output's time, to the second."""
    return time[:19].replace("T", " ")
