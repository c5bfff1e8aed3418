from typing import Annotated

import typer

from seadaq.cli.options import JsonFlag, StreamOption
from seadaq.cli.output import print_result
from seadaq.cli.watching import catch_interrupts, show, show_event
from seadaq.stream import DEFAULT_STREAM


def command(
    stream: StreamOption = DEFAULT_STREAM,
    to: Annotated[
        str, typer.Option(metavar="ENDPOINT", help="Where PlotJuggler connects.")
    ] = "tcp://127.0.0.1:9872",
    as_json: JsonFlag = False,
) -> None:
    """Forward the stream to PlotJuggler, until Ctrl-C."""
    from seadaq.stream.bridge import Bridge
    from seadaq.stream.messages import Event

    with catch_interrupts() as interrupted, Bridge(stream, to) as bridge:
        show(f"in PlotJuggler, start ZMQ Subscriber with protocol msgpack on {bridge.endpoint}")
        show(f"waiting for a daemon at {stream}; Ctrl-C ends")
        while not interrupted.is_set():
            for message in bridge.step():
                if isinstance(message, Event):
                    show_event(message)
    print_result({"rows": bridge.rows}, f"passed on {bridge.rows:,} rows", as_json=as_json)
