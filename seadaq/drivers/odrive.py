"""The handshake with an ODrive that has firmware 0.5.4 or later."""

import math
import re
from collections.abc import Iterator
from typing import Any

from seadaq._cext.core import ODRIVE_QUERIES, ODriveLink, Transport
from seadaq.bench.schema import Bench
from seadaq.drivers.polled import PolledDriver
from seadaq.errors import DeviceError, InputError, WarningText

_IDLE, _CLOSED_LOOP = 1, 8
_OLDEST, _NEWEST = (0, 5, 4), (0, 6)
# Feedback has no status, so each poll also asks the next of these.
_STATUS_ROTATION = "state errors state uptime state temperature state encoder_errors"
# After a larger step in °C the next poll asks again, so that a spike stays in one row.
_TEMPERATURE_STEP = 5
_OLD_ERRORS = {
    0x1: "it cannot enter closed loop, so calibrate the motor and encoder", 0x40: "motor error",
    0x100: "encoder error", 0x200: "controller error, such as overspeed", 0x800: "watchdog",
    0x1000: "endstop", 0x2000: "endstop", 0x4000: "emergency stop", 0x40000: "too hot",
}  # fmt: skip
_NEW_ERRORS = {
    0x1: "starting", 0x2: "system error", 0x4: "timing error", 0x8: "no position estimate",
    0x10: "bad configuration", 0x20: "gate driver fault", 0x40: "missing input",
    0x100: "over-voltage", 0x200: "under-voltage", 0x400: "bus over-current",
    0x800: "regenerative over-current", 0x1000: "current limit", 0x2000: "motor too hot",
    0x4000: "inverter too hot", 0x8000: "overspeed", 0x10000: "position limit",
    0x1000000: "watchdog", 0x2000000: "emergency stop", 0x4000000: "spinout",
    0x8000000: "brake resistor disarmed", 0x10000000: "thermistor disconnected",
    0x40000000: "calibration error",
}  # fmt: skip


