"""One module per command, named after it.

Each defines `command`: a function, or a `typer.Typer` for a command with subcommands.
"""
