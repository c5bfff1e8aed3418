"""What the links to drivers that must be polled in lines of text share.

Each poll starts on an absolute deadline, carries the torque that answers the poll before it, and
has one request in flight. Replies are not numbered, so after one goes missing the link sends a
fence, a request whose reply looks like no other, and drops whatever comes before that.
"""

from libc.math cimport INFINITY, NAN, fabs, floor, isnan, llround, rint
from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memchr, memcpy, memmove, strlen

from seadaq._cext.link cimport BROKEN, NOTHING, RECEIVED, Link, Received
from cext.core.records cimport (
    DEMAND_ENABLE, DEMAND_OFF, DEMAND_TORQUE, DRIVE_FAULT, DRIVE_OFF, DRIVE_ON, FLAG_LATE, Demand,
    Sample, fault_of,
)
from cext.core.system cimport monotonic

import math

from seadaq.errors import DeviceError, InputError

cdef double BOOT_PATIENCE = 4, CONNECT_PATIENCE = 1, RETRY_TIME = 0.25, LONGEST_PATIENCE = 0.05
cdef int ROUND_TRIPS = 20
# Reported speed and position disagree when, in so many spans in a row, they part by more than
# this share of the path and this many turns.
cdef int STRIKES = 3
cdef double CHECK_SPAN = 0.25, DRIFT_SHARE = 0.2, DRIFT_TURNS = 0.02


