"""The daemon's side of the stream, and of the replay socket, which accepts no commands."""

import contextlib
import time
import uuid
from dataclasses import dataclass, field
from typing import Any

import msgpack
import zmq

from seadaq.bench.layout import describe_layout
from seadaq.bench.signals import ROW
from seadaq.errors import DaemonError
from seadaq.stream import messages
from seadaq.stream.history import MAX_MESSAGE_ROWS, History
from seadaq.stream.messages import STREAM_FORMAT, default_replay, pack, unpack
from seadaq.stream.sockets import bind, open_socket

HISTORY_SECONDS = 30
MAX_REQUEST_BYTES = 65_536
MAX_RECORDERS = 32
MAX_SAVED = 1000
PING_INTERVAL = 0.1
_MAX_REQUESTS_PER_CALL = 64
_LAYOUT = describe_layout(ROW)
_MAX_MESSAGE_BYTES = MAX_MESSAGE_ROWS * ROW.itemsize
# Arithmetic on pyzmq's enumerations is slow.
_MORE, _EVENTS, _READABLE = int(zmq.SNDMORE), int(zmq.EVENTS), int(zmq.POLLIN)


@dataclass
class RecorderState:
    """What a registered recorder last reported."""

    address: bytes
    rows: int = 0
    """It has written, or had no need to write, this many of the run's rows."""
    sequence: int = -1
    failure: str | None = None
    left: bool = False
    saved: dict[int, str] = field(default_factory=dict)
    """The path of each finished recording, by its `take` number."""
    last_report_at: float = 0.0

    @property
    def is_active(self) -> bool:
        return not (self.failure or self.left)


