"""The table of commands, and the parser of the command line."""

import importlib
from typing import Annotated

import typer

from seadaq.version import __version__

# For each subfolder of `commands`: its panel in the help, and its commands, one per file.
_GROUPS = {
    "bench": ("Running a bench", "doctor init run sim"),
    "control": ("Talking to a running daemon", "arm do reset set status stop zero"),
    "stream": ("Subscribing to the stream", "bridge plot record"),
    "analysis": (
        "Analysing a file",
        "efficiency export frf identify info recover report spring step",
    ),
    "design": ("Designing", "check model tune"),
}
COMMANDS = {name: folder for folder, (_, names) in _GROUPS.items() for name in names.split()}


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
        module = importlib.import_module(f"seadaq.cli.commands.{COMMANDS[name]}.{name}")
        app.command(name, rich_help_panel=_GROUPS[COMMANDS[name]][0])(module.command)
    app(arguments, prog_name="seadaq")
