"""The real-time loop: it waits for a sample, steps the tick, answers, and hands on the row."""

cimport cython
from libc.stdint cimport INT64_MAX, int64_t
from libc.string cimport memset
from posix.time cimport CLOCK_REALTIME, nanosleep, timespec

from seadaq._cext cimport gate as gates
from seadaq._cext.device_clock cimport ClockCheck, check_clock
from seadaq._cext.link cimport BROKEN, NOTHING, Link, Received
from seadaq._cext.records cimport FLAG_BEYOND_RANGE, FLAG_LATE, Fault, Row, Sample, fault_of
from seadaq._cext.ring cimport Ring
from seadaq._cext.system cimport as_timespec, load, monotonic, read_clock, store
from seadaq._cext.tick cimport Tick


cdef enum:
    LATENCY_BINS = 16  # the first ends at 1 µs, and each is twice the one before

cdef double RING_TIME = 4, HEARTBEAT_TIME = 1, IDLE_SILENCE = 1, WAKE_TIME = 0.01


@cython.final
cdef class Loop:
    """`run` takes a thread for itself. Other threads use the rest, and `tick`'s orders."""

    cdef readonly Tick tick
    cdef readonly Ring rows
    cdef readonly int64_t late, lost, beyond_range
    cdef int64_t latency_counts[LATENCY_BINS]
    cdef int64_t beats, row_allowance, leaving
    cdef bint pauses
    cdef double armed_silence
    # When the last sample came, when `beats` last changed, and when this thread last ran.
    cdef double heard_at, beat_at, woke_at
    cdef int64_t beats_seen
    cdef double pace
    cdef int64_t dropped
    cdef float sent
    cdef ClockCheck clock

    def __init__(self, bench, bint pauses=False):
        """In lockstep an idle loop keeps to the wall clock or, if it `pauses`, stops time."""
        self.tick = Tick(bench)
        self.rows = Ring(sizeof(Row), int(RING_TIME * bench.device.rate))
        self.pauses = pauses
        self.row_allowance = INT64_MAX
        self.armed_silence = max(2 * bench.device.watchdog, 0.1)

    def run(self, Link link not None):
        """Returns True after `leave`, or False when the link broke. Either way it has cut."""
        with nogil:
            self.heard_at = self.beat_at = self.woke_at = self.pace = monotonic()
            memset(&self.clock, 0, sizeof(ClockCheck))
            while not load(&self.leaving) and self.turn(link):
                pass
            link.cut()
        return bool(self.leaving)

    def leave(self):
        store(&self.leaving, True)

    def beat(self):
        """Say that the thread which takes `stop` is alive."""
        store(&self.beats, self.beats + 1)

    def allow_rows(self, rows):
        """In lockstep, hold the device back at this row; None lets it run."""
        store(&self.row_allowance, INT64_MAX if rows is None else rows)

    def refuse_orders(self):
        """Answer the orders that come while `run` is not running; call it from the same thread."""
        self.tick.attend()
        self.tick.lose_device(self.tick.gate.fault)

    @property
    def latency(self):
        """Upper edges in seconds, and counts, of the time from reading a sample to answering."""
        return [1e-6 * (1 << index) for index in range(LATENCY_BINS)], self.latency_counts

    cdef bint turn(self, Link link) noexcept nogil:
        cdef Sample sample
        cdef Row row
        cdef double silence_limit
        cdef Fault fault
        cdef Received received = link.receive(&sample, WAKE_TIME)
        cdef double now = monotonic()
        if received == BROKEN:
            self.tick.lose_device(link.fault)
            return False
        if not link.lockstep:
            self.check_heartbeat(now)
        if received == NOTHING:
            self.tick.attend()
            if self.tick.gate.state == gates.DISARMING or self.tick.gate.state == gates.FAULTED:
                if not link.lockstep and self.sent != 0:
                    link.cut()
                    self.sent = 0
            silence_limit = self.armed_silence if gates.is_live(&self.tick.gate) else IDLE_SILENCE
            if link.lockstep or now - self.heard_at <= silence_limit:
                return True
            self.tick.lose_device(fault_of("silence", now - self.heard_at, silence_limit))
            return False
        if link.lockstep:
            self.hold_back(sample.dt)
            now = monotonic()
        else:
            fault = check_clock(&self.clock, sample.time, now)
            if fault.cause != NULL:
                self.tick.fail(fault)
        self.heard_at = now
        self.tick.step(&sample, &row)
        if self.tick.gate.state == gates.ARMING:
            link.limit_torque(self.tick.limit)
        if link.answer(gates.demand(&self.tick.gate), self.tick.gate.torque):
            self.sent = row.torque_command
        row.torque_command = self.sent
        self.account(&row, monotonic() - now)
        return True

    cdef void check_heartbeat(self, double now) noexcept nogil:
        cdef int64_t beats = load(&self.beats)
        # When this thread stalled too, neither Python nor the device is to blame.
        cdef bint stalled = now - self.woke_at > 5 * WAKE_TIME
        if stalled:
            self.heard_at += now - self.woke_at
            self.beat_at += now - self.woke_at
        self.woke_at = now
        if beats != self.beats_seen:
            self.beats_seen, self.beat_at = beats, now
        elif now - self.beat_at > HEARTBEAT_TIME and gates.is_live(&self.tick.gate):
            self.tick.fail(fault_of("heartbeat", now - self.beat_at, HEARTBEAT_TIME))

    cdef void hold_back(self, double dt) noexcept nogil:
        """In lockstep, keep the device waiting while we are behind or have nothing for it to do."""
        cdef timespec nap = as_timespec(min(dt, 0.001))
        cdef bint waits
        self.pace += dt
        while not load(&self.leaving):
            if 2 * self.rows.waiting() > self.rows.capacity:
                waits = True
            elif self.tick.is_stopping():
                waits = False
            elif self.tick.rows >= load(&self.row_allowance):
                waits = True
            elif self.tick.is_busy():
                waits = False
            else:
                if not self.pauses and monotonic() >= self.pace:
                    self.pace = max(self.pace, monotonic() - 0.01)
                    return
                waits = True
            if not waits:
                self.pace = monotonic()
                return
            nanosleep(&nap, NULL)

    cdef void account(self, Row* row, double latency) noexcept nogil:
        cdef int index = 0
        while index < LATENCY_BINS - 1 and latency > 1e-6 * (1 << index):
            index += 1
        self.latency_counts[index] += 1
        self.late += row.flags & FLAG_LATE != 0
        self.lost += row.lost
        self.beyond_range += row.flags & FLAG_BEYOND_RANGE != 0
        row.host_time = read_clock(CLOCK_REALTIME) - latency
        row.lost += self.dropped
        if self.rows.push(row):
            self.dropped = 0
            return
        self.dropped = row.lost + 1
        self.lost += 1
        self.tick.rows -= 1
        self.tick.fail(fault_of("ring_full", self.rows.capacity, self.rows.capacity))
