"""A moteus controller behind an fdcanusb, or on its own UART."""

import math
import struct
from collections.abc import Iterator
from functools import cache
from io import BytesIO

from seadaq.sim.devices.polled import PolledEmulator

STOPPED, FAULT, STARTING, CURRENT, POSITION, TIMEOUT, DAMPING, BRAKE = 0, 1, 2, 9, 10, 11, 12, 15
_START_TIME = 0.002
# The console's input buffer, and the most of its text that one reply carries.
_CONSOLE_INPUT_BYTES, _CONSOLE_REPLY_BYTES = 128, 41
# Settings that the console prints without decimals.
_WHOLE = ("id.id", ".sign", ".cpr", "_mode", "_control")
_FRAME_SIZES = (*range(9), 12, 16, 20, 24, 32, 48, 64)
_FORMATS = ("<b", "<h", "<i", "<f")
# What writing the mode leaves in each command register.
_BLANK_COMMAND = {0x1C: 0.0, 0x1D: 0.0, 0x20: 0.0, 0x21: 0.0, 0x22: 0.0, 0x23: 1.0, 0x24: 1.0}
_BLANK_COMMAND |= {0x25: math.nan, 0x26: math.nan, 0x27: 0.0, 0x28: math.nan, 0x29: math.nan}
_BLANK_COMMAND |= {0x2B: 1.0}
# One count of an int8, an int16 and an int32, and the registers that use them.
_COUNTS = {
    register: counts
    for counts, registers in {
        (0.01, 1e-4, 1e-5): (0x01, 0x20, 0x26, 0x50, 0x52, 0x54),
        (0.1, 2.5e-4, 1e-5): (0x02, 0x21, 0x28, 0x51, 0x53, 0x55),
        (0.5, 0.01, 0.001): (0x03, 0x22, 0x25),
        (1, 0.1, 0.001): (0x04, 0x0E, 0x1C, 0x1D),
        (0.5, 0.1, 0.001): (0x0D,),
        (0.01, 0.001, 1e-6): (0x27,),
        (1 / 127, 1 / 32767, 1 / 2147483647): (0x23, 0x24, 0x2B),
    }.items()
    for register in registers
}


