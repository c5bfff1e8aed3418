"""The `seadaq` command: turns errors into messages and exit statuses."""

import atexit
import gc
import getopt
import sys
from collections.abc import Sequence

from seadaq.cli.output import print_result, spell_out_signs
from seadaq.errors import InputError, SeadaqError


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    if arguments is None:
        atexit.register(gc.freeze)  # the last garbage collection takes up to 0.4 s, to no purpose
        spell_out_signs()
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    try:
        _run(arguments)
    except SystemExit as finished:
        return int(finished.code or 0)
    return 0


def _run(arguments: list[str]) -> None:
    try:
        if not _run_fast_stop(arguments):
            from seadaq.cli.app import run_command

            run_command(arguments)
    except SeadaqError as error:
        print_result({}, "", as_json="--json" in arguments, failure=error)
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}" if error.filename else str(error)
        print_result({}, "", as_json="--json" in arguments, failure=InputError(cause))


def _run_fast_stop(arguments: list[str]) -> bool:
    """Run a well-formed `stop` without waiting for typer to load. Returns whether it was one."""
    if arguments[:1] != ["stop"]:
        return False
    try:
        pairs, rest = getopt.getopt(arguments[1:], "", ["now", "json", "name=", "control="])
    except getopt.GetoptError:
        return False
    if rest:
        return False
    from seadaq.cli.stopping import stop

    given = dict(pairs)
    name, control = given.get("--name"), given.get("--control")
    stop(name, control, now="--now" in given, as_json="--json" in given)
    return True
