"""The real-time loop: it waits for a sample, steps the tick, answers, and queues the row."""

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.stdint cimport INT64_MAX, int64_t
from libc.stdlib cimport free
from libc.string cimport memset
from posix.time cimport CLOCK_REALTIME, nanosleep, timespec

from cext.core cimport requests, scripts
from cext.core.records cimport FLAG_BEYOND_RANGE, FLAG_LATE, Fault, Row, Sample, fault_of
from cext.core.ring cimport Ring, allocate_ring, pop, push, queued
from cext.core.state cimport TickState, Timing, is_busy, is_stopping
from cext.core.system cimport as_timespec, load, monotonic, read_clock, store
from cext.core.tick cimport step
from cext.safety cimport gate as gates
from cext.safety.device_clock cimport ClockCheck, check_clock


cdef enum:
    LATENCY_BINS = 16  # the first ends at 1 µs, and each is twice the one before

cdef double RING_TIME = 4, WAKE_TIME = 0.01


@cython.final
cdef class Loop:
    """`run` takes a thread for itself. Other threads use the rest, and `tick`'s requests."""

    cdef readonly Tick tick
    cdef TickState* state
    cdef Timing timing
    cdef Ring rows
    cdef readonly int64_t late, lost, beyond_range
    cdef int64_t latency_counts[LATENCY_BINS]
    cdef int64_t beats, row_allowance, exiting
    cdef bint pauses
    # When the last sample came, when `beats` last changed, and when this thread last ran.
    cdef double sample_at, beat_at, woke_at
    cdef int64_t beats_seen
    cdef double pace
    cdef int64_t dropped
    cdef float sent
    cdef ClockCheck clock
    cdef scripts.Scripts scripts

    def __cinit__(self, settings, bint pauses=False):
        """In lockstep an idle loop follows the wall clock or, with `pauses`, stops time."""
        self.tick = Tick(settings)
        self.state, self.timing = &self.tick.state, self.tick.state.settings.timing
        allocate_ring(&self.rows, sizeof(Row), <int64_t>(RING_TIME * self.timing.rate))
        self.pauses = pauses
        self.row_allowance = INT64_MAX

    def __dealloc__(self):
        free(self.rows.items)

    def run(self, Link link not None):
        """Returns True after `request_exit`, or False if the link failed. The torque is cut."""
        with nogil:
            self.sample_at = link.clock.now()
            self.beat_at = self.woke_at = self.pace = monotonic()
            memset(&self.clock, 0, sizeof(ClockCheck))
            while not load(&self.exiting) and self.run_once(link):
                pass
            link.cut()
        return bool(self.exiting)

    def request_exit(self):
        store(&self.exiting, True)

    def heartbeat(self):
        """Report that the thread which handles `stop` is alive."""
        store(&self.beats, self.beats + 1)

    def allow_rows(self, rows):
        """In lockstep, pause the device at this row; None lets it run."""
        store(&self.row_allowance, INT64_MAX if rows is None else rows)

    def attach_script(self, int descriptor):
        """Takes over a script's socket, and returns its number, or None if no place is free."""
        for index in range(scripts.MAX_SCRIPTS):
            if not load(&self.scripts.each[index].number):
                self.scripts.each[index].descriptor = descriptor
                store(&self.scripts.opened, self.scripts.opened + 1)
                store(&self.scripts.each[index].number, self.scripts.opened)
                return self.scripts.opened

    def allow_script(self, int64_t number):
        """From now until the daemon disarms, take commands from this script alone."""
        store(&self.scripts.commander, number)

    def close_scripts(self):
        """Call it once the loop has ended."""
        for index in range(scripts.MAX_SCRIPTS):
            if self.scripts.each[index].number:
                scripts.disconnect(&self.scripts, &self.scripts.each[index])

    def refuse_requests(self):
        """Refuse the requests that arrive outside `run`. Call it from the same thread."""
        scripts.receive_messages(&self.scripts, self.state)
        requests.process_requests(self.state)
        requests.lose_device(self.state, self.state.gate.fault)

    def take_rows(self):
        """Every waiting row, packed."""
        cdef int64_t index, count = queued(&self.rows)
        cdef bytes packed = PyBytes_FromStringAndSize(NULL, count * sizeof(Row))
        for index in range(count):
            pop(&self.rows, <Row*>PyBytes_AS_STRING(packed) + index)
        return packed

    @property
    def latency(self):
        """Upper edges in seconds, and counts, of the time from reading a sample to answering."""
        return [1e-6 * (1 << index) for index in range(LATENCY_BINS)], self.latency_counts

    cdef bint run_once(self, Link link) noexcept nogil:
        cdef Sample sample
        cdef Row row
        cdef double silence_limit
        cdef Fault fault
        cdef Received received = link.receive(&sample, WAKE_TIME)
        cdef double now = link.clock.now()
        if received == BROKEN:
            requests.lose_device(self.state, link.fault)
            return False
        if not link.lockstep:
            self.check_heartbeat(now)
        if received == NOTHING:
            # On a simulated clock a request waits for a sample that is due, so that runs repeat.
            if not link.clock.is_simulated or now - self.sample_at > 2 / self.timing.rate:
                requests.process_requests(self.state)
            if self.state.gate.state in (gates.DISARMING, gates.FAULTED):
                if link.can_time_out() and self.sent != 0:
                    link.cut()
                    self.sent = 0
            silence_limit = self.timing.idle_silence
            if gates.is_live(&self.state.gate):
                silence_limit = self.timing.armed_silence
            if not link.can_time_out() or now - self.sample_at <= silence_limit:
                return True
            fault = fault_of("silence", now - self.sample_at, silence_limit)
            requests.lose_device(self.state, fault)
            return False
        self.sample_at = now
        if link.lockstep:
            self.wait_in_lockstep(sample.dt)
            now = monotonic()  # for the latency
        else:
            fault = check_clock(&self.timing.clock, &self.clock, sample.time, now)
            if fault.cause != NULL:
                requests.fail(self.state, fault)
        cdef bint has_scripts = scripts.has_scripts(&self.scripts)
        if has_scripts:
            scripts.receive_messages(&self.scripts, self.state)
        step(self.state, &sample, &row)
        if self.state.gate.state == gates.ARMING:
            link.limit_torque(self.state.limit)
        if link.answer(gates.demand(&self.state.gate), self.state.gate.torque):
            self.sent = row.torque_command
        row.torque_command = self.sent
        self.queue_row(&row, monotonic() - now)
        if has_scripts:
            scripts.send_row(&self.scripts, self.state, &row)
        return True

    cdef void check_heartbeat(self, double now) noexcept nogil:
        cdef int64_t beats = load(&self.beats)
        cdef double timeout = self.timing.heartbeat_timeout
        # When this thread stalled too, the delay says nothing about Python or the device.
        cdef bint stalled = now - self.woke_at > 5 * WAKE_TIME
        if stalled:
            self.sample_at += now - self.woke_at
            self.beat_at += now - self.woke_at
        self.woke_at = now
        if beats != self.beats_seen:
            self.beats_seen, self.beat_at = beats, now
        elif now - self.beat_at > timeout and gates.is_live(&self.state.gate):
            requests.fail(self.state, fault_of("heartbeat", now - self.beat_at, timeout))

    cdef void wait_in_lockstep(self, double dt) noexcept nogil:
        """In lockstep, keep the device waiting while we are behind or have nothing for it to do."""
        cdef timespec pause = as_timespec(min(dt, 0.001))
        cdef bint waits
        self.pace += dt
        while not load(&self.exiting):
            self.wait_for_scripts()
            if 2 * queued(&self.rows) > self.rows.capacity:
                waits = True
            elif is_stopping(self.state):
                waits = False
            elif self.state.rows >= load(&self.row_allowance):
                waits = True
            elif is_busy(self.state) or scripts.is_followed(&self.scripts):
                waits = False
            else:
                if not self.pauses and monotonic() >= self.pace:
                    self.pace = max(self.pace, monotonic() - 0.01)
                    return
                waits = True
            if not waits:
                self.pace = monotonic()
                return
            nanosleep(&pause, NULL)

    cdef void wait_for_scripts(self) noexcept nogil:
        """Until each has answered its last row. Time goes on without one that hangs."""
        cdef scripts.Script* script
        cdef pollfd socket
        cdef double since = monotonic(), timeout
        while scripts.has_scripts(&self.scripts) and not load(&self.exiting):
            scripts.receive_messages(&self.scripts, self.state)
            script = scripts.awaited(&self.scripts)
            if script == NULL:
                return
            timeout = self.timing.script_timeout
            if is_stopping(self.state) or self.state.gate.state == gates.STOPPING:
                timeout = self.timing.script_timeout_in_stop
            script.is_absent = monotonic() - since > timeout
            socket.fd = script.descriptor
            poll_input(&socket, 1, WAKE_TIME)

    cdef void queue_row(self, Row* row, double latency) noexcept nogil:
        cdef int index = 0
        while index < LATENCY_BINS - 1 and latency > 1e-6 * (1 << index):
            index += 1
        self.latency_counts[index] += 1
        self.late += row.flags & FLAG_LATE != 0
        self.lost += row.lost
        self.beyond_range += row.flags & FLAG_BEYOND_RANGE != 0
        row.host_time = read_clock(CLOCK_REALTIME) - latency
        row.lost += self.dropped
        if push(&self.rows, row):
            self.dropped = 0
            return
        self.dropped = row.lost + 1
        self.lost += 1
        self.state.rows -= 1
        requests.fail(self.state, fault_of("ring_full", self.rows.capacity, self.rows.capacity))
