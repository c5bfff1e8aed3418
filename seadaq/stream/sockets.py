"""Opening and binding a ZeroMQ socket, with an error that says what to do."""

import socket
from pathlib import Path

import zmq

from seadaq.errors import DaemonError

_CONNECT_TIMEOUT = 5.0


def open_socket(
    context: zmq.Context[zmq.Socket[bytes]], kind: int, **options: int
) -> zmq.Socket[bytes]:
    """`options` are ZeroMQ's socket options, such as `linger`."""
    opened = context.socket(kind)
    for name, value in options.items():
        setattr(opened, name, value)
    return opened


def bind(bound: zmq.Socket[bytes], endpoint: str, purpose: str, remedy: str) -> str:
    """Returns the endpoint, with the port filled in if it was `*`."""
    failure = f"cannot open {endpoint} for the {purpose}"
    in_use = f"{failure}: it is in use; stop the program that uses it, or {remedy}"
    path = Path(endpoint.removeprefix("ipc://"))
    if endpoint.startswith("ipc://") and path.exists() and not path.is_socket():
        raise DaemonError(f"{failure}: that would delete the file {path}; {remedy}")
    # ZeroMQ would silently take over the ipc path of a running daemon.
    if endpoint.startswith("ipc://") and connect_error(str(path)) is None:
        raise DaemonError(in_use)
    try:
        bound.bind(endpoint.replace("//localhost:", "//127.0.0.1:"))
    except zmq.ZMQError as error:
        other = f"{failure}: {zmq.strerror(error.errno or 0).lower()}; {remedy}"
        raise DaemonError(in_use if error.errno == zmq.EADDRINUSE else other) from error
    return bound.getsockopt_string(zmq.LAST_ENDPOINT)


def connect_error(path: str) -> OSError | None:
    """Why a Unix socket accepts no connection. ZeroMQ would retry forever without saying why."""
    with socket.socket(socket.AF_UNIX) as probe:
        probe.settimeout(_CONNECT_TIMEOUT)
        try:
            probe.connect(path)
        except OSError as error:
            return error
    return None
