"""The handshake with a moteus: its firmware, watchdog, encoder slots and settings."""

import math
import struct
from collections.abc import Iterator
from typing import Any

from seadaq._cext.core import MoteusLink, Transport
from seadaq.bench.schema import Bench
from seadaq.drivers.polled import PolledDriver
from seadaq.errors import DeviceError, InputError, WarningText

# Registers. Each encoder slot has a position and a velocity.
_MODE, _CODE, _WATCHDOG, _SLOTS, _CLOCK = 0x00, 0x0F, 0x27, 0x50, 0x70
_FIRMWARE, _REGISTER_MAP = 0x101, 0x102
_FAULT_MODE = 1
# Firmware interfaces: the first that scales the integrator, and the last whose source was read.
_OLDEST, _NEWEST, _NEWEST_MAP = 0x000107, 0x0101FF, 5
# Enough to read the longest answer that another program may have left in the console.
_CONSOLE_POLLS = 2000
_ON_WATCHDOG: dict[float, str] = {10: "holds its position", 12: "damps", 15: "brakes"}
_CODES = {
    32: "calibration found no magnet", 33: "the gate driver failed, often from a weak supply",
    34: "over-voltage", 35: "an encoder failed", 36: "the motor is not calibrated",
    37: "PWM overrun", 38: "too hot",
    39: "it started outside servopos.position_min and servopos.position_max", 40: "under-voltage",
    41: "its configuration changed", 42: "no commutation angle", 43: "no output position",
    44: "the gate driver could not be enabled", 46: "timing violation",
    47: "servo.bemf_feedforward is set", 48: "its position bounds are invalid",
    49: "servo.fault_position_error was exceeded", 50: "servo.fault_velocity_error was exceeded",
}  # fmt: skip


