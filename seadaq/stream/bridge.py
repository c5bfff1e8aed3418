"""The stream in the format of PlotJuggler's ZMQ subscriber: one flat map for each row."""

import contextlib

import msgpack
import numpy as np
import zmq

from seadaq.arrays import Rows
from seadaq.stream.messages import Event, Message, Samples
from seadaq.stream.sockets import bind, open_socket
from seadaq.stream.subscriber import Subscriber

_QUEUED_ROWS = 50_000


class Bridge(contextlib.ExitStack):
    """Call `step` in a loop. A message is the bench's name, the map, and the time as text."""

    def __init__(self, stream: str, to: str) -> None:
        super().__init__()
        self.rows = 0
        self._subscriber = self.enter_context(Subscriber(stream))
        self.callback((context := zmq.Context()).destroy)
        self._out = open_socket(context, zmq.PUB, sndhwm=_QUEUED_ROWS, linger=200)
        self._pack = msgpack.Packer().pack
        self._topic = b""
        self._last_time = self._time_offset = 0.0
        try:
            self.endpoint = bind(self._out, to, "bridge", "choose another with --to")
        except BaseException:
            self.close()
            raise

    def step(self) -> list[Message]:
        """Forward the rows that have arrived, and return every message."""
        arrived = self._subscriber.poll(0.05)
        for message in arrived:
            if isinstance(message, Samples):
                self._send(message.rows)
            elif isinstance(message, Event) and message["kind"] == "connected":
                self._topic = str(message["name"]).encode()
        return arrived

    def _send(self, rows: Rows) -> None:
        if not len(rows):
            return
        names = [name for name in rows.dtype.names or () if not np.isnan(rows[name]).all()]
        for row, time in zip(rows[names].tolist(), rows["time"].tolist(), strict=True):
            # A device that restarts counts from 0 again, and a plot's time must not go back.
            self._time_offset += max(self._last_time - time, 0)
            self._last_time = time
            self._out.send(self._topic, zmq.SNDMORE)
            self._out.send(self._pack(dict(zip(names, row, strict=True))), zmq.SNDMORE)
            self._out.send(b"%.6f" % (time + self._time_offset))
        self.rows += len(rows)