class MoteusEmulator(PolledEmulator):
    default_wire = "usb"

    def saved_settings(self) -> dict[str, float]:
        bench = self.bench
        self._slots = bench.encoders.inputs(bench.device.spec.encoder_inputs)
        # A gain at which a motor of this inertia settles in 5 ms.
        damping = 200 * math.tau * self.world.actuator.truth.motor_inertia
        settings = {
            "firmware_version": 0x010000,
            "register_map_version": 5,
            "id.id": bench.device.address,
            "motor.Kv": 8.27 / (4 * bench.limits.motor_torque / 100),
            "motor.cogging_dq_scale": 0,
            "motor_position.output.sign": 1,
            "motor_position.rotor_to_output_ratio": 1,
            "servo.default_timeout_s": 0.1,
            "servo.fault_temperature": 78,
            "servo.fixed_voltage_mode": 0,
            "servo.max_current_A": 100,
            "servo.max_velocity": max(500, bench.limits.motor_speed or 0),
            "servo.pid_position.kd": damping,
            "servo.pid_position.kp": 40 * damping,
            "servo.timeout_max_torque_Nm": bench.limits.motor_torque / 2,
            "servo.timeout_mode": DAMPING,
            "servo.voltage_mode_control": 0,
            "servopos.position_max": math.nan,
            "servopos.position_min": math.nan,
        }
        for slot, encoder in zip(self._slots, self.encoders, strict=True):
            turn = encoder.wraps_at if encoder.wraps_at < 2**32 else encoder.counts_per_turn
            if slot is not None:
                settings[f"motor_position.sources.{slot}.cpr"] = turn or 65536
        return settings

    def boot(self) -> None:
        super().boot()
        self._mode = self._wanted = STOPPED
        self._code = 0
        self._command = dict(_BLANK_COMMAND)
        self._time_left = self._starting_left = self._target = 0.0
        self._origin = self.world.actuator.plant.motor_angle
        self._needs_checksums = False
        self._console_in = b""
        self._console_out: list[bytes] = []
        """The answer to one command, as the pieces in which the firmware writes it."""

    @property
    def enabled(self) -> bool:
        return self._mode not in (STOPPED, FAULT, TIMEOUT)

    @property
    def _gearing(self) -> float:
        """Torque at the plant's motor for each Nm at the controller's output."""
        return (
            self.settings["motor_position.rotor_to_output_ratio"]
            * self.settings["motor_position.output.sign"]
            * self.bench.device.torque_sign
        )

    @property
    def _motion(self) -> tuple[float, float]:
        """The output's position and speed, in turns."""
        plant, scale = self.world.actuator.plant, self._gearing / math.tau
        return (plant.motor_angle - self._origin) * scale, plant.motor_speed * scale

    def answer(self, line: bytes) -> bytes:
        body, star, checksum = line.rpartition(b"*")
        if star and checksum.upper() == b"%02X" % _crc8(body):
            # Only a UART is sent checksums, and the vendor's client takes a pty for one.
            self.on_uart = self._needs_checksums = True
            line = body
        elif self._needs_checksums or (star and self.on_uart):
            return self._framed(b"ERR checksum")
        words = line.split()
        if words[:2] != [b"can", b"send"]:
            return self._framed(b"ERR unknown command")
        if len(words) < 4:
            return self._framed(b"ERR insufficient options")
        if set(b"".join(words[4:])) - set(b"BbFfRr"):
            return self._framed(b"ERR unknown flag")
        try:
            address, payload = int(words[2], 16), bytes.fromhex(words[3].decode())
        except ValueError:
            return self._framed(b"ERR invalid data")
        servo, reply = int(self.settings["id.id"]), self._framed(b"OK")
        if address & 0xFF not in (servo, 0x7F) or self.settings["quirk.absent"]:
            return reply
        wants_reply, source = bool(address & 0x8000), servo << 8 | address >> 8 & 0x7F
        frame = self._execute(payload, wants_reply)[:64]
        if not (wants_reply and frame):
            return reply
        if self.on_uart:
            return reply + self._framed(b"rcv %08x %s" % (source, frame.hex().encode()))
        frame = frame.ljust(next(size for size in _FRAME_SIZES if size >= len(frame)), b"\x50")
        line = b"rcv %X %s e B F r f-1" % (source, frame.hex().upper().encode())
        return reply + self._framed(line)

    def _framed(self, line: bytes) -> bytes:
        return line + (b" *%02X\r\n" % _crc8(line + b" ") if self.on_uart else b"\r\n")

    def _execute(self, payload: bytes, wants_reply: bool) -> bytes:
        """Reads return the state from before the frame, since its command applies afterwards."""
        reply, mode, stream, status = b"", None, BytesIO(payload), self._status()
        for opcode, first, count in _subframes(stream):
            kind, registers = opcode >> 2 & 3, range(first, first + count)
            if opcode == 0x40 and len(self._console_in) + count <= _CONSOLE_INPUT_BYTES:
                self._console_in += stream.read(count)
            if opcode in (0x40, 0x42):
                # A write is answered as a poll is, and takes any text that is waiting.
                most = count if opcode == 0x42 else _CONSOLE_REPLY_BYTES
                text = self._take_console_text(most) if wants_reply else b""
                reply += bytes([0x41, first, len(text)]) + text
            elif opcode & 0x10:
                reply += (read := self._read(kind, registers, status))
                if read[0] == 0x31:  # a refused read ends the frame
                    break
            for register in registers if opcode < 0x10 else ():
                value = _unpacked(register, kind, stream)
                if register == 0 and 0 <= value <= BRAKE:
                    mode, self._command = int(value), dict(_BLANK_COMMAND)
                elif register in self._command:
                    self._command[register] = value
                else:
                    reply += b"\x30" + _varuint(register) + b"\x01"
        if mode is not None and not (mode == STOPPED and self.settings["quirk.ignores_stop"]):
            self._wanted = mode
            self._time_left = self._command[0x27] or self.settings["servo.default_timeout_s"]
            if not math.isnan(self._command[0x20]):
                self._target = self._command[0x20]
            self.control(0)
        return reply

    def _status(self) -> dict[int, float]:
        """The registers that are the same for every read of a frame."""
        position, speed = self._motion
        values: dict[int, float] = {
            **{0x00: self._mode, 0x01: position, 0x02: speed, 0x0D: 24.0, 0x0F: self._code},
            **dict.fromkeys(range(0x50, 0x56), 0.0),
            0x03: self.world.measured_torque / self._gearing,
            0x58: 0,
            0x101: self.settings["firmware_version"],
            0x102: self.settings["register_map_version"],
        }
        for slot, total, rate in zip(self._slots, self.totals, self.speeds(), strict=True):
            if slot is not None:
                turn = self.settings[f"motor_position.sources.{slot}.cpr"]
                values |= {0x50 + 2 * slot: total / turn % 1, 0x51 + 2 * slot: rate / turn}
                if slot == 0 or not self.settings["quirk.encoder_invalid"]:
                    values[0x58] += 3 << 2 * slot
        return values

    def _read(self, kind: int, registers: range, status: dict[int, float]) -> bytes:
        values = status | self._command
        values[0x0E] = self.read_temperature() if 0x0E in registers else 0
        values[0x70] = int(1000 * (self.world.time - self.booted_at)) % 2 ** (7, 15, 31, 23)[kind]
        if unknown := [register for register in registers if register not in values]:
            return b"\x31" + _varuint(unknown[0]) + b"\x01"
        count = len(registers)
        head = bytes([0x20 | kind << 2 | count] if 0 < count < 4 else [0x20 | kind << 2, count])
        packed = (_packed(register, kind, values[register]) for register in registers)
        return head + _varuint(registers.start) + b"".join(packed)

    def _take_console_text(self, most: int) -> bytes:
        if not self._console_out:
            self._run_console()
            return b""
        piece, most = self._console_out.pop(0), min(most, _CONSOLE_REPLY_BYTES)
        if piece[most:]:
            self._console_out.insert(0, piece[most:])
        return piece[:most]

    def _run_console(self) -> None:
        """A command waits for the last answer to be taken, and then is too late for one poll."""
        while not self._console_out and len(split := self.line_ends.split(self._console_in, 1)) > 1:
            line, self._console_in = split
            match line.decode(errors="replace").split():
                case []:
                    pass
                case ["tel", "stop"]:
                    self._console_out = [b"OK\r\n"]
                case ["conf", "get", name] if name in self.settings:
                    form = b"%d" if name.endswith(_WHOLE) else b"%f"
                    self._console_out = [form % self.settings[name], b"\r\n"]
                case ["conf", "get", name]:
                    groups = {key.partition(".")[0] for key in self.settings}
                    is_known = name.partition(".")[0] in groups
                    cause = b"error reading" if is_known else b"unknown group"
                    self._console_out = [b"ERR %s\r\n" % cause]
                case _:
                    self._console_out = [b"ERR unknown command\r\n"]

    def control(self, duration: float) -> float:
        self._change_mode(duration)
        settings, command, (position, speed) = self.settings, self._command, self._motion
        if self._mode != FAULT:
            self._code = 0
        action = settings["servo.timeout_mode"] if self._mode == TIMEOUT else self._mode
        kp, kd = settings["servo.pid_position.kp"], settings["servo.pid_position.kd"]
        per_amp = 8.27 / (settings["motor.Kv"] or math.inf) / abs(self._gearing)
        torque, limit = 0.0, math.nan
        if self._mode == POSITION:
            self._target += (command[0x21] or 0) * duration if command[0x23] else 0
            torque = command[0x22] + kp * command[0x23] * (self._target - position)
            torque, limit = torque + kd * command[0x24] * (command[0x21] - speed), command[0x25]
        elif action == POSITION:
            torque = kp * (self._target - position) - kd * speed
        elif action in (DAMPING, BRAKE):
            torque, limit = -kd * speed, settings["servo.timeout_max_torque_Nm"]
        elif action == CURRENT:
            torque = command[0x1C] * per_amp
        for code, most in ((102, limit), (99, settings["servo.max_current_A"] * per_amp)):
            if abs(torque) > most:
                torque, self._code = math.copysign(most, torque), code
        if torque * speed > 0 and abs(speed) > settings["servo.max_velocity"]:
            torque, self._code = 0, 96
        if (torque > 0 and position > settings["servopos.position_max"]) or (
            torque < 0 and position < settings["servopos.position_min"]
        ):
            torque, self._code = 0, 103
        return torque * self._gearing + 0.0 if math.isfinite(torque) else 0.0

    def _change_mode(self, duration: float) -> None:
        settings, position = self.settings, self._motion[0]
        self._time_left -= duration
        self._starting_left -= duration
        if self._wanted == STOPPED:
            self._mode = STOPPED
        elif self._mode == STOPPED:
            self._mode, self._starting_left = STARTING, _START_TIME
            self.record["enabled_with"].append(self._command[0x22])
        elif self._mode not in (FAULT, TIMEOUT, self._wanted) and self._starting_left <= 0:
            self._mode = self._wanted
            if math.isnan(self._command[0x20]):
                self._target = position
            if (
                position < settings["servopos.position_min"]
                or position > settings["servopos.position_max"]
            ):
                self._mode, self._code = FAULT, 39
        if self._mode not in (STOPPED, FAULT):
            if self.world.temperature > settings["servo.fault_temperature"]:
                self._mode, self._code = FAULT, 38
            elif self.world.conditions & {"driver_fault", "emergency_stop"}:
                self._mode, self._code = FAULT, 33
        # Only position mode has a watchdog.
        if self._mode == POSITION and self._time_left <= 0 and not settings["quirk.watchdog_dead"]:
            self._mode, self._target = TIMEOUT, position
            self.record["watchdog_trips"] += 1


