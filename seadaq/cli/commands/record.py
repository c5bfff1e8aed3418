"""`seadaq record`"""

import math
import time
from pathlib import Path
from typing import Annotated

import typer

from seadaq.cli.options import WATCHING, JsonFlag
from seadaq.cli.output import print_result
from seadaq.cli.watching import StreamOption, interruption, say
from seadaq.errors import InputError
from seadaq.stream import DEFAULT_STREAM

PANEL = WATCHING
_BEAT_INTERVAL = 0.5


def command(
    stream: StreamOption = DEFAULT_STREAM,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the files go.")] = Path("runs"),
    continuous: Annotated[
        bool, typer.Option("--continuous", help="Also record all that lies between experiments.")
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
    with interruption() as interrupted:
        from seadaq.cli.progress import Commentary
        from seadaq.daemon.notify import notify
        from seadaq.daemon.realtime import give_way
        from seadaq.recorder.recorder import Recorder, require_writable

        require_writable(out)
        give_way()
        with (
            Recorder(stream, replay, out, continuous=continuous) as recorder,
            Commentary(quiet=as_json) as commentary,
        ):
            say(f"waiting for a daemon at {stream}; Ctrl-C ends")
            notify("READY=1")
            deadline, next_beat = time.monotonic() + duration, 0.0
            while not (interrupted.is_set() or time.monotonic() > deadline):
                commentary.follow(recorder.step())
                if time.monotonic() > next_beat:
                    notify("WATCHDOG=1")
                    next_beat = time.monotonic() + _BEAT_INTERVAL
                if count and commentary.experiments >= count:
                    break
            notify("STOPPING=1")
            commentary.follow(recorder.finish())
    nothing = "nothing was recorded: no experiment ran, and --continuous records without one"
    warnings = commentary.warnings if commentary.recordings else [nothing]
    if as_json or not commentary.recordings:
        result = {"recordings": commentary.recordings, "results": commentary.results}
        print_result(result, "", as_json=as_json, warnings=warnings)
