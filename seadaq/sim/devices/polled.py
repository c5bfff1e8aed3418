"""The base of the emulators that answer lines of text: wire delay, time and settings."""

import math
import re
from typing import Any, ClassVar

from seadaq.bench.schema import Bench
from seadaq.errors import InputError
from seadaq.sim.devices.base import Emulator
from seadaq.sim.devices.tx_queue import UART_BITS, TxQueue
from seadaq.sim.wire import Wire
from seadaq.sim.world import World

_USB_BYTE_TIME = 1e-6
_CONTROL_PERIOD = 0.001
_LONGEST_LINE = 256

# Failures that no setting of a real driver causes. `driver_setting` switches them on.
QUIRKS = {
    "quirk.absent": 0.0,
    "quirk.ignores_stop": 0.0,
    "quirk.speed_scale": 1.0,
    "quirk.temperature_spike": 0.0,
    "quirk.encoder_invalid": 0.0,
    "quirk.watchdog_dead": 0.0,
}


class PolledEmulator(Emulator):
    """The plant follows the clock, and is read at the instant when a request has arrived."""

    follows_clock = True
    default_wire: ClassVar[str]
    line_ends: ClassVar[re.Pattern[bytes]] = re.compile(rb"[\r\n]")

    def __init__(self, bench: Bench, world: World, wire: Wire, *, lockstep: bool) -> None:
        super().__init__(bench, world, wire, lockstep=lockstep)
        self.on_uart = (bench.sim.wire or self.default_wire) == "uart"
        self.encoders = list(bench.encoders.fitted.values())
        self.totals = [float(count) for count in world.counts()]  # each encoder's count, unwrapped
        self.settings = QUIRKS | self.saved_settings()
        self._saved = dict(self.settings)
        self.record: dict[str, Any] = {"watchdog_trips": 0, "enabled_with": []}
        self.booted_at = 0.0
        self._tx_queue = TxQueue()
        self._line = b""
        self._received_until = -math.inf
        world.epoch = world.now()

    def saved_settings(self) -> dict[str, float]:
        """The driver's configuration, as its page in the manual recommends."""
        raise NotImplementedError

    def answer(self, line: bytes) -> bytes:
        """Execute one line, and return the reply if there is one."""
        raise NotImplementedError

    def control(self, duration: float) -> float:
        """Run the firmware for `duration`, and return the torque at the motor meanwhile."""
        raise NotImplementedError

    @property
    def enabled(self) -> bool:
        raise NotImplementedError

    @property
    def is_replying(self) -> bool:
        """Whether an earlier reply is still on its way."""
        return self._tx_queue.busy_until > self._received_until

    @property
    def is_idle(self) -> bool:
        return not (self.enabled or self.world.torque)

    @property
    def next_event(self) -> float:
        if not self.world.sample_sensors:
            return self._tx_queue.next_arrival
        # Just after the sensor device's sample, so that running until then includes it.
        return min(self._tx_queue.next_arrival, self.world.epoch + self.world.sensors_due + 1e-6)

    def boot(self) -> None:
        self.settings, self.booted_at, self._line = dict(self._saved), self.world.time, b""

    def configure(self, name: str, value: float) -> None:
        if name not in self._saved:
            raise InputError(f"the emulated {self.bench.device.driver} has no setting '{name}'")
        self._saved[name] = self.settings[name] = value

    def speeds(self) -> list[float]:
        """Each encoder's speed in counts a second, as the driver reports it."""
        return [speed * self.settings["quirk.speed_scale"] for speed in self.world.speeds()]

    def read_temperature(self) -> float:
        """A spike affects one reading only."""
        spike = self.settings["quirk.temperature_spike"]
        self.configure("quirk.temperature_spike", 0.0)
        return self.world.temperature + spike

    def receive(self, data: bytes) -> None:
        self._received_until = max(self._received_until, self.world.now())
        *lines, rest = self.line_ends.split(data)
        for piece in lines:
            line, self._line = self._line + piece, b""
            self._received_until += self._wire_time(len(piece) + 1)
            self._run_until(self._received_until)
            if 0 < len(line) < _LONGEST_LINE and (reply := self.answer(line)):
                self._tx_queue.post(reply, self._received_until, self._wire_time(len(reply)))
        self._line = (self._line + rest)[:_LONGEST_LINE]

    def service(self, now: float) -> None:
        if self.world.sample_sensors:
            self._run_until(now)
        self.to_host(self._tx_queue.arrived(now))

    def tick(self) -> None:
        self._run_until(self.world.now())
        self.world.count_tick(self.control(0))

    def state(self) -> dict[str, Any]:
        return {"enabled": self.enabled, **self.record}

    def _wire_time(self, count: int) -> float:
        return count * (UART_BITS / self.bench.device.baud if self.on_uart else _USB_BYTE_TIME)

    def _run_until(self, instant: float) -> None:
        world = self.world
        while (left := instant - world.epoch - world.time) > 1e-9:
            step = min(left, _CONTROL_PERIOD)
            world.run(self.control(step), step)
            counts, speeds = world.counts(), world.speeds()
            for index, encoder in enumerate(self.encoders):
                ahead = self.totals[index] + speeds[index] * step - counts[index]
                self.totals[index] = counts[index] + ahead - math.remainder(ahead, encoder.wraps_at)
