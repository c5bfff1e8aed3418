"""The link to a moteus controller, through an fdcanusb or on its own UART.

It commands torque as feedforward in position mode with zero gains: current mode has no watchdog.
"""

from libc.math cimport NAN, fabs, isfinite, isnan
from libc.stdint cimport int64_t, uint32_t
from libc.stdlib cimport strtol
from libc.string cimport strncmp

from seadaq._cext.moteus_frames cimport (
    LINE_BYTES, REGISTERS, Frame, append, is_sound, pad_to, read_line, read_reply, write_line
)
from seadaq._cext.polled_link cimport COMPLETE, FATAL, FENCING, GARBLED, Heard, PolledLink, Shaft
from cext.core.records cimport (
    DEMAND_ENABLE, DEMAND_TORQUE, DRIVE_FAULT, DRIVE_OFF, DRIVE_ON, FLAG_DRIVER_LIMITED, fault_of
)

import math
import struct
import time

from seadaq.errors import DeviceError, InputError


cdef enum:  # registers
    MODE = 0x000
    TORQUE = 0x003
    TEMPERATURE = 0x00E
    CODE = 0x00F
    WATCHDOG = 0x027
    SLOTS = 0x050  # a position and a velocity for each
    VALIDITY = 0x058
    CLOCK = 0x070
    FIRMWARE = 0x101
    REGISTER_MAP = 0x102

cdef enum:  # modes
    STOPPED = 0
    FAULT = 1
    LAST_STARTING = 4
    POSITION = 10
    TIMEOUT = 11

# Of the firmware's interface: the first that scales the integrator, and the last that was read.
OLDEST, NEWEST, NEWEST_MAP = 0x000107, 0x0101FF, 5
# Enough to take the longest answer that another program may have left waiting.
cdef int CONSOLE_POLLS = 2000
INPUTS = ("slot0", "slot1", "slot2")
ON_WATCHDOG = {10: "holds its position", 12: "damps", 15: "brakes"}
CODES = {
    32: "calibration found no magnet", 33: "the gate driver failed, often from a weak supply",
    34: "over-voltage", 35: "an encoder failed", 36: "the motor is not calibrated",
    37: "PWM overrun", 38: "too hot",
    39: "it started outside servopos.position_min and servopos.position_max", 40: "under-voltage",
    41: "its configuration changed", 42: "no commutation angle", 43: "no output position",
    44: "the gate driver could not be enabled", 46: "timing violation",
    47: "servo.bemf_feedforward is set", 48: "its position bounds are invalid",
    49: "servo.fault_position_error was passed", 50: "servo.fault_velocity_error was passed",
}