class ODrive(PolledDriver, ODriveLink):
    _is_old = False  # whether the firmware is 0.5

    def __init__(self, bench: Bench, transport: Transport) -> None:
        self.axis = axis = bench.device.address
        if axis > 1:
            raise InputError(f"device.id is {axis}, and an ODrive's motor is on axis 0 or 1")
        inputs = bench.encoders.inputs((f"axis{axis}", f"axis{1 - axis}"))
        self._encoder_axes = [None if each is None else each ^ axis for each in inputs]
        super().__init__(bench, transport)
        self.sign, self.temperature_step = bench.device.torque_sign, _TEMPERATURE_STEP
        self.status_rotation = [ODRIVE_QUERIES[name] for name in _STATUS_ROTATION.split()]

    def explain_code(self, code: int) -> str:
        known = _OLD_ERRORS if self._is_old else _NEW_ERRORS
        names = ", ".join(name for bit, name in known.items() if code & bit) or "unknown"
        return f"ODrive error {code:#x}: {names}; dump_errors in odrivetool says more"

    def prepare(self) -> dict[str, Any]:
        axis = f"axis{self.axis}"
        # Without a checksum, because 0.5.2 does not end a reply that has one.
        version = tuple(
            int(self.request(f"r fw_version_{part}\n".encode(), re.compile(rb"\d+").match)[0])
            for part in ("major", "minor", "revision")
        )
        firmware = ".".join(map(str, version))
        if version < _OLDEST:
            raise DeviceError(
                f"the ODrive has firmware {firmware}, and seadaq needs 0.5.4 or later, since older "
                "ones can accept a watchdog that never expires",
                "update it with odrivetool dfu",
            )
        self._is_old = version < _NEWEST
        self.watchdog_error, self.encoder_error = (0x800, 0x100) if self._is_old else (0x1000000, 0)
        state = self._read(f"{axis}.current_state", f"c {self.axis} 0")
        if math.isnan(state):
            raise DeviceError(f"the ODrive has no {axis}", "check device.id")
        if state not in (_IDLE, _CLOSED_LOOP):
            raise DeviceError(
                f"the ODrive is busy in state {state:g}", "let its calibration finish"
            )
        self._write(f"{axis}.controller.config.input_mode", 1, f"w {axis}.requested_state 1")
        self._write(f"{axis}.config.watchdog_timeout", self.watchdog)
        self._write(f"{axis}.config.enable_watchdog", 1, f"u {self.axis}")
        errors = f"{axis}.error" if self._is_old else f"{axis}.active_errors"
        if math.isnan(active := self._read(errors)):
            raise DeviceError(f"the ODrive, with firmware {firmware}, has no {errors}")
        warnings = list(self._setting_warnings(axis))
        # Firmware 0.6 keeps a past error only here.
        reason = 0 if self._is_old else self._read(f"{axis}.disarm_reason")
        code = (int(active) | (0 if math.isnan(reason) else int(reason))) & ~self.watchdog_error
        if version[:2] > _NEWEST:
            warnings.append(WarningText(f"ODrive firmware {firmware} is newer than seadaq knows"))
        self._set_up_queries(axis, errors)
        # An old encoder error would fail every poll, so clear it. The caller latches `fault`.
        self._read(errors, "sc")
        return {
            "firmware": firmware,
            "watchdog": self.watchdog,
            "on_watchdog": "coasts",
            **self.uptime_facts(self._read("system_stats.uptime")),
            "fault": ("driver_code", code, 0) if code else None,
            "warnings": warnings,
        }

    def parse(self, line: bytes) -> tuple[float, ...] | None:
        """The numbers in a reply: empty for an unknown property, and None if it is not a reply."""
        if line.startswith((b"invalid property", b"not implemented")):
            return ()
        return tuple(self.decode(line)) or None

    def _set_up_queries(self, axis: str, errors: str) -> None:
        paths = {"state": f"{axis}.current_state", "uptime": "system_stats.uptime"}
        paths |= {"errors": errors, "temperature": f"{axis}.motor.fet_thermistor.temperature"}
        paths["disarm_reason"] = f"{axis}.disarm_reason"
        for index, (place, encoder) in enumerate(self.bench.encoders.fitted.items()):
            if (source := self._encoder_axes[index]) is None:
                continue
            counts = self._read(f"axis{source}.encoder.config.cpr")
            if math.isnan(counts) and (source != self.axis or not encoder.counts_per_turn):
                raise DeviceError(
                    f"the ODrive cannot read encoders.{place} on axis{source}",
                    'put it on a [sensor_device], with source = "sensor.encoder0"',
                )
            self.set_encoder(index, source, encoder.counts_per_turn or counts, single_turn=False)
            self.set_query(ODRIVE_QUERIES["first_shaft"] + index, b"f %d" % source)
            if source != self.axis:
                paths["encoder_errors"] = f"axis{source}.encoder.error"
        for name, path in paths.items():
            if not math.isnan(self._read(path)):
                self.set_query(ODRIVE_QUERIES[name], f"r {path}".encode())

    def _setting_warnings(self, axis: str) -> Iterator[WarningText]:
        """A warning for each setting that changes or cuts the torque without a command."""
        limits, read, control = self.bench.limits, self._read, f"{axis}.controller.config"
        motor = f"{axis}.motor.config" if self._is_old else f"{axis}.config.motor"
        limit, top_speed = read(f"{control}.vel_limit"), limits.motor_speed or math.inf
        if read(f"{control}.enable_torque_mode_vel_limit") == 1:
            self.speed_limit, self.speed_gain = limit, read(f"{control}.vel_gain")
            onset = (limit - limits.motor_torque / max(self.speed_gain, 1e-9)) * math.tau
            if onset < top_speed:
                yield WarningText(
                    f"the ODrive reduces the torque above {max(onset, 0):.4g} rad/s",
                    f"set {control}.enable_torque_mode_vel_limit to 0, and use limits.motor_speed",
                )
        trip = limit * read(f"{control}.vel_limit_tolerance") * math.tau
        if trip < top_speed and read(f"{control}.enable_overspeed_error") == 1:
            yield WarningText(
                f"the ODrive faults above {trip:.4g} rad/s", f"raise {control}.vel_limit"
            )
        if (constant := read(f"{motor}.torque_constant")) == 0.04:
            yield WarningText(
                f"{motor}.torque_constant is the factory's 0.04 Nm/A, which scales every torque",
                "set it to 8.27 divided by the motor's Kv",
            )
        clamps = {f"{motor}.current_lim": constant, f"{motor}.torque_lim": 1}
        if not self._is_old:
            soft = f"{axis}.config.torque_soft"
            clamps = {f"{motor}.current_soft_max": constant, f"{soft}_max": 1, f"{soft}_min": -1}
        for path, scale in clamps.items():
            if (clamp := read(path) * scale) < limits.motor_torque:
                yield WarningText(
                    f"the ODrive clamps at {clamp:.4g} Nm, below limits.motor_torque = "
                    f"{limits.motor_torque:g} Nm",
                    f"widen {path}",
                )
        if read(f"{motor}.motor_type") == 2:
            yield WarningText(
                f"{motor}.motor_type is gimbal, so the ODrive controls voltage and not torque"
            )
        cogging = f"{axis}.config.anticogging.enabled"
        if self._is_old and read(f"{axis}.controller.anticogging_valid") == 1:
            cogging = f"{control}.anticogging.anticogging_enabled"
        if read(cogging) == 1:
            yield WarningText(f"the ODrive adds cogging compensation to every torque ({cogging})")

    def _read(self, path: str, first: str | None = None) -> float:
        """A property, or NaN if this firmware has none of that name. `first` is sent before."""
        lines = [self.encode(line.encode()) for line in (first, f"r {path}") if line]
        values = self.request(b"".join(lines), self.parse)
        return values[0] if values else math.nan

    def _write(self, path: str, value: float, first: str | None = None) -> None:
        if first:
            self._read(path, first)
        found = self._read(path, f"w {path} {value:g}")
        if not math.isclose(found, value, abs_tol=1e-6, rel_tol=1e-5):
            raise DeviceError(
                f"the ODrive reads {path} back as {found:g}, not {value:g}", "update its firmware"
            )
