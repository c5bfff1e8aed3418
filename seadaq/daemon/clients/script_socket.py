"""Accepts scripts' connections, and hands each to the loop thread."""

import contextlib
import math
import os
import socket
from typing import Any

import msgpack

from seadaq.bench.layout import describe_layout
from seadaq.bench.signals import ROW
from seadaq.daemon.state import State
from seadaq.loop.thresholds import MAX_LEASE


def accept_script(listener: socket.socket, state: State, refusal: str | None) -> None:
    with contextlib.suppress(OSError), listener.accept()[0] as connection:
        greeting = {"error": refusal} if refusal else _attach(connection, state)
        connection.send(msgpack.packb(greeting), socket.MSG_DONTWAIT)


def _attach(connection: socket.socket, state: State) -> dict[str, Any]:
    descriptor = os.dup(connection.fileno())
    if (number := state.loop.attach_script(descriptor)) is None:
        os.close(descriptor)
        return {"error": "the limit of 8 scripts is reached: close a Client that follows the ticks"}
    low, high = state.bench.limits.travel or (-math.inf, math.inf)
    return {
        "number": number,
        "plausible_rest": [2 * low - high, 2 * high - low],
        "dtype": describe_layout(ROW),
        "longest_lease": MAX_LEASE,
        "rate": state.bench.device.rate,
        "lockstep": bool(state.connection.device.get("lockstep")),
    }