def _crc8(text: bytes) -> int:
    crc = 0
    for byte in text:
        crc = _crc_of_byte(crc ^ byte)
    return crc


@cache
def _crc_of_byte(crc: int) -> int:
    for _ in range(8):
        crc = (crc << 1 ^ (0x97 if crc & 0x80 else 0)) & 0xFF
    return crc


def _varuint(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _varuint(value >> 7)


def _read_varuint(stream: BytesIO) -> int:
    byte = int.from_bytes(stream.read(1))
    return byte if byte < 0x80 else byte & 0x7F | _read_varuint(stream) << 7


def _subframes(stream: BytesIO) -> Iterator[tuple[int, int, int]]:
    """Opcode, first register or channel, and count; the caller reads what follows them."""
    while byte := stream.read(1):
        opcode = byte[0]
        if opcode < 0x20:
            count = opcode & 3 or _read_varuint(stream)
            yield opcode, _read_varuint(stream), min(count, 64)
        elif opcode in (0x40, 0x42):
            yield opcode, _read_varuint(stream) & 0x7F, min(_read_varuint(stream), 64)
        elif opcode != 0x50:
            return


def _unpacked(register: int, kind: int, stream: BytesIO) -> float:
    size = struct.calcsize(_FORMATS[kind])
    value: float = struct.unpack(_FORMATS[kind], stream.read(size).ljust(size, b"\0"))[0]
    if kind == 3 or register not in _COUNTS:
        return value
    return math.nan if value == -(2 ** (8 * size - 1)) else value * _COUNTS[register][kind]


def _packed(register: int, kind: int, value: float) -> bytes:
    if kind == 3:
        return struct.pack("<f", value)
    most = 2 ** (8 * struct.calcsize(_FORMATS[kind]) - 1) - 1
    counts = value / _COUNTS.get(register, (1, 1, 1))[kind]
    whole = -most - 1 if math.isnan(value) else int(max(-most, min(most, counts)))
    return struct.pack(_FORMATS[kind], whole)
