"""The link to an ODrive with firmware 0.5.4 or later, in its ASCII protocol."""

from libc.math cimport NAN, fabs, isnan, trunc
from libc.stdint cimport int64_t
from libc.stdio cimport snprintf
from libc.stdlib cimport strtod, strtol
from libc.string cimport strchr, strlen, strncmp, strspn

from seadaq._cext.polled_link cimport (
    ASKED_MORE, COMPLETE, FATAL, GARBLED, Heard, PolledLink, Shaft
)
from cext.core.records cimport (
    DEMAND_CLEAR, DEMAND_ENABLE, DEMAND_TORQUE, DRIVE_FAULT, DRIVE_OFF, DRIVE_ON,
    FLAG_DRIVER_LIMITED, fault_of,
)

import math
import re
import time

from seadaq.errors import DeviceError, InputError


# What a poll can ask, in the order in which it does. `pending` has a bit for each.
cdef enum:
    FIRST_SHAFT
    SECOND_SHAFT
    STATE
    UPTIME
    ERRORS
    DISARM_REASON
    ENCODER_ERRORS
    TEMPERATURE
    QUESTIONS

cdef enum:
    IDLE = 1
    CLOSED_LOOP = 8
    OLD_ENCODER_FAILED = 0x100

# Feedback has no status, so each poll also asks the next of these.
cdef int ROTA[8]
ROTA[:] = [STATE, ERRORS, STATE, UPTIME, STATE, TEMPERATURE, STATE, ENCODER_ERRORS]

# After a larger step the next poll asks again, so that a spike stays in one row.
cdef double TEMPERATURE_STEP = 5

OLDEST, NEWEST = (0, 5, 4), (0, 6)
OLD_ERRORS = {
    0x1: "it cannot enter closed loop, so calibrate the motor and encoder", 0x40: "motor error",
    0x100: "encoder error", 0x200: "controller error, such as overspeed", 0x800: "watchdog",
    0x1000: "endstop", 0x2000: "endstop", 0x4000: "emergency stop", 0x40000: "too hot",
}
NEW_ERRORS = {
    0x1: "starting", 0x2: "system error", 0x4: "timing error", 0x8: "no position estimate",
    0x10: "bad configuration", 0x20: "gate driver fault", 0x40: "missing input",
    0x100: "over-voltage", 0x200: "under-voltage", 0x400: "bus over-current",
    0x800: "regenerative over-current", 0x1000: "current limit", 0x2000: "motor too hot",
    0x4000: "inverter too hot", 0x8000: "overspeed", 0x10000: "position limit",
    0x1000000: "watchdog", 0x2000000: "emergency stop", 0x4000000: "spinout",
    0x8000000: "brake resistor disarmed", 0x10000000: "thermistor disconnected",
    0x40000000: "calibration error",
}


