"""The messages of the stream and of the replay socket, and that socket's endpoint."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import msgpack

from seadaq.arrays import Rows

STREAM_FORMAT = 1

SAMPLES, EVENTS, STATUS = b"samples", b"events", b"status"
REPLAY, PING = b"replay", b"ping"
MALFORMED = (ValueError, TypeError, LookupError, OverflowError)


@dataclass(frozen=True)
class Samples:
    """Consecutive rows, and the index of the first in their run."""

    first: int
    rows: Rows
    units: dict[str, str]


class Event(dict[str, Any]):
    """Something that happened between two rows; `kind` says what."""


class Status(dict[str, Any]):
    """The daemon's present state."""


Message: TypeAlias = Samples | Event | Status


def pack(fields: dict[str, Any]) -> bytes:
    return msgpack.packb(fields, default=lambda value: value.tolist())


def unpack(payload: bytes) -> dict[str, Any]:
    """The map in `payload`; ValueError or TypeError for anything else."""
    fields = msgpack.unpackb(payload, strict_map_key=False)
    if not isinstance(fields, dict):
        raise ValueError("not a map")
    return fields


def default_replay(stream: str) -> str:
    """The replay socket's default endpoint: the next port, or the path with a suffix."""
    if not stream.startswith("tcp://"):
        return f"{stream}.replay"
    host, _, port = stream.rpartition(":")
    return f"{host}:{int(port) + 1}" if port.isdecimal() and int(port) else stream


def locate_replay(reached_at: str, stream: str, replay: str) -> str:
    """The replay endpoint of a daemon that bound `stream` and `replay`, from a subscriber's side.

    The daemon does not know the host name or tunnel by which it is reached, so the subscriber
    keeps its own host and the distance between the two ports.
    """
    if replay == default_replay(stream):
        return default_replay(reached_at)
    if not all(endpoint.startswith("tcp://") for endpoint in (reached_at, stream, replay)):
        return replay if reached_at.startswith("ipc://") else default_replay(reached_at)
    host, _, port = reached_at.rpartition(":")
    distance = int(replay.rpartition(":")[2]) - int(stream.rpartition(":")[2])
    return f"{host}:{int(port) + distance}"
