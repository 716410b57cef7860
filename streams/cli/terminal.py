"""Printing for people. Users' text passes through `plain`, so it cannot drive the terminal."""

import sys
from enum import StrEnum
from typing import Annotated

import typer


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"


OutputOption = Annotated[
    Format | None,
    typer.Option("--output", "-o", help="By default, text on a terminal and JSON when piped."),
]


def wants_json(chosen: Format | None) -> bool:
    return chosen is Format.JSON or (chosen is None and not sys.stdout.isatty())


def plain(text: str) -> str:
    """Spell out control characters, such as escape, newline and the bidirectional overrides."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def complain(level: str, message: str) -> None:
    """Print one line on standard error."""
    print(f"{level}: {plain(message)}", file=sys.stderr)
