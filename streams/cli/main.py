"""The `sluice` command."""

import importlib
import pkgutil
import sys
from typing import Annotated

import typer

from streams import __version__
from streams.cli import commands
from streams.cli.terminal import complain
from streams.errors import SluiceError


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"sluicegate {__version__}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Decide who may run on a shared compute cluster, and who must leave."""


def build_app(called: str | None = None) -> typer.Typer:
    """Load only the command that was called, so that it does not pay for the others' imports."""
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    app.callback()(_options)
    names = [module.name for module in pkgutil.iter_modules(commands.__path__)]
    for name in [called] if called in names else names:
        command = importlib.import_module(f"{commands.__name__}.{name}").command
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    return app


def main() -> None:
    try:
        build_app(sys.argv[1] if len(sys.argv) > 1 else None)(prog_name="sluice")
    except SluiceError as error:
        complain("error", str(error))
        sys.exit(error.exit_code)
