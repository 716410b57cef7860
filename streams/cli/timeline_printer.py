"""`sluice run` on a terminal: a timeline above a progress bar, and then a summary."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.text import Text

from streams.cli.display import show
from streams.cli.printers import BATCH
from streams.cli.timeline import Summary, line
from streams.events.outputs import Output

_LONG_INPUT_BYTES = 1 << 18


class TimelinePrinter:
    def __init__(self, bar: Progress, total_bytes: int | None) -> None:
        self._bar, self._task = bar, bar.add_task("", total=total_bytes)
        self._lines: list[Text] = []
        self._read_of_file = 0
        self.summary = Summary()
        self.events = 0

    def add(self, outputs: list[Output]) -> None:
        self.events += 1
        for output in outputs:
            self.summary.add(output)
            self._lines.append(line(output))
        if len(self._lines) > BATCH:
            self.flush(self._read_of_file)

    def flush(self, bytes_read: int) -> None:
        more = max(bytes_read - self._read_of_file, 0)  # It starts again with each file.
        self._read_of_file = bytes_read
        self._bar.update(self._task, advance=more, description=f"{self.events:,} events")
        if self._lines:
            lines, self._lines = self._lines, []
            self._bar.console.print(Text("\n").join(lines), soft_wrap=True)


@contextmanager
def timeline_printer(files: list[str]) -> Iterator[TimelinePrinter]:
    console = Console(highlight=False)
    total = None if "-" in files else sum(Path(file).stat().st_size for file in files)
    columns = (
        TextColumn("{task.description}"),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
    )
    shown = console.is_terminal and total is not None and total > _LONG_INPUT_BYTES
    with Progress(*columns, console=console, transient=True, disable=not shown) as bar:
        printer = TimelinePrinter(bar, total)
        try:
            yield printer
        finally:
            printer.flush(0)
    show(Text(f"\n{printer.events:,} events", "bold"), printer.summary.table())
