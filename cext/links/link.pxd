from libc.stdint cimport int64_t, uint8_t

from cext.core.records cimport Demand, Fault, Sample


cdef enum Received:
    NOTHING
    RECEIVED
    BROKEN  # `Link.fault` says why; only a new handshake helps


cdef class Link:
    cdef int descriptor
    cdef int companion  # a second port, whose input also ends a wait; -1 for none
    cdef double epoch  # the host's clock at a sample's time 0; NaN if the device keeps the time
    cdef readonly bint lockstep
    cdef readonly int64_t bad_frames  # that the host has refused
    cdef readonly int64_t bad_commands  # that the device has refused, if it says
    cdef Fault fault

    # Each driver overrides these three.
    cdef Received receive(self, Sample* sample, double patience) noexcept nogil
    cdef bint answer(self, Demand demand, double torque) noexcept nogil
    cdef void cut(self) noexcept nogil
    # And this one, if the device has a clamp that the host can set.
    cdef void limit_torque(self, double limit) noexcept nogil

    cdef int64_t read_port(self, uint8_t* buffer, int64_t size, double patience) noexcept nogil
    cdef bint write_port(self, const uint8_t* data, int64_t size) noexcept nogil
    cdef void discard_output(self) noexcept nogil