cdef class PolledLink(Link):
    """A driver fills in the methods that do nothing here. `inputs` are its encoder sources."""

    def __init__(self, bench, int descriptor, inputs):
        super().__init__(descriptor)
        self.bench, self.watchdog = bench, bench.device.watchdog
        for index, taken in enumerate(bench.encoders.inputs(inputs)):
            self.shafts[index].input = -1 if taken is None else taken
        if bench.load_cell and not bench.load_cell_on_sensor_device:
            raise InputError(
                f"a {bench.device.driver} driver cannot read the [load_cell]: put it on a "
                "[sensor_device]"
            )
        self.demand, self.drive, self.phase = DEMAND_OFF, DRIVE_OFF, RESTING
        self.measured = self.temperature = NAN
        self.byte_time = self.prompt_time = INFINITY
        self.reply_patience = CONNECT_PATIENCE

    def prepare(self):
        """Stop the motor, check the driver and set it up. Returns facts about it and `warnings`."""
        raise NotImplementedError

    cdef void put_poll(self) noexcept nogil:
        """Put a poll's first request. It carries `torque` only if `fresh`."""

    cdef Heard hear(self, const char* line) noexcept nogil:
        return GARBLED

    cdef void put_stop(self) noexcept nogil:
        """Put what makes the motor limp. It must ask for no reply."""

    cdef void put_fence(self, int fence) noexcept nogil:
        """There are two, 0 and 1, so that the last one's late reply cannot pass for this one's."""

    cdef int fence_of(self, const char* line) noexcept nogil:
        """Which fence `line` answers, or -1."""
        return -1

    cdef bint is_aside(self, const char* line) noexcept nogil:
        """Whether `line` is one that comes unasked, and means nothing."""
        return False

    cdef const char* spoiler(self) noexcept nogil:
        """What ends a half-sent line so that the driver refuses it."""
        return "\n"

    def connect(self):
        device = self.bench.device
        self.synchronise()
        info = self.prepare()
        trips = sorted([self.time_poll() for _ in range(ROUND_TRIPS)])
        slow = trips[ROUND_TRIPS * 9 // 10]
        self.reply_patience = max(min(self.watchdog / 4, LONGEST_PATIENCE), 2 * slow)
        self.period, self.epoch, self.due = 1 / device.rate, NAN, 0
        self.prompt_time = slow + self.period / 2
        self.bad_frames = self.bad_commands = 0
        if device.torque_constant is not None:
            info["warnings"].append(
                "the driver is commanded in Nm, so device.torque_constant is not used"
            )
        return info | {
            "temperature": not math.isnan(self.temperature),
            "quickest_round_trip": trips[0],
            "round_trip": trips[ROUND_TRIPS // 2],
            "slow_round_trip": slow,
        }

    def synchronise(self):
        """Get past boot text, a half-sent line and old replies."""
        cdef double start = monotonic()
        self.fence, heard = 1 - self.fence, False
        while monotonic() - start < BOOT_PATIENCE:
            self.torn = True
            self.put_fence(self.fence)
            self.send()
            for line in self.lines(RETRY_TIME):
                if self.fence_of(line) == self.fence:
                    # An earlier try may have been slow and not lost.
                    list(self.lines(RETRY_TIME * (monotonic() - start > RETRY_TIME)))
                    return
                heard = line or heard
            heard = heard or self.input[:self.input_end]
        raise DeviceError(self.describe_silence(heard[:60].decode("ascii", "replace")))

    def describe_silence(self, heard):
        """`heard` is the last that came in place of a reply, if anything."""
        device = self.bench.device
        found = f"answers {heard!a}" if heard else f"does not answer within {BOOT_PATIENCE:g} s"
        return (
            f"the {device.driver} driver {found}: check its power and settings, device.driver, "
            f"and device.baud ({device.baud})"
        )

    def lines(self, double patience):
        """Yield each line that comes within `patience` seconds."""
        cdef double until = monotonic() + patience
        cdef const char* line
        cdef bint is_open, is_last = False
        while True:
            line = self.next_line()
            if line != NULL:
                yield <bytes>line
                continue
            if is_last:
                return
            is_last = monotonic() >= until
            with nogil:
                is_open = self.fill(until - monotonic())
            if not is_open:
                raise DeviceError("the port closed, or another program is reading it")

    def converse(self, bytes request, understand):
        """Send `request`, and return what `understand` makes of the reply; None means garbled."""
        for _ in range(3):
            self.put(request)
            self.send()
            reply = next((x for x in self.lines(CONNECT_PATIENCE) if not self.is_aside(x)), None)
            if reply is not None and (understood := understand(reply)) is not None:
                return understood
            self.synchronise()
        raise DeviceError(self.describe_silence((reply or b"")[:60].decode("ascii", "replace")))

    def time_poll(self):
        """How long one whole poll takes, without the wait for the GIL that follows it."""
        cdef Sample sample
        cdef double start, took
        cdef Received received
        self.period, self.epoch, self.due = 1e-6, NAN, 0
        with nogil:
            start = monotonic()
            received = self.receive(&sample, BOOT_PATIENCE)
            took = monotonic() - start
        if received == RECEIVED:
            return took
        if received == BROKEN and self.fault.cause == b"encoder_invalid":
            raise DeviceError(
                f"the driver has no valid reading from its encoder input {self.fault.value:g}: "
                "check that encoder's wiring, its settings in the driver, and its `source`"
            )
        raise DeviceError("the driver stopped answering polls: check its power and the cable")

    cdef Received receive(self, Sample* sample, double patience) noexcept nogil:
        cdef double now = monotonic(), until = now + patience, wake
        cdef const char* line
        cdef Received received
        cdef bint is_waited_out = False
        while True:
            line = self.next_line()
            if line != NULL:
                received = self.take(line, sample)
                if received != NOTHING:
                    return received
                continue
            if is_waited_out:
                self.keep_time(now)
                if now >= until or self.companion >= 0:
                    return NOTHING
            # The port is read before any clock is judged: this thread may be what was late.
            wake = self.due if self.phase == RESTING else self.asked_at + self.reply_patience
            if not self.fill(min(wake, until) - monotonic()):
                return BROKEN
            now, is_waited_out = monotonic(), True

    cdef void keep_time(self, double now) noexcept nogil:
        if self.phase != RESTING:
            if now >= self.asked_at + self.reply_patience:
                self.raise_fence()
        elif self.input_end != self.input_start:
            self.raise_fence()
        elif now >= self.due:
            if isnan(self.epoch):
                self.epoch, self.slot, self.last_slot, self.last_time = now, -1, -1, NAN
            self.slot = max(self.slot + 1, <int64_t>floor((now - self.epoch) / self.period))
            # After a late poll it catches up gently, so that no two samples are a moment apart.
            self.due = max(self.epoch + (self.slot + 1) * self.period, now + self.period / 2)
            self.phase, self.flags, self.read_at, self.is_blurred = POLLING, 0, NAN, False
            self.put_poll()
            self.fresh = False
            self.ask()

    cdef Received take(self, const char* line, Sample* sample) noexcept nogil:
        cdef Heard heard
        cdef int fence = self.fence_of(line)
        self.heard_bytes += strlen(line) + 2
        if fence >= 0 or self.is_aside(line):
            if self.phase == FENCING and fence == self.fence:
                self.phase = RESTING
            return NOTHING
        heard = self.hear(line) if self.phase == POLLING else GARBLED
        if heard == FATAL:
            return BROKEN
        if heard == ASKED_MORE and self.input_end != self.input_start:
            # What has come before the next request cannot be its reply.
            heard, self.output_length = GARBLED, 0
        if heard == GARBLED:
            self.bad_frames += 1
            if self.phase != FENCING:
                self.raise_fence()
            return NOTHING
        self.byte_time = min(
            self.byte_time, (monotonic() - self.asked_at) / (self.asked_bytes + self.heard_bytes)
        )
        if isnan(self.read_at):
            self.read_at = self.reading_time()
        if heard == COMPLETE:
            return self.deliver(sample)
        self.ask()
        return NOTHING

    cdef double reading_time(self) noexcept nogil:
        """When the last request reached the driver. A reply's arrival says less: it can wait."""
        self.is_blurred |= monotonic() - self.asked_at > self.prompt_time
        return self.asked_at + (self.byte_time * self.asked_bytes if self.byte_time < 1 else 0)

    cdef void raise_fence(self) noexcept nogil:
        if self.phase != FENCING:
            self.fence = 1 - self.fence
        self.phase, self.in_doubt = FENCING, True
        self.input_start = self.input_end = 0
        self.torn = True  # the driver too may hold half a line
        self.put_fence(self.fence)
        self.ask()

    cdef Received deliver(self, Sample* sample) noexcept nogil:
        cdef int index
        self.phase, self.in_doubt = RESTING, False
        if self.is_blurred and self.drive != DRIVE_FAULT:
            # So slow a reply may have been read at any time since its request.
            self.bad_frames += 1
            return NOTHING
        sample.tick, sample.lost = self.slot, self.slot - self.last_slot - 1
        sample.time = self.read_at - self.epoch
        sample.dt = self.period if isnan(self.last_time) else sample.time - self.last_time
        for index in range(2):
            sample.counts[index] = llround(
                self.shafts[index].turns * self.shafts[index].counts_per_turn
            )
        sample.applied = self.applied if self.drive == DRIVE_ON else 0
        sample.measured, sample.temperature, sample.load_cell = self.measured, self.temperature, NAN
        sample.drive, sample.fault, sample.energised = self.drive, self.drive_fault, self.energised
        sample.flags = self.flags | (FLAG_LATE if sample.lost else 0)
        if not self.speeds_agree(sample):
            return BROKEN
        self.last_slot, self.last_time = self.slot, sample.time
        return RECEIVED

    cdef bint speeds_agree(self, const Sample* sample) noexcept nogil:
        """Whether each encoder has moved as far as its reported speed says."""
        cdef int index
        cdef Shaft* shaft
        cdef double expected, drift
        cdef bint span_ends = self.read_at - self.checked_at > CHECK_SPAN
        for index in range(2):
            shaft = &self.shafts[index]
            expected = (shaft.speed + shaft.last_speed) / 2 * sample.dt
            drift = shaft.turns - shaft.last_turns - expected
            shaft.last_turns, shaft.last_speed = shaft.turns, shaft.speed
            if not (isnan(drift) or isnan(self.last_time) or sample.lost):
                drift -= rint(drift) if shaft.single_turn else 0
                shaft.drift += drift
                shaft.path += max(fabs(expected), fabs(expected + drift))
            if span_ends:
                drift = DRIFT_SHARE * shaft.path + DRIFT_TURNS
                shaft.strikes = shaft.strikes + 1 if fabs(shaft.drift) > drift else 0
                if shaft.strikes >= STRIKES:
                    self.fault = fault_of("speed_mismatch", fabs(shaft.drift), drift)
                    return False
                self.checked_at, shaft.drift, shaft.path = self.read_at, 0, 0
        return True

    cdef bint answer(self, Demand demand, double torque) noexcept nogil:
        if demand != DEMAND_TORQUE and demand != DEMAND_ENABLE and (
            self.demand == DEMAND_TORQUE or self.demand == DEMAND_ENABLE
        ):
            self.cut()
        self.demand, self.torque, self.fresh = demand, torque, True
        return True

    cdef void cut(self) noexcept nogil:
        self.demand, self.torque, self.applied = DEMAND_OFF, 0, 0
        if self.torn or self.phase == FENCING:
            self.discard_output()
            self.torn = True
        self.put_stop()
        self.send()

    cdef void put(self, const char* text) noexcept nogil:
        cdef int length = min(<int>strlen(text), TEXT_BYTES - self.output_length)
        memcpy(self.output + self.output_length, text, length)
        self.output_length += length

    cdef void send(self) noexcept nogil:
        """What the port will not take now is dropped, and the line that it tore is spoiled."""
        if self.torn:
            self.torn = not self.write_port(<const uint8_t*>self.spoiler(), strlen(self.spoiler()))
        if not self.torn:
            self.torn = not self.write_port(<const uint8_t*>self.output, self.output_length)
        self.output_length = 0

    cdef void ask(self) noexcept nogil:
        self.asked_bytes, self.heard_bytes, self.asked_at = self.output_length, 0, monotonic()
        self.send()

    cdef bint fill(self, double patience) noexcept nogil:
        """Read what comes within `patience` seconds. False if the port has broken."""
        self.input_end -= self.input_start
        memmove(self.input, self.input + self.input_start, self.input_end)
        self.input_start = 0
        if self.input_end == TEXT_BYTES:
            self.input[0], self.input_end = b"?", 1  # no reply is so long: it stays garbled
        cdef int64_t count = self.read_port(
            <uint8_t*>self.input + self.input_end, TEXT_BYTES - self.input_end, patience
        )
        self.input_end += max(count, 0)
        return count >= 0

    cdef const char* next_line(self) noexcept nogil:
        """The next whole line without its ending, or NULL."""
        cdef char* line = self.input + self.input_start
        cdef char* end = <char*>memchr(line, b"\n", self.input_end - self.input_start)
        if end == NULL:
            return NULL
        self.input_start = end + 1 - self.input
        if memchr(line, 0, end - line) != NULL:
            return "?"
        end[-1 if end > line and end[-1] == b"\r" else 0] = 0
        return line
