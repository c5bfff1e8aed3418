"""Parses the command line, with each file of `commands` as a subcommand."""

import importlib
from pathlib import Path
from typing import Annotated

import typer

from seadaq.version import __version__

COMMANDS = [path.stem for path in (Path(__file__).parent / "commands").glob("[a-z]*.py")]


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"seadaq {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """A bench for series elastic actuators. Try: seadaq run --sim --lockstep --do all"""


def run_command(arguments: list[str]) -> None:
    app = typer.Typer(
        callback=_root,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode="markdown",
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    # Only the named command is imported, which keeps the start fast.
    for name in [name for name in arguments[:1] if name in COMMANDS] or sorted(COMMANDS):
        module = importlib.import_module(f"seadaq.cli.commands.{name}")
        app.command(name, rich_help_panel=module.PANEL)(module.command)
    app(arguments, prog_name="seadaq")
