"""Following the stream: every message once and in order, across gaps and daemon restarts."""

import contextlib
import sys
import time
from collections.abc import Iterator
from typing import Any

import zmq

from seadaq.errors import InputError
from seadaq.stream import DEFAULT_STREAM, messages
from seadaq.stream.history import Position
from seadaq.stream.messages import STREAM_FORMAT, Event, Message, Status, pack, unpack
from seadaq.stream.ordering import Ordering, decode
from seadaq.stream.sockets import open_socket

MAX_MESSAGE_BYTES = 16 * 2**20
RECONNECT_GRACE = 1.0
"""Seconds for which a closed connection may come back before the daemon counts as gone."""
REPLAY_TIMEOUT = 3.0
"""Seconds to wait for a replay socket that accepts no connection."""
_RETRY_INTERVAL = 0.5
_MAX_MESSAGES_PER_POLL = 64
_OPTIONS = {"rcvhwm": 256, "reconnect_ivl": 50, "maxmsgsize": MAX_MESSAGE_BYTES}
# Keepalives detect a machine that is off. For a paused daemon, its kernel answers them.
_OPTIONS |= {"tcp_keepalive": 1, "tcp_keepalive_idle": 10, "tcp_keepalive_intvl": 2}


class Subscriber(contextlib.ExitStack):
    """Besides the daemon's own events, it gives `connected`, `gap` and `disconnected`.

    It starts with the layout, as `Samples` of no rows, then the latest `setup`, and then the
    beginning of an experiment that is running.
    """

    def __init__(self, stream: str = DEFAULT_STREAM, replay: str | None = None) -> None:
        super().__init__()
        self.stream = stream
        self.run: str | None = None
        self._replay_given = replay
        self._replay_endpoint: str | None = None
        self._replaced_run: str | None = None
        self._ordering = Ordering()
        self._joined_at = -1
        self._last_request: tuple[object, float] = (None, 0.0)
        self._unreachable_since: float | None = None
        self._closed_since: float | None = None
        self._out: list[Message] = []
        self.callback((context := zmq.Context()).destroy)
        self._stream = open_socket(context, zmq.SUB, linger=0, **_OPTIONS)
        self._stream.subscribe(b"")
        self._monitor = self._stream.get_monitor_socket(
            zmq.EVENT_HANDSHAKE_SUCCEEDED | zmq.EVENT_DISCONNECTED
        )
        self.callback(self._stream.disable_monitor)
        self._replay = open_socket(context, zmq.DEALER, linger=500, immediate=1, **_OPTIONS)
        self._poller = zmq.Poller()
        for watched in (self._stream, self._monitor, self._replay):
            self._poller.register(watched, zmq.POLLIN)
        try:
            _connect(self._stream, stream)
            if replay:
                self._use_replay(replay)
        except InputError:
            self.close()
            raise

    @property
    def position(self) -> Position | None:
        """After the last message that `poll` gave; None while it catches up after joining."""
        position = self._ordering.position
        return position if position and position.sequence > self._joined_at else None

    def poll(self, timeout: float) -> list[Message]:
        """The messages that are ready, after waiting up to `timeout` seconds for any."""
        self._poller.poll(round(1000 * timeout))
        for frames in _ready(self._monitor):
            # pyzmq's own parser imports asyncio, which slows the recorder's start.
            closed = int.from_bytes(frames[0][:2], sys.byteorder) == zmq.EVENT_DISCONNECTED
            self._closed_since = (self._closed_since or time.monotonic()) if closed else None
        received = False
        handlers = {self._stream: self._handle_message, self._replay: self._handle_reply}
        for source, handle in handlers.items():
            for frames in _ready(source):
                received = True
                with contextlib.suppress(*messages.MALFORMED):
                    handle(frames)
        self._out += self._ordering.release()
        closed_for = time.monotonic() - (self._closed_since or time.monotonic())
        if closed_for > RECONNECT_GRACE and not received:
            self._end_run()
        self._request_missing()
        out, self._out = self._out, []
        return out

    def send(self, request: dict[str, Any]) -> bool:
        """Write to the replay socket; False if that is not connected."""
        try:
            self._replay.send(pack(request), zmq.DONTWAIT)
        except zmq.Again:
            return False
        return True

    def _use_replay(self, endpoint: str) -> None:
        if endpoint != self._replay_endpoint:
            if self._replay_endpoint:
                self._replay.disconnect(self._replay_endpoint)
            self._replay_endpoint = None
            _connect(self._replay, endpoint)
            self._replay_endpoint = endpoint

    def _unpack(self, payload: bytes) -> dict[str, Any]:
        """A message's fields. If it is from a new run of the daemon, the present run ends."""
        fields = unpack(payload)
        if fields["format"] > STREAM_FORMAT:
            raise InputError(
                f"the stream at {self.stream} has format {fields['format']}, and this seadaq "
                f"reads up to format {STREAM_FORMAT}: update seadaq on this machine"
            )
        run, name = str(fields["run"]), fields["name"]
        if run == self._replaced_run:
            raise ValueError("a late message of the previous run")
        if run != self.run:
            self._replaced_run = self.run
            self._end_run()
            self.run = run
            # The replay socket may be the first to reach a new daemon: restart the grace period.
            self._closed_since = self._closed_since and time.monotonic()
            self._out.append(Event(kind="connected", name=name, message=f"connected to {name}"))
        return fields

    def _handle_message(self, frames: list[bytes]) -> None:
        topic, payload = frames
        fields = self._unpack(payload)
        sequence = int(fields["sequence"])
        if topic == messages.STATUS:
            self._ordering.latest = max(self._ordering.latest, sequence)
            self._out.append(Status(fields))
            if not self._replay_given:
                bound = str(fields["stream"]), str(fields["replay"])
                self._use_replay(messages.locate_replay(self.stream, *bound))
        elif topic in (messages.SAMPLES, messages.EVENTS):
            self._ordering.add(sequence, decode(topic, fields))

    def _handle_reply(self, frames: list[bytes]) -> None:
        if frames[0] != messages.REPLAY:
            return
        head = self._unpack(frames[1])
        ordering = self._ordering
        if head["joining"] and ordering.position:
            # The answer to a repeated request, whose later start is not a gap.
            return
        if ordering.position is None:
            self._joined_at = int(head["latest"])
            self._out.append(decode(messages.SAMPLES, head | {"first": head["row"], "rows": b""}))
        ordering.latest = max(ordering.latest, int(head["latest"]))
        self._out += ordering.skip_to(Position(*(head[key] for key in Position._fields)))
        for topic, payload in zip(frames[2::2], frames[3::2], strict=True):
            fields = unpack(payload)
            ordering.add(int(fields["sequence"]), decode(topic, fields), replayed=True)

    def _request_missing(self) -> None:
        now = time.monotonic()
        request: dict[str, Any] = {"request": "replay"}
        if missing := self._ordering.missing:
            request |= {"run": self.run, "first": missing[0], "last": missing[1]}
        elif self._ordering.position:
            return
        subject = (self.run, request.get("first"))
        if subject == self._last_request[0] and now - self._last_request[1] < _RETRY_INTERVAL:
            return
        if self.send(request):
            self._last_request, self._unreachable_since = (subject, now), None
        elif self.run:
            self._unreachable_since = self._unreachable_since or now
            if now - self._unreachable_since > REPLAY_TIMEOUT:
                self._out += self._ordering.skip_gap()

    def _end_run(self) -> None:
        if self.run is None:
            return
        self._out += self._ordering.release()
        while rest := self._ordering.skip_gap():
            self._out += rest
        self._out.append(Event(kind="disconnected", message="the daemon has gone"))
        self.run, self._ordering, self._joined_at = None, Ordering(), -1
        self._last_request, self._unreachable_since = (None, 0.0), None


def _connect(connecting: zmq.Socket[bytes], endpoint: str) -> None:
    try:
        connecting.connect(endpoint)
    except zmq.ZMQError as error:
        raise InputError(
            f"{endpoint!r} is not an endpoint: write tcp://HOST:PORT or ipc://PATH, "
            f"such as {DEFAULT_STREAM}"
        ) from error


def _ready(source: zmq.Socket[bytes]) -> Iterator[list[bytes]]:
    with contextlib.suppress(zmq.Again):
        for _ in range(_MAX_MESSAGES_PER_POLL):
            yield source.recv_multipart(zmq.DONTWAIT)
