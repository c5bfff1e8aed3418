"""Binds the control socket: one daemon at a time, and open only to its owner and group."""

import contextlib
import fcntl
import hashlib
import os
import socket
import threading
from collections.abc import Iterator
from pathlib import Path

import zmq

from seadaq.bench.schema import Bench
from seadaq.errors import DaemonError
from seadaq.stream.control import LINK_SUFFIX, LOCK_SUFFIX, SCRIPT_SUFFIX, runtime_directory
from seadaq.stream.sockets import open_socket

MAX_REQUEST_BYTES = 256 * 1024
_UMASK = threading.Lock()  # the umask belongs to the whole process, which may run several daemons


def control_path(bench: Bench) -> Path:
    if bench.endpoints.control:
        return Path(bench.endpoints.control.removeprefix("ipc://")).absolute()
    return own_runtime_directory() / f"{bench.name}.sock"


def own_runtime_directory() -> Path:
    folder, remedy = runtime_directory(), "set XDG_RUNTIME_DIR to a folder of your own"
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise DaemonError(f"cannot create {folder} ({error.strerror})", remedy) from error
    # Whoever owns the folder could put a socket of their own in the daemon's place.
    if folder.stat().st_uid != os.getuid() and os.getuid() != 0:
        raise DaemonError(f"{folder} belongs to another user", remedy)
    return folder


@contextlib.contextmanager
def registered_for_stop(path: Path) -> Iterator[None]:
    """Let `seadaq stop` without options find the socket at `path`."""
    link = own_runtime_directory() / (hashlib.sha256(bytes(path)).hexdigest()[:16] + LINK_SUFFIX)
    try:
        link.unlink(missing_ok=True)
        link.symlink_to(path)
    except OSError as error:
        raise DaemonError(
            f"cannot create {link}, by which `seadaq stop` finds this daemon: {error.strerror}; "
            "set XDG_RUNTIME_DIR to a folder that you can write to"
        ) from error
    try:
        yield
    finally:
        link.unlink(missing_ok=True)


@contextlib.contextmanager
def bound_control(path: Path) -> Iterator[tuple[zmq.Socket[bytes], socket.socket]]:
    """The control socket, and beside it the one that accepts scripts."""
    remedy = "change endpoints.control or name in the bench file"
    script_path = path.with_name(path.name + SCRIPT_SUFFIX)
    for each in (path, script_path):
        if each.exists() and not each.is_socket():
            raise DaemonError(f"{each} exists and is not a socket: {remedy}")
    lock = path.with_name(path.name + LOCK_SUFFIX)
    with contextlib.ExitStack() as opened:
        opened.callback((context := zmq.Context()).destroy)
        limits = {"maxmsgsize": MAX_REQUEST_BYTES, "rcvhwm": 32, "sndhwm": 32}
        control = open_socket(context, zmq.ROUTER, linger=200, **limits)
        scripts = opened.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET))
        _UMASK.acquire()
        mask = os.umask(0o117)
        try:
            fcntl.flock(opened.enter_context(lock.open("a")), fcntl.LOCK_EX | fcntl.LOCK_NB)
            opened.callback(lock.unlink, missing_ok=True)
            control.bind(f"ipc://{path}")
            opened.callback(path.unlink, missing_ok=True)
            script_path.unlink(missing_ok=True)
            scripts.bind(str(script_path))
            opened.callback(script_path.unlink, missing_ok=True)
            scripts.listen()
            scripts.setblocking(False)
        except BlockingIOError as error:
            raise DaemonError(f"a daemon already runs at {path}: end it, or {remedy}") from error
        except (OSError, zmq.ZMQError) as error:
            raise DaemonError(
                f"cannot create {path}: {error.strerror or error}; {remedy}"
            ) from error
        finally:
            os.umask(mask)
            _UMASK.release()
        yield control, scripts
