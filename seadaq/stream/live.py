"""Live samples for a script."""

import time
import warnings
from collections.abc import Iterator

from seadaq.arrays import Rows
from seadaq.bench.layout import with_every_signal
from seadaq.errors import DaemonError
from seadaq.stream import DEFAULT_STREAM
from seadaq.stream.messages import Event, Samples
from seadaq.stream.subscriber import Subscriber


def live_samples(stream: str = DEFAULT_STREAM, *, timeout: float | None = 5.0) -> Iterator[Rows]:
    """Iterate over a running daemon's rows, until the daemon exits.

    A running experiment is given from its start. Rows that a slow loop has missed are fetched
    again, and a `RuntimeWarning` reports those that are too old for that.

    Parameters
    ----------
    stream : str
        `endpoints.stream` of the daemon's bench file.
    timeout : float or None
        Seconds without a message, after which `DaemonError` is raised. None waits forever.

    Yields
    ------
    numpy.ndarray
        Each batch of rows as it arrives: a structured array with a field for each signal.
    """
    with Subscriber(stream) as subscriber:
        waited = 0.0
        while timeout is None or waited <= timeout:
            began = time.monotonic()
            arrived = subscriber.poll(0.1)
            waited = 0.0 if arrived else waited + time.monotonic() - began
            for message in arrived:
                if isinstance(message, Samples) and len(message.rows):
                    yield with_every_signal(message.rows.copy())
                elif isinstance(message, Event) and message["kind"] == "gap":
                    warnings.warn(message["message"], RuntimeWarning, stacklevel=2)
                elif isinstance(message, Event) and message["kind"] == "disconnected":
                    return
    raise DaemonError(no_stream_message(stream, timeout))


def no_stream_message(stream: str, seconds: float) -> str:
    return (
        f"nothing came from {stream} for {seconds:g} s: start a daemon with `seadaq run`, "
        "or give the endpoints.stream of its bench file"
    )
