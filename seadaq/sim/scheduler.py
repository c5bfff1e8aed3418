"""Makes each happening happen at its tick, and ends those that last."""

import heapq
import itertools
import math

from seadaq.errors import InputError
from seadaq.sim import injections
from seadaq.sim.devices.base import BaseDevice
from seadaq.sim.injections import Happening, Lasting

MAX_WAITING = 100_000


class Agenda:
    def __init__(self, device: BaseDevice) -> None:
        self._device, self._world, self._wire = device, device.world, device.wire
        self._waiting: list[tuple[int, int, Happening]] = []
        self._lasting: list[tuple[float, Lasting]] = []
        self._order = itertools.count()
        self.next_tick: float = math.inf
        """At which `catch_up` has something to do."""

    def add(self, happening: Happening) -> None:
        place = getattr(happening, "place", None)
        if place is not None and place not in self._world.places:
            raise InputError(f"the bench has no {place} encoder")
        if len(self._waiting) + len(self._lasting) >= MAX_WAITING:
            raise InputError(f"the simulator already holds its limit of {MAX_WAITING} happenings")
        heapq.heappush(self._waiting, (happening.at or 0, next(self._order), happening))
        self.catch_up()

    def catch_up(self) -> None:
        tick = self._world.tick
        while self._waiting and self._waiting[0][0] <= tick:
            self._begin(heapq.heappop(self._waiting)[2], tick)
        self._lasting = [(end, each) for end, each in self._lasting if end > tick]
        lasting = [each for _, each in self._lasting]
        self._world.set_conditions(lasting)
        faults = [each for each in lasting if isinstance(each, injections.WireFault)]
        self._wire.to_host.set_faults(faults)
        self._wire.to_device.set_faults(faults)
        if "unplug" in self._world.conditions:
            self._wire.unplug()
        else:
            self._wire.plug()
        ends = [end for end, _ in self._lasting]
        self.next_tick = min([math.inf, *ends, *(at for at, *_ in self._waiting[:1])])

    def _begin(self, happening: Happening, tick: int) -> None:
        actuator = self._world.actuator
        match happening:
            case Lasting():
                self._lasting.append((tick + (happening.ticks or math.inf), happening))
            case injections.Mend():
                self._lasting.clear()
            case injections.ReversedEncoder():
                actuator.reverse_encoder(happening.place)
            case injections.EncoderJump():
                actuator.shift_encoder(happening.place, happening.counts)
            case injections.FixtureChange():
                actuator.plant.set_fixture(
                    happening.fixture, happening.amplitude, happening.frequency
                )
            case injections.DriverSetting():
                self._device.configure(happening.name, happening.value)
            case injections.BootText():
                self._device.say(happening.text.encode())
                if happening.kind == "reboot":
                    self._device.boot()