class Publisher(contextlib.ExitStack):
    """Not thread safe, and never blocks on a subscriber."""

    def __init__(
        self, *, name: str, stream: str, replay: str | None, rate: float, units: dict[str, str]
    ) -> None:
        super().__init__()
        self.run = uuid.uuid4().hex
        self.recorders: dict[str, RecorderState] = {}
        self._envelope = {"format": STREAM_FORMAT, "name": name, "run": self.run}
        self.set_units(units)
        self._history = History(round(HISTORY_SECONDS * rate))
        self._pinged = 0.0
        self.callback((context := zmq.Context()).destroy)
        # The high-water marks bound the memory that a stalled peer can hold.
        limits = {"rcvhwm": 64, "maxmsgsize": MAX_REQUEST_BYTES}
        self._stream = open_socket(context, zmq.PUB, sndhwm=256, linger=500, **limits)
        self._replay = open_socket(context, zmq.ROUTER, sndhwm=16, linger=0, **limits)
        self._replay.setsockopt(zmq.ROUTER_MANDATORY, 1)
        try:
            self.stream = _bind(self._stream, stream, "stream")
            self.replay = _bind(self._replay, replay or default_replay(stream), "replay")
        except DaemonError:
            self.close()
            raise

    @property
    def rows_sent(self) -> int:
        return self._history.end.row

    def set_units(self, units: dict[str, str]) -> None:
        """Pack the constant fields of a batch once, since that costs more than its rows."""
        self._units = dict(units)
        fixed = self._envelope | {"dtype": _LAYOUT, "units": self._units}
        self._samples_head = msgpack.Packer().pack_map_header(len(fixed) + 3) + pack(fixed)[1:]

    def send_rows(self, rows: bytes) -> None:
        for start in range(0, len(rows), _MAX_MESSAGE_BYTES):
            batch = rows[start : start + _MAX_MESSAGE_BYTES]
            self._send(messages.SAMPLES, self._history.add_rows(self._samples_head, batch))

    def send_event(self, event: dict[str, Any]) -> int:
        """Send `event` after the rows so far, and return its sequence number."""
        at = self._history.end
        fields = event | self._envelope | {"sequence": at.sequence, "row": at.row}
        self._history.add_event(fields, payload := pack(fields))
        self._send(messages.EVENTS, payload)
        return at.sequence

    def send_status(self, status: dict[str, Any]) -> None:
        at = self._history.end
        place = {"sequence": at.sequence - 1, "stream": self.stream, "replay": self.replay}
        self._send(messages.STATUS, pack(status | self._envelope | place))

    def serve(self, timeout: float) -> None:
        """Wait up to `timeout` seconds for requests, answer them, and look for dead recorders."""
        if timeout > 0:
            self._replay.poll(round(1000 * timeout))
        self._answer_requests()
        if time.monotonic() - self._pinged >= PING_INTERVAL:
            self._pinged = time.monotonic()
            self._ping_recorders()

    def _send(self, topic: bytes, payload: bytes) -> None:
        self._stream.send(topic, _MORE)
        self._stream.send(payload)

    def _answer_requests(self) -> None:
        for _ in range(_MAX_REQUESTS_PER_CALL):
            if not int(self._replay.get(_EVENTS)) & _READABLE:
                return
            address, *frames = self._replay.recv_multipart()
            # Anyone who can reach the stream can write here, so invalid requests are dropped.
            with contextlib.suppress(*messages.MALFORMED):
                request = unpack(frames[0])
                if request["request"] == "replay":
                    self._replay_to(address, request)
                elif request["request"] == "report" and request["run"] == self.run:
                    self._handle_report(address, request)

    def _replay_to(self, address: bytes, request: dict[str, Any]) -> None:
        end = self._history.end
        first, last = request.get("first"), request.get("last", end.sequence)
        joining = first is None or request.get("run", self.run) != self.run
        if first is None or joining:
            # A new subscriber starts with the running experiment, as far back as that is kept.
            first, last = end.experiment["sequence"] if end.experiment else end.sequence, -1
        start, frames = self._history.since(int(first), int(last))
        head = self._envelope | start._asdict() | {"joining": joining}
        head |= {"latest": end.sequence - 1, "dtype": _LAYOUT, "units": self._units}
        reply = [address, messages.REPLAY, pack(head), *frames]
        with contextlib.suppress(zmq.ZMQError):
            self._replay.send_multipart(reply, zmq.DONTWAIT)

    def _handle_report(self, address: bytes, report: dict[str, Any]) -> None:
        name, failure = report["recorder"], report["failure"]
        if not isinstance(name, str) or not isinstance(failure, str | None):
            return
        rows, sequence, left = int(report["rows"]), int(report["sequence"]), bool(report["left"])
        saved = {int(take): str(path) for take, path in report["saved"]}
        if name not in self.recorders and len(self.recorders) >= MAX_RECORDERS:
            return
        state = self.recorders.setdefault(name, RecorderState(address))
        state.address, state.failure, state.left = address, failure, left
        state.last_report_at = time.monotonic()
        state.rows = min(rows, self.rows_sent)
        state.sequence = min(sequence, self._history.end.sequence - 1)
        state.saved |= saved
        for take in list(state.saved)[:-MAX_SAVED]:
            del state.saved[take]

    def _ping_recorders(self) -> None:
        """A paused recorder's connection stays open, and a dead one's is closed by its kernel."""
        closed = []
        for state in self.recorders.values():
            if not state.is_active or self._pinged - state.last_report_at < 1.5 * PING_INTERVAL:
                continue
            try:
                self._replay.send_multipart([state.address, messages.PING], zmq.DONTWAIT)
            except zmq.Again:
                continue
            except zmq.ZMQError:
                closed.append((state, state.address))
        if closed:
            # Its last report may have arrived together with the close.
            self._answer_requests()
        for state, address in closed:
            if state.address == address and state.is_active:
                state.failure = "its process ended or its connection closed"


def _bind(bound: zmq.Socket[bytes], endpoint: str, key: str) -> str:
    return bind(bound, endpoint, key, f"change endpoints.{key} in the bench file")
