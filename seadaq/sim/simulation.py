"""The simulator's main loop, on the wall clock or in lockstep with the host."""

import contextlib
import importlib
import math
import os
import resource
import select
import signal
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from seadaq.atomic_write import write_file
from seadaq.bench.schema import Bench
from seadaq.errors import InputError
from seadaq.sim.devices.base import BaseDevice
from seadaq.sim.devices.sensor_board import SensorBoard, sensor_link
from seadaq.sim.injections import parse_happening
from seadaq.sim.scheduler import Agenda
from seadaq.sim.side_channel import SideChannel
from seadaq.sim.wire import Wire
from seadaq.sim.world import World

_NAP = 0.01
_FLUSH_INTERVAL = 0.05
_LONGEST_CATCH_UP = 0.05
_PRIORITY = 48
_LONGEST_SPIN_US = 500_000


class Simulation:
    def __init__(self, bench: Bench, link: Path, *, lockstep: bool, truth: Path | None) -> None:
        driver = bench.device.driver
        kind: type[BaseDevice] = importlib.import_module(f"seadaq.sim.devices.{driver}").Device
        if lockstep and not kind.supports_lockstep:
            raise InputError(f"a {driver} driver is polled on the wall clock: leave out --lockstep")
        if lockstep and bench.sensor_device:
            raise InputError("a [sensor_device] runs on the wall clock: leave out --lockstep")
        self._lockstep = lockstep
        with contextlib.ExitStack() as opened:
            self._side = SideChannel(link, self._answer)
            opened.callback(self._side.close)
            self._wire = Wire(link, bench.sim.seed)
            opened.callback(self._wire.unplug)
            # The file grows as the simulator runs, so only its empty start is written at once.
            self.kept_truth = write_file(truth, "") if truth and truth.is_file() else None
            self._world = World(bench, opened.enter_context(truth.open("w")) if truth else None)
            self._device = kind(bench, self._world, self._wire, lockstep=lockstep)
            self._device.boot()
            self._sensors: SensorBoard | None = None
            if bench.sensor_device:
                sensor_wire = Wire(sensor_link(link), bench.sim.seed)
                opened.callback(sensor_wire.unplug)
                self._sensors = SensorBoard(bench, self._world, sensor_wire)
            self._agenda = Agenda(self._device)
            self.close: Callable[[], None] = opened.pop_all().close
        self._ended = False

    def end(self, *_: object) -> None:
        self._ended = True

    def run(self, lifeline: int | None = None) -> None:
        """Run until `end`, or until the descriptor `lifeline` is readable."""
        if not self._lockstep:
            _take_priority()
        device, world = self._device, self._world
        due = start = flushed = time.monotonic()
        listened = False
        while not self._ended:
            in_step = self._lockstep and not self._blocks_handshake()
            waits = in_step and self._waits()
            paced = not (in_step and self._wire.has_host)
            now = time.monotonic()
            if now - flushed > _FLUSH_INTERVAL:
                world.flush()
                flushed = now
            if waits or (paced and now < start):
                self._listen(_NAP if waits else start - now, lifeline)
                listened = True
                continue
            if not listened:
                self._listen(0, lifeline)
            listened = False
            if world.tick >= self._agenda.next_tick:
                self._agenda.catch_up()
            if not device.follows_wall_clock:
                world.epoch = now - world.time
            device.hear(b"")
            device.tick()
            # After a stall it catches up gently, since a burst would make the host late.
            due = max(due + device.period, now - _LONGEST_CATCH_UP) if paced else now
            start = max(due, now + device.period / 2)

    def _blocks_handshake(self) -> bool:
        """A cable's fault lasts for ticks, so time must pass while it keeps the host out."""
        is_faulty = self._wire.to_host.is_faulty or self._wire.to_device.is_faulty
        return is_faulty and self._device.is_greeted

    def _waits(self) -> bool:
        if "unanswered" in self._world.conditions:
            return False
        if self._wire.has_host:
            return self._device.is_idle or self._device.awaits_answer
        return self._device.is_idle and self._wire.descriptor is not None

    def _listen(self, timeout: float, lifeline: int | None) -> None:
        wire, sensors = self._wire, self._sensors
        watched: list[Any] = [*self._side.sockets]
        watched += [wire.descriptor] if wire.has_host else []
        watched += [] if lifeline is None else [lifeline]
        watched += [sensors.wire.descriptor] if sensors and sensors.wire.has_host else []
        event = min(self._device.next_event, sensors.outbox.next_arrival if sensors else math.inf)
        ready = select.select(watched, [], [], max(0, min(timeout, event - time.monotonic())))[0]
        if (wire.descriptor in ready or not wire.has_host) and (data := wire.read()):
            self._device.hear(data)
        self._device.attend(time.monotonic())
        if sensors:
            sensors.attend(time.monotonic())
        for source in ready:
            if source == lifeline:
                self.end()
            elif not isinstance(source, int):
                self._side.serve(source)

    def _answer(self, request: dict[str, Any]) -> dict[str, Any]:
        if request:
            self._agenda.add(parse_happening(request))
        self._world.flush()
        return self._world.state() | self._device.state()


def _take_priority() -> None:
    """A real board does not wait for a processor. One that cannot keep up gives it back."""

    def give_back(*_: object) -> None:
        os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))

    signal.signal(signal.SIGXCPU, give_back)
    with contextlib.suppress(PermissionError, ValueError):
        resource.setrlimit(resource.RLIMIT_RTTIME, (_LONGEST_SPIN_US, resource.RLIM_INFINITY))
        os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(_PRIORITY))
