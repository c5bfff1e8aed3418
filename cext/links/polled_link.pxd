from libc.stdint cimport int64_t, uint32_t

from seadaq._cext.link cimport Link, Received
from cext.core.records cimport Demand, Drive, Fault, Sample


cdef enum:
    TEXT_BYTES = 512

# What a line from the driver is, to the poll that waits for it.
cdef enum Heard:
    GARBLED
    ASKED_MORE  # a good reply, and the poll's next request has been put
    COMPLETE
    FATAL  # `fault` says why

cdef enum Phase:
    RESTING
    POLLING
    FENCING

# One encoder as the driver reports it, and the running comparison of its two readings.
cdef struct Shaft:
    int input  # -1 if the sensor device reads it
    double counts_per_turn
    bint single_turn
    double turns, speed  # this poll's; the speed is in turns a second, or NaN
    double last_turns, last_speed
    double drift, path
    int strikes


cdef class PolledLink(Link):
    cdef readonly object bench
    cdef double period, watchdog, reply_patience, prompt_time
    cdef Shaft shafts[2]

    # What the gate last wanted. It is `fresh` until a poll has carried it.
    cdef Demand demand
    cdef double torque
    cdef bint fresh

    # A driver's poll leaves its findings here and in `shafts`.
    cdef double applied, measured, temperature
    cdef Drive drive
    cdef Fault drive_fault
    cdef bint energised
    cdef uint32_t flags

    cdef char output[TEXT_BYTES]
    cdef int output_length
    cdef bint torn
    cdef char input[TEXT_BYTES]
    cdef int input_start, input_end

    cdef Phase phase
    cdef int fence
    cdef bint in_doubt  # a reply has gone missing since the last sample
    cdef bint is_blurred
    cdef int asked_bytes, heard_bytes
    cdef double asked_at, byte_time, due, read_at, last_time, checked_at
    cdef int64_t slot, last_slot

    # Each driver overrides these.
    cdef void put_poll(self) noexcept nogil
    cdef Heard hear(self, const char* line) noexcept nogil
    cdef void put_stop(self) noexcept nogil
    cdef void put_fence(self, int fence) noexcept nogil
    cdef int fence_of(self, const char* line) noexcept nogil
    cdef bint is_aside(self, const char* line) noexcept nogil
    cdef const char* spoiler(self) noexcept nogil

    cdef void put(self, const char* text) noexcept nogil
    cdef double reading_time(self) noexcept nogil
    cdef void send(self) noexcept nogil
    cdef void ask(self) noexcept nogil
    cdef bint fill(self, double patience) noexcept nogil
    cdef const char* next_line(self) noexcept nogil
    cdef Received take(self, const char* line, Sample* sample) noexcept nogil
    cdef void keep_time(self, double now) noexcept nogil
    cdef void raise_fence(self) noexcept nogil
    cdef Received deliver(self, Sample* sample) noexcept nogil
    cdef bint speeds_agree(self, const Sample* sample) noexcept nogil