cdef class DeviceLink(PolledLink):
    cdef int servo
    cdef bint checksums  # a UART wants them, and an fdcanusb refuses them
    cdef double to_command, strongest, clock
    cdef Frame reads, reply, console_text
    cdef double registers[REGISTERS]

    def __init__(self, bench, int descriptor):
        super().__init__(bench, descriptor, INPUTS)
        if bench.device.id == 0:
            raise InputError("device.id is 0, and a moteus has an id from 1 to 127")
        self.servo, self.clock = bench.device.id or 1, NAN
        slots = [self.shafts[index].input for index in (1, 0) if self.shafts[index].input >= 0]
        reads = b"\x11\x00\x1f\x01\x11\x0f"  # mode; position, velocity and torque; code
        reads += b"".join([bytes([0x1E, SLOTS + 2 * slot]) for slot in slots[:1]]) + b"\x11\x58"
        reads += b"".join([bytes([0x1E, SLOTS + 2 * slot]) for slot in slots[1:]])
        reads += b"\x15\x0e\x19\x70"  # temperature; clock
        append(&self.reads, <const char*>reads, len(reads))

    def explain_code(self, code):
        return f"moteus fault {code}: {CODES.get(code, 'see its register reference')}"

    def describe_silence(self, heard):
        if not heard.startswith("OK"):
            return super().describe_silence(heard)
        return (
            f"the adapter works, but no moteus with id {self.servo} answers: check its power, "
            "the CAN cable and its termination, and device.id"
        )

    def prepare(self):
        bench = self.bench
        # The stop that follows clears a fault, and the caller must still latch it.
        before = self.transact(b"\x11\x00\x11\x0f", MODE, CODE)
        found = self.transact(
            b"\x01\x00\x00\x0d\x27" + struct.pack("<f", self.watchdog) + b"\x1d\x27\x1a\x81\x02",
            WATCHDOG, FIRMWARE, REGISTER_MAP,
        )
        version = int(found[FIRMWARE])
        firmware = f"{version >> 16}.{version >> 8 & 255}.{version & 255}"
        if version < OLDEST:
            raise DeviceError(
                f"the moteus has firmware interface {firmware}, and seadaq needs 0.1.7 (May 2024) "
                "or later: update it with moteus_tool --flash"
            )
        if found[REGISTER_MAP] > NEWEST_MAP:
            raise DeviceError(
                f"the moteus has register map {found[REGISTER_MAP]:g}, and this seadaq knows "
                f"{NEWEST_MAP}: upgrade seadaq"
            )
        if not math.isclose(found[WATCHDOG], self.watchdog, rel_tol=1e-3):
            raise DeviceError(
                f"the moteus reads its watchdog back as {found[WATCHDOG]:g} s, not "
                f"{self.watchdog:g} s: update its firmware"
            )
        self.clear_console()
        ratio = self.setting("motor_position.rotor_to_output_ratio")
        if not ratio > 0:
            raise DeviceError("the moteus does not give its motor_position.rotor_to_output_ratio")
        sign = -1 if self.setting("motor_position.output.sign") < 0 else 1
        self.to_command = sign * bench.device.torque_sign / ratio
        self.strongest = bench.limits.motor_torque / ratio
        for index, (place, encoder) in enumerate(bench.encoders.fitted.items()):
            self.fit_slot(&self.shafts[index], place, encoder)
        action = ON_WATCHDOG.get(self.setting("servo.timeout_mode"), "coasts")
        warnings = list(self.doubts(ratio, action))
        if version > NEWEST:
            warnings.append(f"moteus firmware interface {firmware} is newer than seadaq knows")
        return {
            "firmware": firmware, "watchdog": self.watchdog, "on_watchdog": action,
            "uptime": self.transact(b"\x19\x70", CLOCK)[CLOCK] / 1000,
            "uptime_read_at": time.clock_gettime(time.CLOCK_BOOTTIME),
            "fault": ("driver_code", before[CODE], 0) if before[MODE] == FAULT else None,
            "warnings": warnings,
        }

    cdef fit_slot(self, Shaft* shaft, place, encoder):
        if shaft.input < 0:
            return
        counts = self.setting(f"motor_position.sources.{shaft.input}.cpr")
        if encoder.wraps_at not in (counts, encoder.counts_per_turn):
            raise InputError(
                f"encoders.{place}.wraps_at is {encoder.wraps_at}, and the moteus's "
                f"slot{shaft.input} rolls over at {counts:.0f}: write that"
            )
        shaft.counts_per_turn, shaft.single_turn = encoder.wraps_at, True

    def doubts(self, ratio, action):
        """Yield a warning for each setting that changes the torque without a fault."""
        limits, setting = self.bench.limits, self.setting
        damping = setting("servo.timeout_max_torque_Nm") * ratio
        if action == "holds its position" or action == "damps" and damping > limits.motor_torque:
            yield (
                f"when its watchdog runs out the moteus {action} with more than "
                f"limits.motor_torque = {limits.motor_torque:g} Nm: `conf set servo.timeout_mode "
                "0` lets it coast"
            )
        bounds = [setting(f"servopos.position_{end}") for end in ("min", "max")]
        if any(map(math.isfinite, bounds)):
            yield (
                f"the moteus takes torque away outside {bounds[0]:g} to {bounds[1]:g} turns: set "
                "servopos.position_min and servopos.position_max to nan, and use limits.travel"
            )
        fastest = setting("servo.max_velocity") * math.tau / ratio
        if fastest < (limits.motor_speed or 0):
            yield (
                f"the moteus takes torque away above {fastest:.4g} rad/s, below "
                f"limits.motor_speed = {limits.motor_speed:g} rad/s: raise servo.max_velocity"
            )
        kv = setting("motor.Kv")
        if kv == 0:
            yield "the moteus's motor is not calibrated: run moteus_tool --calibrate"
        elif (strongest := 8.27 / kv * setting("servo.max_current_A")) < limits.motor_torque:
            yield (
                f"the moteus clamps at about {strongest:.3g} Nm, below limits.motor_torque = "
                f"{limits.motor_torque:g} Nm: raise servo.max_current_A"
            )
        for name in ("servo.fixed_voltage_mode", "servo.voltage_mode_control"):
            if setting(name) > 0:
                yield f"with {name} the moteus does not control torque: set it to 0"
        if abs(setting("motor.cogging_dq_scale")) > 0:
            yield "the moteus adds cogging compensation to every torque (motor.cogging_dq_scale)"

    def clear_console(self):
        """End any telemetry, and drop the text that is waiting: it would pass for a setting."""
        # Answers carry no name, so two commands that fail in different ways mark the end.
        self.write_console(b"\ntel stop\nseadaq\nconf get seadaq.end\n")
        text = b""
        for _ in range(CONSOLE_POLLS):
            more = self.read_console()
            if not more and text.endswith(b"ERR unknown command\r\nERR unknown group\r\n"):
                return
            text += more
        raise DeviceError("the moteus's console does not answer: close tview, and try again")

    def setting(self, name):
        """A value of the configuration, or NaN if this firmware has none of that name."""
        self.write_console(f"conf get {name}\n".encode())
        text = b""
        for _ in range(CONSOLE_POLLS):
            text += self.read_console()
            *lines, text = text.split(b"\n")
            for line in lines:
                if line.startswith(b"ERR"):
                    return math.nan
                if line.strip() not in (b"", b"OK"):
                    try:
                        return float(line)
                    except ValueError:
                        break
        raise DeviceError(f"the moteus does not give its {name}: close tview, and try again")

    def write_console(self, bytes text):
        """It asks for no reply, since a reply would take the start of the answer with it."""
        cdef Frame frame
        payload = bytes([0x40, 1, len(text)]) + text
        frame.length = 0
        append(&frame, <const char*>payload, len(payload))
        self.put_frame(&frame, False)
        self.send()

    def read_console(self):
        self.transact(b"\x42\x01\x30")
        return self.console_text.data[:self.console_text.length]

    def transact(self, bytes payload, *needed):
        """Send one frame, and return the registers of a reply that has all the `needed` ones."""
        cdef Frame frame
        frame.length = 0
        append(&frame, <const char*>payload, len(payload))
        self.put_frame(&frame, True)
        request, self.output_length = self.output[:self.output_length], 0

        def understand(line):
            found = self.parse(line)
            return found if found is not None and found.keys() >= set(needed) else None

        return self.converse(request, understand)

    def parse(self, bytes line):
        """The registers in a reply, as they are on the wire; None if the line is no reply."""
        if not self.decode(line):
            return None
        return {n: self.registers[n] for n in range(REGISTERS) if not isnan(self.registers[n])}

    cdef void put_poll(self) noexcept nogil:
        cdef Frame frame
        cdef float command[6]
        cdef float watchdog = self.watchdog, zero = 0
        frame.length = 0
        if self.demand != DEMAND_TORQUE and self.demand != DEMAND_ENABLE:
            append(&frame, b"\x01\x00\x00", 3)
        elif self.fresh:
            # Writing the mode resets every field, and a gain that is left out becomes 1.
            self.applied = self.torque
            command[:] = [NAN, 0, self.torque * self.to_command + 0.0, 0, 0, self.strongest]
            append(&frame, b"\x01\x00\x0a\x0c\x06\x20", 6)
            append(&frame, command, sizeof(command))
            append(&frame, b"\x0d\x27", 2)
            append(&frame, &watchdog, 4)
            append(&frame, b"\x0d\x2b", 2)
            append(&frame, &zero, 4)
        append(&frame, self.reads.data, self.reads.length)
        # As long as one with a command, so that the handshake times what an armed poll will take.
        pad_to(&frame, sizeof(frame.data))
        self.put_frame(&frame, True)

    cdef Heard hear(self, const char* line) noexcept nogil:
        cdef const double* found = self.registers
        cdef Shaft* shaft
        cdef int index, validity
        if not self.decode(line):
            self.bad_commands += strncmp(line, "ERR", 3) == 0
            return GARBLED
        if not isfinite(found[MODE] + found[CODE] + found[VALIDITY] + found[CLOCK]):
            return GARBLED
        # It counts milliseconds and wraps, so going back is a step of more than a minute too.
        if not isnan(self.clock) and <uint32_t><int64_t>(found[CLOCK] - self.clock) > 60_000:
            self.fault = fault_of("reboot", 0, 0)
            return FATAL
        self.clock = found[CLOCK]
        for index in range(2):
            shaft = &self.shafts[index]
            if shaft.input < 0:
                continue
            validity = <int>found[VALIDITY] >> 2 * shaft.input
            if not validity & 1:
                self.fault = fault_of("encoder_invalid", shaft.input, 0)
                return FATAL
            if not 0 <= found[SLOTS + 2 * shaft.input] <= 1:
                return GARBLED
            shaft.turns = found[SLOTS + 2 * shaft.input]
            shaft.speed = found[SLOTS + 2 * shaft.input + 1] if validity & 2 else NAN
        self.measured, self.temperature = found[TORQUE] / self.to_command, found[TEMPERATURE] / 10
        self.follow_mode(<int>found[MODE], found[CODE])
        return COMPLETE

    cdef inline void follow_mode(self, int mode, double code) noexcept nogil:
        self.energised = mode > LAST_STARTING
        if mode == POSITION:
            # Without the fault mode, a code says that a limit is active.
            self.drive, self.flags = DRIVE_ON, FLAG_DRIVER_LIMITED if code else 0
        elif mode == STOPPED or FAULT < mode <= LAST_STARTING:
            self.drive = DRIVE_OFF
        else:
            self.drive = DRIVE_FAULT
            if mode == TIMEOUT:
                self.drive_fault = fault_of("watchdog", 0, self.watchdog)
            elif mode == FAULT:
                self.drive_fault = fault_of("driver_code", code, 0)
            else:
                self.drive_fault = fault_of("second_master", 0, 0)

    cdef void limit_torque(self, double limit) noexcept nogil:
        self.strongest = limit * fabs(self.to_command)

    cdef void put_stop(self) noexcept nogil:
        cdef Frame frame
        frame.length = 0
        append(&frame, b"\x01\x00\x00", 3)
        self.put_frame(&frame, False)

    cdef void put_fence(self, int fence) noexcept nogil:
        cdef Frame frame
        frame.length = 0
        append(&frame, b"\x19\x82\x02" if fence else b"\x19\x81\x02", 3)
        self.put_frame(&frame, True)

    cdef int fence_of(self, const char* line) noexcept nogil:
        if not self.decode(line) or self.reply.data[0] != 0x29 or self.reply.length > 8:
            return -1
        return 1 if isfinite(self.registers[REGISTER_MAP]) else 0

    cdef bint is_aside(self, const char* line) noexcept nogil:
        """The adapter's OK says only that it queued the frame. Other servos may share the bus."""
        if strncmp(line, "rcv ", 4) == 0 and is_sound(line, self.checksums):
            return strtol(line + 4, NULL, 16) != self.servo << 8
        if strncmp(line, "ERR", 3) == 0:
            return self.phase == FENCING  # the spoiler's
        return strncmp(line, "OK", 2) == 0

    cdef const char* spoiler(self) noexcept nogil:
        return "!!\n"

    cdef inline void put_frame(self, Frame* frame, bint wants_reply) noexcept nogil:
        cdef char line[LINE_BYTES]
        write_line(line, self.servo | wants_reply << 15, frame, self.checksums)
        self.put(line)

    cdef inline bint decode(self, const char* line) noexcept nogil:
        """Fill `reply` and `registers` from a reply of our servo."""
        if is_sound(line, True):
            self.checksums = True
        elif self.checksums:
            return False
        return (
            read_line(line, self.servo << 8, &self.reply)
            and read_reply(&self.reply, self.registers, &self.console_text)
        )
