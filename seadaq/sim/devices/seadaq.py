"""A board that runs the real device core of our own protocol."""

import secrets
import time
from typing import Any

from seadaq._cext import plant as codec
from seadaq._cext.plant import DeviceCore
from seadaq.bench.tables.hardware import MAX_RATE
from seadaq.sim.devices.base import BaseDevice
from seadaq.sim.devices.tx_queue import UART_BITS, Outbox

_FAULTS = {"emergency_stop": "emergency_stop", "driver_fault": "driver", "sensor_fault": "sensor"}
_HEADROOM = 4
"""The board's own clamp, over `limits.motor_torque`."""


class Device(BaseDevice):
    supports_lockstep = True

    def boot(self) -> None:
        device = self.bench.device
        self._to_torque = device.torque_sign * (device.torque_constant or 1.0)
        self._is_swapped = any(
            encoder.source == f"encoder{1 - index}"
            for index, encoder in enumerate(self.bench.encoders.fitted.values())
        )
        features = ["motor", "load_cell", "measured", "temperature"]
        features += ["amps"] * bool(device.torque_constant) + ["lockstep"] * self.lockstep
        self._core = DeviceCore(
            boot_id=secrets.randbits(32),
            features=features,
            max_rate=MAX_RATE,
            max_command=_HEADROOM * self.bench.limits.motor_torque / abs(self._to_torque),
            load_cell_scale=self.world.actuator.load_cell_scale,
            # A sample's tick is then the world's, until a reboot.
            first_tick=2**32 - 1,
        )
        # These read the cable as each end does, to tell which samples arrive and are answered.
        self._host_view, self._answers = codec.Decoder(), codec.Decoder()
        self._awaited: int | None = None
        self._last_heard: int | None = None
        self._newest = self._sent = self._delivered = 0
        on_uart = self.bench.sim.wire == "uart" and not self.lockstep
        self._byte_time = UART_BITS / device.baud if on_uart else 0
        self._inward, self._outward = Outbox(), Outbox()
        self._send()

    @property
    def is_idle(self) -> bool:
        return self._core.rate == 0

    @property
    def is_greeted(self) -> bool:
        return self._last_heard == codec.HELLO

    @property
    def awaits_answer(self) -> bool:
        return self._awaited is not None

    def hear(self, data: bytes) -> None:
        if self.lockstep and data:
            for kind, tick in self._answers.skim(data):
                self._last_heard = kind
                if kind == codec.CONFIGURE or (kind != codec.HELLO and tick == self._awaited):
                    self._awaited = None
        super().hear(data)

    @property
    def next_event(self) -> float:
        return min(self._inward.next_arrival, self._outward.next_arrival)

    def attend(self, now: float) -> None:
        if self._byte_time:
            self._obey(self._inward.arrived(now))
            self.say(self._outward.arrived(now))

    def receive(self, data: bytes) -> None:
        if self._byte_time:
            self._inward.post(data, time.monotonic(), len(data) * self._byte_time)
        else:
            self._obey(data)

    def _obey(self, data: bytes) -> None:
        self._core.receive(data)
        if self._core.sent:
            self._send()

    def tick(self) -> None:
        world, core = self.world, self._core
        self.period = 1 / (core.rate or self.bench.device.rate) / world.clock_rate
        counts = world.counts()
        core.tick(
            counts[::-1] if self._is_swapped else counts,
            round(world.actuator.load_cell() / world.actuator.load_cell_scale),
            world.measured_torque / self._to_torque,
            world.temperature,
            self._standing_fault() if world.conditions else None,
        )
        self._sent += bool(core.sent)
        self._send()
        world.advance(core.command * self._to_torque + 0.0, self.period)

    def state(self) -> dict[str, Any]:
        state: dict[str, Any] = {"enabled": self._core.enabled, "samples_sent": self._sent}
        state |= {"torque_limit": abs(self._core.limit * self._to_torque)}
        if self.lockstep:
            state |= {"samples_delivered": self._delivered, "awaits_answer": self.awaits_answer}
        return state

    def _standing_fault(self) -> str | None:
        standing = (fault for kind, fault in _FAULTS.items() if kind in self.world.conditions)
        return next(standing, None)

    def _send(self) -> None:
        frames = bytes(self._core.sent)
        self._core.sent.clear()
        if self._byte_time and frames:
            self._outward.post(frames, time.monotonic(), len(frames) * self._byte_time)
        else:
            self.say(frames)

    def say(self, data: bytes) -> bytes:
        arrived = super().say(data)
        if self.lockstep:
            if not self.wire.has_host:
                self._awaited = None
            for kind, tick in self._host_view.skim(arrived):
                if kind == codec.SAMPLE and (tick != self._newest or not self._delivered):
                    self._awaited = self._newest = tick
                    self._delivered += 1
        return arrived
