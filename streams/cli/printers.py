"""Printing a stream of outputs. They are written in batches, and whenever the input pauses."""

import sys
from typing import Protocol

from streams.events.outputs import Output, encode_output

BATCH = 1000


class Printer(Protocol):
    def add(self, outputs: list[Output]) -> None:
        """Take one event's outputs."""

    def flush(self, bytes_read: int) -> None:
        """More of the present file is about to be read, which on a pipe may mean waiting."""


class JsonPrinter:
    def __init__(self) -> None:
        self._lines: list[bytes] = []

    def add(self, outputs: list[Output]) -> None:
        if outputs:
            self._lines += map(encode_output, outputs)
            if len(self._lines) > BATCH:
                self.flush(0)

    def flush(self, bytes_read: int) -> None:
        if self._lines:
            lines, self._lines = self._lines, []
            sys.stdout.buffer.write(b"\n".join(lines) + b"\n")
            sys.stdout.buffer.flush()