class Moteus(PolledDriver, MoteusLink):
    def __init__(self, bench: Bench, transport: Transport) -> None:
        self._slots = bench.encoders.inputs(bench.device.spec.encoder_inputs)
        super().__init__(bench, transport)
        if bench.device.id == 0:
            raise InputError("device.id is 0, and a moteus has an id from 1 to 127")
        self.servo, self._console = bench.device.address, b""
        slots = [bytes([0x1E, _SLOTS + 2 * slot]) for slot in self._slots[::-1] if slot is not None]
        status = b"\x11\x00\x1f\x01\x11\x0f"  # mode; position, velocity and torque; code
        validity, temperature_and_clock = b"\x11\x58", b"\x15\x0e\x19\x70"
        reads = [status, *slots[:1], validity, *slots[1:], temperature_and_clock]
        self.set_poll_reads(b"".join(reads))

    def explain_code(self, code: int) -> str:
        return f"moteus fault {code}: {_CODES.get(code, 'see its register reference')}"

    def no_reply_error(self, received: bytes) -> DeviceError:
        if not received.startswith(b"OK"):
            return super().no_reply_error(received)
        return DeviceError(
            f"the adapter works, but no moteus with id {self.servo} answers",
            "check its power, the CAN cable and its termination, and device.id",
        )

    def prepare(self) -> dict[str, Any]:
        # The stop that follows clears a fault, and the caller must still latch it.
        before = self._transact(b"\x11\x00\x11\x0f", _MODE, _CODE)
        stop_and_set = b"\x01\x00\x00\x0d\x27" + struct.pack("<f", self.watchdog)
        found = self._transact(
            stop_and_set + b"\x1d\x27\x1a\x81\x02", _WATCHDOG, _FIRMWARE, _REGISTER_MAP
        )
        version = int(found[_FIRMWARE])
        firmware = f"{version >> 16}.{version >> 8 & 255}.{version & 255}"
        if version < _OLDEST:
            raise DeviceError(
                f"the moteus has firmware interface {firmware}, and seadaq needs 0.1.7 (May 2024) "
                "or later",
                "update it with moteus_tool --flash",
            )
        if found[_REGISTER_MAP] > _NEWEST_MAP:
            raise DeviceError(
                f"the moteus has register map {found[_REGISTER_MAP]:g}, and this seadaq knows "
                f"{_NEWEST_MAP}",
                "upgrade seadaq",
            )
        if not math.isclose(found[_WATCHDOG], self.watchdog, rel_tol=1e-3):
            raise DeviceError(
                f"the moteus reads its watchdog back as {found[_WATCHDOG]:g} s, not "
                f"{self.watchdog:g} s",
                "update its firmware",
            )
        self._clear_console()
        ratio = self._setting("motor_position.rotor_to_output_ratio")
        if not ratio > 0:
            raise DeviceError("the moteus does not give its motor_position.rotor_to_output_ratio")
        sign = -1 if self._setting("motor_position.output.sign") < 0 else 1
        self.to_command = sign * self.bench.device.torque_sign / ratio
        self.max_torque = self.bench.limits.motor_torque / ratio
        self._set_up_encoders()
        action = _ON_WATCHDOG.get(self._setting("servo.timeout_mode"), "coasts")
        warnings = list(self._setting_warnings(ratio, action))
        if version > _NEWEST:
            newer = f"moteus firmware interface {firmware} is newer than seadaq knows"
            warnings.append(WarningText(newer))
        return {
            "firmware": firmware,
            "watchdog": self.watchdog,
            "on_watchdog": action,
            **self.uptime_facts(self._transact(b"\x19\x70", _CLOCK)[_CLOCK]),
            "fault": ("driver_code", before[_CODE], 0) if before[_MODE] == _FAULT_MODE else None,
            "warnings": warnings,
        }

    def parse(self, line: bytes) -> dict[int, float] | None:
        """The raw values of the registers in a reply; None if the line is not a reply."""
        if (decoded := self.decode(line)) is None:
            return None
        values, self._console = decoded
        return {register: value for register, value in enumerate(values) if not math.isnan(value)}

    def _set_up_encoders(self) -> None:
        for index, (place, encoder) in enumerate(self.bench.encoders.fitted.items()):
            if (slot := self._slots[index]) is None:
                continue
            counts = self._setting(f"motor_position.sources.{slot}.cpr")
            if encoder.wraps_at not in (counts, encoder.counts_per_turn):
                raise InputError(
                    f"encoders.{place}.wraps_at is {encoder.wraps_at}, and the moteus's "
                    f"slot{slot} rolls over at {counts:.0f}",
                    "set wraps_at to that value",
                )
            self.set_encoder(index, slot, encoder.wraps_at, single_turn=True)

    def _setting_warnings(self, ratio: float, action: str) -> Iterator[WarningText]:
        """A warning for each setting that changes the torque without a fault."""
        limits, setting = self.bench.limits, self._setting
        torque_limit = f"limits.motor_torque = {limits.motor_torque:g} Nm"
        damping = setting("servo.timeout_max_torque_Nm") * ratio
        if action == "holds its position" or (action == "damps" and damping > limits.motor_torque):
            yield WarningText(
                f"when its watchdog expires the moteus {action} with more than {torque_limit}",
                "`conf set servo.timeout_mode 0` lets it coast",
            )
        bounds = [setting(f"servopos.position_{end}") for end in ("min", "max")]
        if any(map(math.isfinite, bounds)):
            yield WarningText(
                f"the moteus reduces the torque outside {bounds[0]:g} to {bounds[1]:g} turns",
                "set servopos.position_min and servopos.position_max to nan, and use limits.travel",
            )
        if (speed := setting("servo.max_velocity") * math.tau / ratio) < (limits.motor_speed or 0):
            yield WarningText(
                f"the moteus reduces the torque above {speed:.4g} rad/s, below "
                f"limits.motor_speed = {limits.motor_speed:g} rad/s",
                "raise servo.max_velocity",
            )
        if (kv := setting("motor.Kv")) == 0:
            yield WarningText("the moteus's motor is not calibrated", "run moteus_tool --calibrate")
        elif (clamp := 8.27 / kv * setting("servo.max_current_A")) < limits.motor_torque:
            yield WarningText(
                f"the moteus clamps at about {clamp:.3g} Nm, below {torque_limit}",
                "raise servo.max_current_A",
            )
        for name in ("servo.fixed_voltage_mode", "servo.voltage_mode_control"):
            if setting(name) > 0:
                yield WarningText(f"with {name} the moteus does not control torque", "set it to 0")
        if abs(setting("motor.cogging_dq_scale")) > 0:
            yield WarningText(
                "the moteus adds cogging compensation to every torque (motor.cogging_dq_scale)"
            )

    def _clear_console(self) -> None:
        """End any telemetry, and drop waiting text, which could be mistaken for a setting."""
        # Answers carry no name, so two commands that fail in different ways mark the end.
        self._write_console(b"\ntel stop\nseadaq\nconf get seadaq.end\n")
        text = b""
        for _ in range(_CONSOLE_POLLS):
            more = self._read_console()
            if not more and text.endswith(b"ERR unknown command\r\nERR unknown group\r\n"):
                return
            text += more
        raise DeviceError("the moteus's console does not answer", "close tview, and try again")

    def _setting(self, name: str) -> float:
        """A value of the configuration, or NaN if this firmware has none of that name."""
        self._write_console(f"conf get {name}\n".encode())
        text = b""
        for _ in range(_CONSOLE_POLLS):
            *lines, text = (text + self._read_console()).split(b"\n")
            for line in lines:
                if line.startswith(b"ERR"):
                    return math.nan
                if line.strip() not in (b"", b"OK"):
                    try:
                        return float(line)
                    except ValueError:
                        break
        raise DeviceError(f"the moteus does not give its {name}", "close tview, and try again")

    def _write_console(self, text: bytes) -> None:
        """It asks for no reply, since a reply would consume the start of the console's answer."""
        self.send_output(self.encode(bytes([0x40, 1, len(text)]) + text, wants_reply=False))

    def _read_console(self) -> bytes:
        self._transact(b"\x42\x01\x30")
        return self._console

    def _transact(self, payload: bytes, *needed: int) -> dict[int, float]:
        """Send one frame, and return the registers of a reply that has all the `needed` ones."""

        def parse(line: bytes) -> dict[int, float] | None:
            found = self.parse(line)
            return found if found is not None and found.keys() >= set(needed) else None

        return self.request(self.encode(payload, wants_reply=True), parse)
