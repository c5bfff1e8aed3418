import math
import time
from pathlib import Path
from typing import Annotated

import typer

from seadaq.cli.options import JsonFlag, StreamOption
from seadaq.cli.output import print_result
from seadaq.cli.watching import catch_interrupts, show
from seadaq.errors import InputError
from seadaq.stream import DEFAULT_STREAM

_WATCHDOG_INTERVAL = 0.5


def command(
    stream: StreamOption = DEFAULT_STREAM,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the files go.")] = Path("runs"),
    continuous: Annotated[
        bool, typer.Option("--continuous", help="Also record the time between experiments.")
    ] = False,
    count: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="End after N experiments.")
    ] = None,
    duration: Annotated[float, typer.Option(metavar="S", help="End after S seconds.")] = math.inf,
    replay: Annotated[
        str | None,
        typer.Option(metavar="ENDPOINT", help="The replay socket. Default: found from the stream."),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Record each experiment of a running daemon, with live estimates, until Ctrl-C."""
    if not duration > 0:
        raise InputError(f"--duration should be above 0 s, and it is {duration:g}")
    with catch_interrupts() as interrupted:
        from seadaq.atomic_write import require_writable
        from seadaq.cli.progress import RecordingProgress
        from seadaq.daemon.notify import notify
        from seadaq.daemon.realtime import allow_preemption
        from seadaq.recorder.recorder import Recorder

        require_writable(out)
        allow_preemption()
        with (
            Recorder(stream, replay, out, continuous=continuous) as recorder,
            RecordingProgress(quiet=as_json) as progress,
        ):
            show(f"waiting for a daemon at {stream}; Ctrl-C ends")
            notify("READY=1")
            deadline, watchdog_due = time.monotonic() + duration, 0.0
            while not (interrupted.is_set() or time.monotonic() > deadline):
                progress.update(recorder.step())
                if time.monotonic() > watchdog_due:
                    notify("WATCHDOG=1")
                    watchdog_due = time.monotonic() + _WATCHDOG_INTERVAL
                if count and progress.experiments >= count:
                    break
            notify("STOPPING=1")
            progress.update(recorder.finish())
    nothing = "nothing was recorded: no experiment ran, and --continuous records without one"
    warnings = progress.warnings if progress.recordings else [nothing]
    if as_json or not progress.recordings:
        result = {"recordings": progress.recordings, "results": progress.results}
        print_result(result, "", as_json=as_json, warnings=warnings)
