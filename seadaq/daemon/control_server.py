"""The control thread. It takes `stop` and `status` itself, so that they never wait for work."""

import os
import threading
import time
from collections import deque
from typing import Any, NamedTuple

import msgpack
import zmq

from seadaq.daemon.command import Claim, Command
from seadaq.daemon.operations import Operations
from seadaq.daemon.peer import Peer
from seadaq.daemon.publisher_thread import Feed
from seadaq.daemon.requests import COMMANDS, carry_out
from seadaq.daemon.state import State
from seadaq.daemon.threads import Threads
from seadaq.errors import DaemonError, DeviceError, InputError, SeadaqError
from seadaq.stream.control import ERRORS

HEARTBEAT_INTERVAL = 0.2
WATCH_INTERVAL = 0.05
"""Seconds between two looks at the clients in command."""
MAX_WORKERS = 8
STOP_PATIENCE = 3.0
"""Seconds past `limits.stop_time` for which a stop waits for the device to confirm."""
_MAX_WAITING_STOPS = 256


class Caller(NamedTuple):
    envelope: list[bytes]
    id: int | None = None
    claim: Claim | None = None


class ControlServer:
    def __init__(
        self,
        socket: zmq.Socket[bytes],
        state: State,
        feed: Feed,
        threads: Threads,
        operations: Operations | None,
    ) -> None:
        """Without `operations`, a run of experiments is in charge, and only a stop may cut in."""
        self._socket, self._state, self._feed = socket, state, feed
        self._threads, self._operations = threads, operations
        self._workers = threading.BoundedSemaphore(MAX_WORKERS)
        self._replies: deque[tuple[Caller, dict[str, Any] | SeadaqError]] = deque()
        self._stops: deque[tuple[Caller, float]] = deque(maxlen=_MAX_WAITING_STOPS)
        self._command = Command(state)
        self._watch_due = 0.0
        self._bell = os.eventfd(0)
        self._is_ending = False

    def end(self) -> None:
        self._is_ending = True
        os.eventfd_write(self._bell, 1)

    def run(self) -> None:
        poller = zmq.Poller()
        poller.register(self._socket, zmq.POLLIN)
        poller.register(self._bell, zmq.POLLIN)
        while not self._is_ending:
            self._state.loop.heartbeat()
            interval = WATCH_INTERVAL if self._command.is_held else HEARTBEAT_INTERVAL
            ready = dict(poller.poll(2 if self._stops else round(1000 * interval)))
            if self._bell in ready:
                os.eventfd_read(self._bell)
            if self._socket in ready:
                self._take(self._socket.recv_multipart(copy=False))
            if time.monotonic() >= self._watch_due:
                self._watch_command()
            self._confirm_stops()
            while self._replies:
                self._send(*self._replies.popleft())

    def _take(self, frames: list[zmq.Frame]) -> None:
        caller = Caller([frame.bytes for frame in frames[:-1][:2]])
        try:
            fields = msgpack.unpackb(frames[-1].bytes)
        except (ValueError, TypeError):
            fields = None
        if isinstance(fields, dict) and isinstance(fields.get("id"), int):
            caller = caller._replace(id=fields["id"])
        if not isinstance(fields, dict) or fields.get("command") not in COMMANDS:
            problem = f"a request is a msgpack map whose `command` is one of {', '.join(COMMANDS)}"
            self._send(caller, InputError(problem))
        elif fields["command"] == "stop":
            self._stop(now=bool(fields.get("now")))
            patience = self._state.bench.limits.stop_time + STOP_PATIENCE
            self._stops.append((caller, time.monotonic() + patience))
        elif fields["command"] == "status":
            self._send(caller, self._state.status())
        elif fields["command"] == "release":
            self._command.release(Peer.sender_of(frames))
            self._send(caller, self._state.status() | {"warnings": []})
        elif self._operations is None:
            self._send(caller, DaemonError("`seadaq run --do` is in charge: only stop works"))
        else:
            self._start_work(self._operations, caller, Peer.sender_of(frames), fields)

    def _start_work(
        self, operations: Operations, caller: Caller, peer: Peer, fields: dict[str, Any]
    ) -> None:
        stops, keep = self._state.loop.tick.stops, fields.get("keep_command") is True
        try:
            claim = self._command.admit(peer, fields["command"], stops, keep=keep)
        except DaemonError as error:
            self._send(caller, error)
            return
        caller = caller._replace(claim=claim)
        if claim:
            self._watch_command()  # the sender may have died while its request was on the way
        if self._workers.acquire(blocking=False):
            self._threads.start("worker", lambda: self._work(operations, caller, fields, stops))
        else:
            self._send(caller, DaemonError(f"the daemon has its limit of {MAX_WORKERS} requests"))

    def _watch_command(self) -> None:
        self._watch_due = time.monotonic() + WATCH_INTERVAL
        if lost := self._command.find_lost():
            if (take := self._state.take) and not take.ended:
                take.reason = take.reason or f"it was told to stop, because {lost}"
            self._stop(now=False)
            self._feed.post("warning", f"{lost}, so the daemon stops")

    def _stop(self, *, now: bool) -> None:
        self._state.loop.tick.stop(now=now)
        self._feed.hurry()

    def _work(
        self, operations: Operations, caller: Caller, fields: dict[str, Any], stops: int
    ) -> None:
        reply: dict[str, Any] | SeadaqError
        try:
            reply = carry_out(operations, fields, stops)
            reply = self._state.status() | reply
        except SeadaqError as error:
            reply = error
        finally:
            self._workers.release()
        self._replies.append((caller, reply))
        os.eventfd_write(self._bell, 1)

    def _confirm_stops(self) -> None:
        while self._stops:
            caller, deadline = self._stops[0]
            if self._state.is_limp:
                self._watch_command()
                self._send(caller, self._state.status() | {"warnings": self._doubts()})
            elif time.monotonic() > deadline:
                problem = "the device has not confirmed that the motor is off: cut its supply"
                self._send(caller, DeviceError(problem))
            else:
                return
            self._stops.popleft()

    def _doubts(self) -> list[str]:
        if self._state.pilot.connected:
            return []
        return ["the device is not connected, so only its watchdog says that the motor is off"]

    def _send(self, caller: Caller, reply: dict[str, Any] | SeadaqError) -> None:
        if caller.claim:
            # Before the reply, after which the client may end.
            self._command.finish(caller.claim, succeeded=not isinstance(reply, SeadaqError))
        if isinstance(reply, dict):
            reply["in_command"] = self._state.in_command
        else:
            kinds = (name for name, kind in ERRORS.items() if isinstance(reply, kind))
            reply = {"error": str(reply), "kind": next(kinds, "daemon")}
        if caller.id is not None:
            reply["id"] = caller.id
        self._socket.send_multipart([*caller.envelope, msgpack.packb(reply)])
