"""An ODrive that speaks the ASCII protocol: firmware 0.5 with two axes, or 0.6 with one."""

import functools
import math
import operator
import re

from seadaq.sim.devices.polled import PolledEmulator

IDLE, CLOSED_LOOP = 1, 8
_TORQUE_CONTROL, _PASS_THROUGH = 1, 1
# Each error's bit in firmware 0.5 and in 0.6.
_WATCHDOG, _OVERSPEED = (0x800, 0x1000000), (0x200, 0x8000)
_HOT, _GATE_DRIVER, _EMERGENCY_STOP = (0x40, 0x4000), (0x40, 0x20), (0x4000, 0x2000000)
_TRIP_TEMPERATURE = 120
_MOVED_IN_NEW_FIRMWARE = {
    "config.motor.torque_constant": "motor.config.torque_constant",
    "config.motor.motor_type": "motor.config.motor_type",
    "config.motor.current_soft_max": "motor.config.current_lim",
    "config.torque_soft_max": "motor.config.torque_lim",
}


class ODriveEmulator(PolledEmulator):
    """The motor's settings are named without their axis. An int value has an integer type."""

    default_wire = "uart"
    line_ends = re.compile(rb"[\r\n!]")

    def saved_settings(self) -> dict[str, float]:
        self._axis = self.bench.device.address
        taken = self.bench.encoders.inputs((f"axis{self._axis}", f"axis{1 - self._axis}"))
        self._encoder_of = {
            each ^ self._axis: index for index, each in enumerate(taken) if each is not None
        }
        return {
            "fw_version_major": 0,
            "fw_version_minor": 5,
            "fw_version_revision": 6,
            "config.enable_watchdog": 0,
            "config.torque_soft_min": -math.inf,
            "config.watchdog_timeout": 0.0,
            "controller.config.control_mode": 3,
            "controller.config.enable_overspeed_error": 0,
            "controller.config.enable_torque_mode_vel_limit": 0,
            "controller.config.input_mode": _PASS_THROUGH,
            "controller.config.vel_gain": 1 / 6,
            "controller.config.vel_limit": 2.0,
            "controller.config.vel_limit_tolerance": 1.2,
            "controller.input_torque": 0.0,
            "motor.config.current_lim": max(10.0, 100 * self.bench.limits.motor_torque),
            "motor.config.motor_type": 0,
            "motor.config.torque_constant": 0.03,
            "motor.config.torque_lim": math.inf,
            "motor.is_calibrated": 1,
        }

    def configure(self, name: str, value: float) -> None:
        super().configure(name, int(value) if isinstance(self.settings.get(name), int) else value)

    def boot(self) -> None:
        super().boot()
        self._state = IDLE
        self._errors = self._disarm_reason = 0
        self._time_left = 0.0
        self._origins = list(self.totals)

    @property
    def enabled(self) -> bool:
        return self._state == CLOSED_LOOP

    @property
    def _version(self) -> tuple[float, float]:
        return self.settings["fw_version_minor"], self.settings["fw_version_revision"]

    @property
    def _is_new(self) -> bool:
        return self._version >= (6, 0)

    def answer(self, line: bytes) -> bytes:
        command, star, claimed = line.partition(b";")[0].partition(b"*")
        digits = re.match(rb"\s*\d+", claimed)
        if claimed and not (digits and int(digits[0]) == _checksum(command)):
            return b""
        if self.settings["quirk.absent"]:
            return b""
        try:
            reply = self._execute(command.decode("latin-1")).encode()
        except (ValueError, IndexError):
            reply = b"invalid command format"
        if not reply or (self._is_new and self.is_replying):
            return b""
        if not (star and claimed):
            return reply + b"\r\n"
        return reply + b"*%d" % _checksum(reply) + b"\r\n" * (self._version != (5, 2))

    def _execute(self, command: str) -> str:
        letter, words = command[:1], command[1:].split()
        if letter == "r":
            return self._read(words[0])
        if letter == "w":
            return self._write(words[0], float(words[1]))
        if letter == "s":
            if command[1:2] == "c":
                self._errors = self._disarm_reason = 0
            elif command[1:2] in ("r", "e"):
                self.boot()
            return ""
        if letter not in ("c", "f", "u"):
            return "unknown command"
        axis = int(words[0])
        if axis not in range(1 if self._is_new else 2):
            return f"invalid motor {axis}"
        if letter == "f":
            return self._feedback(axis)
        if axis == self._axis:
            if letter == "c":
                self.settings["controller.input_torque"] = float(words[1])
                self.settings["controller.config.control_mode"] = _TORQUE_CONTROL
            self._time_left = self.settings["config.watchdog_timeout"]
        return ""

    def _counts_per_turn(self, axis: int) -> float:
        index = self._encoder_of.get(axis)
        return (index is not None and self.encoders[index].counts_per_turn) or 8192

    def _feedback(self, axis: int) -> str:
        index, turn = self._encoder_of.get(axis), self._counts_per_turn(axis)
        if index is None or (axis != self._axis and self.settings["quirk.encoder_invalid"]):
            return "0.000000 0.000000"
        position = (self.totals[index] - self._origins[index]) / turn
        return f"{position:f} {self.speeds()[index] / turn:f}"

    def _setting_at(self, path: str) -> str | None:
        if path.startswith("fw_version") and path in self.settings:
            return path
        if not path.startswith(f"axis{self._axis}."):
            return None
        name = path.partition(".")[2]
        if self._is_new and name.startswith("motor.config"):
            return None
        name = _MOVED_IN_NEW_FIRMWARE.get(name, name) if self._is_new else name
        return name if name in self.settings else None

    def _read(self, path: str) -> str:
        own, other = f"axis{self._axis}", f"axis{1 - self._axis}"
        values: dict[str, float] = {
            "vbus_voltage": 24.0,
            "system_stats.uptime": int(1000 * (self.world.time - self.booted_at)),
            f"{own}.current_state": self._state,
        }
        if path == f"{own}.motor.fet_thermistor.temperature":
            values[path] = self.read_temperature()
        if self._is_new:
            values[f"{own}.active_errors"] = self._errors
            values[f"{own}.disarm_reason"] = self._disarm_reason
        else:
            values[f"{own}.error"] = self._errors
            values[f"{other}.encoder.error"] = 0x80 * bool(self.settings["quirk.encoder_invalid"])
            for axis in range(2):
                values[f"axis{axis}.encoder.config.cpr"] = round(self._counts_per_turn(axis))
        name = self._setting_at(path)
        value = values.get(path) if name is None else self.settings[name]
        if value is None:
            return "invalid property"
        if isinstance(value, float):
            return f"{value:f}"[:9]
        return (f"{value}d" if self._version < (5, 4) else str(value))[:9]

    def _write(self, path: str, value: float) -> str:
        if not math.isfinite(value) and "lim" not in path:
            raise ValueError(value)
        if path == f"axis{self._axis}.requested_state":
            self._request(int(value))
        elif (name := self._setting_at(path)) is None:
            return "invalid property"
        else:
            self.settings[name] = int(value) if isinstance(self.settings[name], int) else value
        return ""

    def _request(self, state: int) -> None:
        if state != CLOSED_LOOP:
            self._state = self._state if self.settings["quirk.ignores_stop"] else IDLE
        elif not self.settings["motor.is_calibrated"]:
            self._trip((0x1, 0x10))
        elif not self._errors:
            # The torque input is left as it was, so an old one acts at once.
            self._state, self._time_left = CLOSED_LOOP, self.settings["config.watchdog_timeout"]
            self.record["enabled_with"].append(self.settings["controller.input_torque"])

    def _trip(self, bits: tuple[int, int]) -> None:
        if self.enabled:
            self._disarm_reason = bits[self._is_new]
            self.record["watchdog_trips"] += bits == _WATCHDOG
        self._state, self._errors = IDLE, self._errors | bits[self._is_new]

    def control(self, duration: float) -> float:
        settings, sign = self.settings, self.bench.device.torque_sign
        speed = sign * self.world.actuator.plant.motor_speed / math.tau
        speed_limit = settings["controller.config.vel_limit"]
        # The watchdog also runs while idle.
        if settings["config.enable_watchdog"] and not settings["quirk.watchdog_dead"]:
            self._time_left -= duration
            if self._time_left < 0:
                self._trip(_WATCHDOG)
        if self.world.temperature > _TRIP_TEMPERATURE:
            self._trip(_HOT)
        if "driver_fault" in self.world.conditions:
            self._trip(_GATE_DRIVER)
        if "emergency_stop" in self.world.conditions:
            self._trip(_EMERGENCY_STOP)
        fastest = speed_limit * settings["controller.config.vel_limit_tolerance"]
        guards_speed = self.enabled and settings["controller.config.enable_overspeed_error"]
        if guards_speed and abs(speed) > fastest:
            self._trip(_OVERSPEED)
        modes = (settings[f"controller.config.{kind}_mode"] for kind in ("control", "input"))
        if not self.enabled or tuple(modes) != (_TORQUE_CONTROL, _PASS_THROUGH):
            return 0.0
        torque = settings["controller.input_torque"]
        if settings["controller.config.enable_torque_mode_vel_limit"]:
            gain = settings["controller.config.vel_gain"]
            torque = max((-speed_limit - speed) * gain, min((speed_limit - speed) * gain, torque))
        most = settings["motor.config.current_lim"] * settings["motor.config.torque_constant"]
        most = min(most, settings["motor.config.torque_lim"])
        least = max(-most, settings["config.torque_soft_min"]) if self._is_new else -most
        return sign * max(least, min(most, torque)) + 0.0


def _checksum(text: bytes) -> int:
    return functools.reduce(operator.xor, text, 0)
