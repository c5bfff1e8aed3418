"""What the simulator asks of a device. A driver's is `device_NAME.Device`."""

import math
from typing import Any

from seadaq.bench.schema import Bench
from seadaq.errors import InputError
from seadaq.sim.wire import Wire
from seadaq.sim.world import World


class BaseDevice:
    supports_lockstep = False
    follows_wall_clock = False
    """Whether the world's time is the wall clock's; otherwise it counts ticks."""

    def __init__(self, bench: Bench, world: World, wire: Wire, *, lockstep: bool) -> None:
        self.bench, self.world, self.wire, self.lockstep = bench, world, wire, lockstep
        self.period = 1 / bench.device.rate
        """Seconds from one tick to the next."""

    @property
    def is_idle(self) -> bool:
        """In lockstep, whether time stands still because no host has started the samples."""
        return False

    @property
    def is_greeted(self) -> bool:
        """In lockstep, whether the host is shaking hands, and so answers no sample."""
        return False

    @property
    def awaits_answer(self) -> bool:
        """In lockstep, whether the host has still to answer a sample that reached it."""
        return False

    @property
    def next_event(self) -> float:
        """When, on the monotonic clock, `attend` has something to do between ticks."""
        return math.inf

    def attend(self, now: float) -> None:
        """Send what has had its time on the wire."""

    def configure(self, name: str, value: float) -> None:
        raise InputError(f"the simulated {self.bench.device.driver} device has no settings")

    def boot(self) -> None:
        """Start afresh, as after a power cut."""
        raise NotImplementedError

    def hear(self, data: bytes) -> None:
        """The host has written `data`, which has yet to pass the cable's faults."""
        if arrived := self.wire.to_device.carry(data, self.world.tick):
            self.receive(arrived)

    def say(self, data: bytes) -> bytes:
        """Send `data` through the cable's faults, and return what reached the host."""
        arrived = self.wire.to_host.carry(data, self.world.tick)
        return arrived[: self.wire.write(arrived)]

    def receive(self, data: bytes) -> None:
        raise NotImplementedError

    def tick(self) -> None:
        """Do one period's work, which ends in `world.advance`."""
        raise NotImplementedError

    def state(self) -> dict[str, Any]:
        """At least `enabled`."""
        raise NotImplementedError
