"""Puts the daemon together, and takes it apart so that the torque is zero on every way out."""

import contextlib
import threading
import time
from collections.abc import Callable
from typing import Self

from seadaq._cext.core import Loop
from seadaq.bench.loading import BenchFile
from seadaq.daemon.control_server import STOP_PATIENCE, ControlServer
from seadaq.daemon.control_socket import bound_control, control_path, listed_for_stop
from seadaq.daemon.device_connection import Pilot
from seadaq.daemon.operations import Call, Operations, Staging
from seadaq.daemon.publisher_thread import Feed
from seadaq.daemon.state import State
from seadaq.daemon.threads import Threads
from seadaq.errors import DeviceError, InputError, SeadaqError
from seadaq.loop.settings import tick_settings
from seadaq.stream.publisher import Publisher

_JOIN_PATIENCE = 10.0
_FIRST_ROWS_TIMEOUT = 2.0


class Daemon:
    def __init__(
        self,
        file: BenchFile,
        *,
        records: bool,
        scripted: bool = False,
        reset: bool = False,
        staging: Staging = contextlib.nullcontext,
    ) -> None:
        """A `scripted` daemon obeys `operations` alone, and in lockstep its time waits for them.

        With `reset`, any other daemon clears a standing fault before it takes commands.
        """
        bench = file.bench
        loop = Loop(tick_settings(bench), pauses=scripted)
        pilot = Pilot(bench, loop, self._on_connect, reset=reset)
        self.state = State(file, bench, loop, pilot, units=bench.units())
        self.threads = Threads(loop.tick)
        self._running: list[threading.Thread] = []
        with contextlib.ExitStack() as opened:
            control = control_path(bench)
            socket = opened.enter_context(bound_control(control))
            if bench.endpoints.control:
                opened.enter_context(listed_for_stop(control))
            publisher = opened.enter_context(
                Publisher(
                    name=bench.name,
                    stream=bench.endpoints.stream,
                    replay=bench.endpoints.replay,
                    rate=bench.device.rate,
                    units=self.state.units,
                )
            )
            self.state.endpoints = {
                "run": publisher.run,
                "stream": publisher.stream,
                "replay": publisher.replay,
                "control": f"ipc://{control}",
            }
            self.feed = Feed(self.state, publisher)
            self.operations = Operations(
                self.state, self.feed, self.threads, staging, records=records
            )
            obeyed = None if scripted else self.operations
            server = ControlServer(socket, self.state, self.feed, self.threads, obeyed)
            # The loop is the first to end, so that its last rows are still published.
            loop_ending = contextlib.ExitStack()
            opened.enter_context(loop_ending)
            self._start(loop_ending, "loop", pilot.run, pilot.leave)
            pilot.first_connection.result()
            if file.calibration_is_simulated and not self.state.simulated:
                raise InputError(
                    f"{bench.calibration} was measured on the simulator, and this device is not "
                    "one: take `calibration` out of the bench file, and measure the actuator"
                )
            self._start(opened, "feed", self.feed.run, self.feed.end)
            if not scripted:
                self._await_device_state(publisher)
            if reset and not scripted:
                try:
                    self.clear_fault(Call(loop.tick.stops))
                except SeadaqError as error:
                    self.feed.post("warning", f"--reset could not clear the fault: {error}")
            self._start(opened, "control", server.run, server.end)
            opened.callback(loop_ending.close)
            opened.callback(self.wind_down)
            self.close: Callable[[], None] = opened.pop_all().close

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def is_alive(self) -> bool:
        return self.threads.crash is None and all(thread.is_alive() for thread in self._running)

    def stop(self, *, now: bool = False) -> None:
        """Safe in a signal handler, since it takes no lock."""
        self.state.loop.tick.stop(now=now)

    def wind_down(self) -> None:
        """Ramp down, and wait until the device reports the motor off."""
        self.stop()
        self.feed.hurry()
        deadline = time.monotonic() + self.state.bench.limits.stop_time + STOP_PATIENCE
        while not self.state.is_limp and self.is_alive:
            if time.monotonic() > deadline:
                raise DeviceError("the device has not confirmed that the motor is off: check it")
            time.sleep(0.002)

    def clear_fault(self, call: Call) -> None:
        """Clear a standing fault, and say which it was."""
        if fault := self.state.fault:
            self.operations.reset(call)
            self.feed.post("warning", f"cleared an earlier fault: {fault['message']}")

    def _await_device_state(self, publisher: Publisher) -> None:
        """A fault that stood before the start is published ahead of the second row."""
        deadline = time.monotonic() + _FIRST_ROWS_TIMEOUT
        while publisher.rows_sent < 2 and not self.state.fault and time.monotonic() < deadline:
            self.feed.hurry()
            time.sleep(0.002)

    def _on_connect(self, warnings: list[str]) -> None:
        self.feed.post("setup")
        self.feed.post("device", f"connected to the {self.state.bench.device.driver} device")
        for warning in warnings:
            self.feed.post("warning", warning)

    def _start(
        self,
        opened: contextlib.ExitStack,
        name: str,
        run: Callable[[], None],
        end: Callable[[], None],
    ) -> None:
        self._running.append(thread := self.threads.start(name, run))
        opened.callback(thread.join, _JOIN_PATIENCE)
        opened.callback(end)
