"""The table of commands, and the parser of the command line."""

import pkgutil
from typing import Annotated

import typer

from seadaq.version import __version__

# The panel in the help, the module and function under `commands`, and the names.
_GROUPS = (
    ("Running a bench", "bench.{}:command", "calibrate doctor init run sim"),
    ("Talking to a running daemon", "control:{}", "arm do reset set status stop zero"),
    ("Subscribing to the stream", "stream.{}:command", "bridge plot record"),
    ("Analysing a file", "analysis.{}:command", "compare cycles efficiency frf identify"),
    ("Analysing a file", "analysis.{}:command", "report spring step"),
    ("Analysing a file", "recordings:{}", "export info recover"),
    ("Designing", "design.{}:command", "check model tune"),
)
COMMANDS = {name: (panel, place) for panel, place, names in _GROUPS for name in names.split()}


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"seadaq {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """A bench for series elastic actuators. Try: seadaq calibrate --sim --lockstep"""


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
        panel, place = COMMANDS[name]
        command = pkgutil.resolve_name(f"seadaq.cli.commands.{place.format(name)}")
        app.command(name, rich_help_panel=panel)(command)
    app(arguments, prog_name="seadaq")