cdef class DeviceLink(PolledLink):
    cdef int axis
    cdef bint is_old  # firmware 0.5
    cdef double sign, speed_limit, speed_gain
    cdef char questions[QUESTIONS][64]  # empty where there is nothing to ask
    cdef int pending, question, turn
    cdef bint engaged  # asked into closed loop, and not yet reported out of it
    cdef bint enabling, rereads_temperature
    cdef int state
    cdef int64_t errors, disarm_reason, watchdog_error
    cdef double uptime
    cdef double other_time, other_turns, other_speed  # the second shaft's last reading

    def __init__(self, bench, int descriptor):
        self.axis = bench.device.id or 0
        if self.axis > 1:
            raise InputError(f"device.id is {self.axis}, and an ODrive's motor is on axis 0 or 1")
        super().__init__(bench, descriptor, (f"axis{self.axis}", f"axis{1 - self.axis}"))
        for index in range(2):
            if self.shafts[index].input >= 0:
                self.shafts[index].input ^= self.axis
        self.sign, self.speed_limit, self.other_time = bench.device.torque_sign, NAN, NAN

    def explain_code(self, code):
        known = OLD_ERRORS if self.is_old else NEW_ERRORS
        names = ", ".join([name for bit, name in known.items() if code & bit]) or "unknown"
        return f"ODrive error {code:#x}: {names}; dump_errors in odrivetool says more"

    def prepare(self):
        axis = f"axis{self.axis}"
        # Without a checksum, because 0.5.2 does not end a reply that has one.
        version = tuple([
            int(self.converse(f"r fw_version_{part}\n".encode(), re.compile(rb"\d+").match)[0])
            for part in ("major", "minor", "revision")
        ])
        firmware = ".".join(map(str, version))
        if version < OLDEST:
            raise DeviceError(
                f"the ODrive has firmware {firmware}, and seadaq needs 0.5.4 or later, since older "
                "ones can accept a watchdog that never runs out: update it with odrivetool dfu"
            )
        self.is_old = version < NEWEST
        self.watchdog_error = 0x800 if self.is_old else 0x1000000
        state = self.read(f"{axis}.current_state", f"c {self.axis} 0")
        if state not in (IDLE, CLOSED_LOOP):
            raise DeviceError(
                f"the ODrive has no {axis}: check device.id" if math.isnan(state)
                else f"the ODrive is busy in state {state:g}: let its calibration finish"
            )
        self.write(f"{axis}.controller.config.input_mode", 1, f"w {axis}.requested_state 1")
        self.write(f"{axis}.config.watchdog_timeout", self.watchdog)
        self.write(f"{axis}.config.enable_watchdog", 1, f"u {self.axis}")
        errors = f"{axis}.error" if self.is_old else f"{axis}.active_errors"
        stale = self.read(errors)
        if math.isnan(stale):
            raise DeviceError(f"the ODrive, with firmware {firmware}, has no {errors}")
        warnings = list(self.doubts(axis))
        # Firmware 0.6 keeps an error that has passed only here.
        reason = 0 if self.is_old else self.read(f"{axis}.disarm_reason")
        stale = (int(stale) | (0 if math.isnan(reason) else int(reason))) & ~self.watchdog_error
        if version[:2] > NEWEST:
            warnings.append(f"ODrive firmware {firmware} is newer than seadaq knows")
        self.choose_questions(axis, errors)
        # An old encoder error would fail every poll. The caller latches `fault` in its place.
        self.read(errors, "sc")
        uptime = self.read("system_stats.uptime")
        return {
            "firmware": firmware, "watchdog": self.watchdog, "on_watchdog": "coasts",
            "uptime": None if math.isnan(uptime) else uptime / 1000,
            "uptime_read_at": time.clock_gettime(time.CLOCK_BOOTTIME),
            "fault": ("driver_code", stale, 0) if stale else None,
            "warnings": warnings,
        }

    def choose_questions(self, axis, errors):
        paths = {STATE: f"{axis}.current_state", UPTIME: "system_stats.uptime", ERRORS: errors}
        paths[TEMPERATURE] = f"{axis}.motor.fet_thermistor.temperature"
        paths[DISARM_REASON] = f"{axis}.disarm_reason"
        asked = {}
        for index, (place, encoder) in enumerate(self.bench.encoders.fitted.items()):
            source = self.shafts[index].input
            if source < 0:
                continue
            counts = self.read(f"axis{source}.encoder.config.cpr")
            if math.isnan(counts) and (source != self.axis or not encoder.counts_per_turn):
                raise DeviceError(
                    f"the ODrive cannot read encoders.{place} on axis{source}: put it on a "
                    '[sensor_device], with source = "sensor.encoder0"'
                )
            self.shafts[index].counts_per_turn = encoder.counts_per_turn or counts
            asked[index] = f"f {source}"
            if source != self.axis:
                paths[ENCODER_ERRORS] = f"axis{source}.encoder.error"
        asked |= {n: f"r {path}" for n, path in paths.items() if not math.isnan(self.read(path))}
        for number, question in asked.items():
            text = question.encode()
            snprintf(self.questions[<int>number], 64, "%s", <const char*>text)
        self.pending = (1 << QUESTIONS) - 1

    def doubts(self, axis):
        """Yield a warning for each setting that changes or ends the torque unasked."""
        limits, read, control = self.bench.limits, self.read, f"{axis}.controller.config"
        motor = f"{axis}.motor.config" if self.is_old else f"{axis}.config.motor"
        limit, fastest = read(f"{control}.vel_limit"), limits.motor_speed or math.inf
        if read(f"{control}.enable_torque_mode_vel_limit") == 1:
            self.speed_limit, self.speed_gain = limit, read(f"{control}.vel_gain")
            onset = limit - limits.motor_torque / max(self.speed_gain, 1e-9)
            if onset * math.tau < fastest:
                yield (
                    f"the ODrive takes torque away above {max(onset, 0) * math.tau:.4g} rad/s: "
                    f"set {control}.enable_torque_mode_vel_limit to 0, and use limits.motor_speed"
                )
        trips = limit * read(f"{control}.vel_limit_tolerance") * math.tau
        if trips < fastest and read(f"{control}.enable_overspeed_error") == 1:
            yield f"the ODrive faults above {trips:.4g} rad/s: raise {control}.vel_limit"
        constant = read(f"{motor}.torque_constant")
        if constant == 0.04:
            yield (
                f"{motor}.torque_constant is the factory's 0.04 Nm/A, which scales every torque: "
                "set it to 8.27 over the motor's Kv"
            )
        clamps = {f"{motor}.current_lim": constant, f"{motor}.torque_lim": 1}
        if not self.is_old:
            soft = f"{axis}.config.torque_soft"
            clamps = {f"{motor}.current_soft_max": constant, f"{soft}_max": 1, f"{soft}_min": -1}
        for path, scale in clamps.items():
            if (strongest := read(path) * scale) < limits.motor_torque:
                yield (
                    f"the ODrive clamps at {strongest:.4g} Nm, below limits.motor_torque = "
                    f"{limits.motor_torque:g} Nm: widen {path}"
                )
        if read(f"{motor}.motor_type") == 2:
            yield f"{motor}.motor_type is gimbal, so the ODrive controls voltage and not torque"
        cogging = f"{axis}.config.anticogging.enabled"
        if self.is_old and read(f"{axis}.controller.anticogging_valid") == 1:
            cogging = f"{control}.anticogging.anticogging_enabled"
        if read(cogging) == 1:
            yield f"the ODrive adds cogging compensation to every torque ({cogging})"

    def read(self, path, first=None):
        """A property, or NaN if this firmware has none of that name. `first` is sent before."""
        for line in filter(None, (first, f"r {path}")):
            self.put_line(line.encode())
        request, self.output_length = self.output[:self.output_length], 0
        values = self.converse(request, self.parse)
        return values[0] if values else math.nan

    def write(self, path, value, first=None):
        if first:
            self.read(path, first)
        found = self.read(path, f"w {path} {value:g}")
        if not math.isclose(found, value, abs_tol=1e-6, rel_tol=1e-5):
            raise DeviceError(
                f"the ODrive reads {path} back as {found:g}, not {value:g}: update its firmware"
            )

    def parse(self, bytes line):
        """The numbers in a reply: none for an unknown property, and None if it is no reply."""
        cdef double values[2]
        cdef int count = read_numbers(line, values)
        if line.startswith((b"invalid property", b"not implemented")):
            return ()
        return tuple([values[index] for index in range(count)]) or None

    cdef void put_poll(self) noexcept nogil:
        cdef int question = ROTA[self.turn % 8]
        if self.demand != DEMAND_TORQUE:
            self.put_torque(0)
        elif self.fresh:
            self.put_torque(self.torque)
        if self.demand == DEMAND_ENABLE:
            # Once only. The watchdog also runs while idle, so its error may need clearing.
            if not self.enabling:
                self.put_line("sc")
                self.put_state(CLOSED_LOOP)
                self.engaged, self.errors, self.disarm_reason = True, 0, 0
        elif self.demand != DEMAND_TORQUE and (self.state != IDLE or self.engaged):
            self.put_state(IDLE)
            self.pending |= 1 << STATE
        if self.demand == DEMAND_CLEAR:
            self.put_line("sc")
            self.pending |= 1 << ERRORS
        self.enabling = self.demand == DEMAND_ENABLE
        self.turn = (self.turn + 1) % 8
        self.pending |= 1 << FIRST_SHAFT | 1 << SECOND_SHAFT | 1 << question
        self.pending |= self.rereads_temperature << TEMPERATURE
        if self.in_doubt:
            self.pending |= 1 << STATE | 1 << UPTIME
        self.put_question()

    cdef Heard hear(self, const char* line) noexcept nogil:
        cdef double values[2]
        cdef bint is_feedback = self.question <= SECOND_SHAFT
        if read_numbers(line, values) != 1 + is_feedback or not fabs(values[0]) < 1e12:
            self.bad_commands += strncmp(line, "invalid", 7) == 0
            return GARBLED
        if is_feedback:
            if not fabs(values[1]) < 1e12:
                return GARBLED
            self.take_feedback(&self.shafts[self.question], values[0], values[1])
        elif (self.question == TEMPERATURE) != (strchr(line, b".") != NULL):
            return GARBLED
        elif not self.take_status(values[0]):
            return FATAL
        self.pending &= ~(1 << self.question)
        if self.put_question():
            return ASKED_MORE
        self.judge()
        return COMPLETE

    cdef inline void take_feedback(self, Shaft* shaft, double turns, double speed) noexcept nogil:
        cdef double now = self.reading_time(), span = now - self.other_time, back
        shaft.turns, shaft.speed = turns, speed
        if shaft.input == self.axis and (
            fabs(speed + self.sign * self.applied / self.speed_gain) > self.speed_limit
        ):
            self.flags |= FLAG_DRIVER_LIMITED
        if isnan(self.read_at):
            return
        # It was read after the first: go back to that instant on a cubic through two readings.
        back = (now - self.read_at) / span
        if self.in_doubt or not 0 < back < 1:  # the last may have been another request's reply
            shaft.turns -= speed * (now - self.read_at)
        else:
            shaft.turns -= back * back * (3 - 2 * back) * (turns - self.other_turns) + span * (
                back * (1 - back) * ((1 - back) * speed - back * self.other_speed)
            )
        self.other_time, self.other_turns, self.other_speed = now, turns, speed

    cdef inline bint take_status(self, double value) noexcept nogil:
        """False, with `fault` set, when the encoders can no longer be trusted."""
        if self.question == STATE:
            self.state = <int>value
            if self.state == IDLE and self.engaged:
                self.pending |= 1 << UPTIME | 1 << ERRORS | 1 << DISARM_REASON
        elif self.question == UPTIME:
            # In ms. A reply is cut to nine characters, so a tenth digit also makes it fall.
            if value < min(self.uptime, 1e8):
                self.fault = fault_of("reboot", 0, 0)
                return False
            self.uptime = value
        elif self.question == ERRORS:
            self.errors = <int64_t>value
            if self.is_old and self.errors & OLD_ENCODER_FAILED:
                self.fault = fault_of("encoder_invalid", self.axis, 0)
                return False
        elif self.question == DISARM_REASON:
            self.disarm_reason = <int64_t>value
        elif self.question == TEMPERATURE:
            self.rereads_temperature = fabs(value - self.temperature) > TEMPERATURE_STEP
            self.temperature = value
        elif value != 0:
            self.fault = fault_of("encoder_invalid", 1 - self.axis, 0)
            return False
        return True

    cdef inline void judge(self) noexcept nogil:
        cdef int64_t errors = self.errors | self.disarm_reason
        if not self.engaged:
            errors = self.errors & ~self.watchdog_error
        self.drive = DRIVE_FAULT if errors else DRIVE_OFF if self.state == IDLE else DRIVE_ON
        self.energised = self.state != IDLE
        if errors == self.watchdog_error:
            self.drive_fault = fault_of("watchdog", 0, self.watchdog)
        else:
            self.drive_fault = fault_of("driver_code", errors, 0)
        if self.state == IDLE and not self.enabling:
            self.engaged = False

    cdef void put_stop(self) noexcept nogil:
        self.put_torque(0)
        self.put_state(IDLE)

    cdef void put_fence(self, int fence) noexcept nogil:
        """Only these have no checksum, and so neither have their replies."""
        self.put(<const char*>"r fw_version_major\n" if fence else <const char*>"r vbus_voltage\n")

    cdef int fence_of(self, const char* line) noexcept nogil:
        cdef size_t length = strlen(line)
        if length == 0 or strspn(line, "-.0123456789d") != length:  # old firmware adds a "d"
            return -1
        return strchr(line, b".") == NULL

    cdef const char* spoiler(self) noexcept nogil:
        """A line that is cut off before its checksum would still be obeyed."""
        return "*x\n"

    cdef inline bint put_question(self) noexcept nogil:
        """Put the first of the pending questions, if there is one."""
        for self.question in range(QUESTIONS):
            if self.pending & 1 << self.question and self.questions[self.question][0]:
                self.put_line(self.questions[self.question])
                return True
        return False

    cdef inline void put_torque(self, double torque) noexcept nogil:
        cdef char line[64]
        self.applied = trunc(torque * 1e6) / 1e6
        # Never an exponent: a line that noise cuts short must not ask for more.
        cdef int length = snprintf(line, 64, "c %d %.6f", self.axis, self.sign * self.applied + 0.0)
        while line[length - 1] == b"0":
            length -= 1
        line[length - (line[length - 1] == b".")] = 0
        self.put_line(line)

    cdef inline void put_state(self, int state) noexcept nogil:
        cdef char line[40]
        snprintf(line, 40, "w axis%d.requested_state %d", self.axis, state)
        self.put_line(line)

    cdef inline void put_line(self, const char* command) noexcept nogil:
        cdef char ending[8]
        snprintf(ending, 8, " *%d\n", checksum(command, strlen(command)) ^ 32)
        self.put(command)
        self.put(ending)


cdef inline unsigned char checksum(const char* text, size_t length) noexcept nogil:
    cdef unsigned char total = 0
    cdef size_t index
    for index in range(length):
        total ^= text[index]
    return total


cdef int read_numbers(const char* line, double* values) noexcept nogil:
    """How many numbers, one or two, make up a line with a right checksum; else 0."""
    cdef const char* star = strchr(line, b"*")
    cdef char* end
    cdef int count
    if star == NULL or strtol(star + 1, &end, 10) != checksum(line, star - line):
        return 0
    if end == star + 1 or end[0] != 0:
        return 0
    for count in range(2):
        values[count] = strtod(line, &end)
        if end == line or end[0] != b" " and end != star:
            return 0
        if end == star:
            return count + 1
        line = end
    return 0
