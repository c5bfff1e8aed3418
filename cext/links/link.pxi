"""The interface between the loop and a driver. Handshakes are subclasses, in seadaq/drivers."""

from libc.math cimport NAN
from libc.stdint cimport int64_t

from cext.core.records cimport DEMAND_ENABLE, DEMAND_TORQUE, Demand, Fault, Sample

from seadaq.errors import DeviceError


cdef enum Received:
    NOTHING
    RECEIVED
    BROKEN  # `Link.fault` says why; only a new handshake helps


cdef class Link:
    cdef readonly Transport transport
    cdef readonly Clock clock
    cdef double epoch  # the clock's time at a sample's time 0; NaN if the device keeps the time
    cdef public bint lockstep  # whether the device's time waits for the host
    cdef public int64_t bad_frames  # rejected by the host
    cdef public int64_t bad_commands  # rejected by the device, if it reports that
    cdef Fault fault

    def __init__(self, Transport transport not None):
        self.transport, self.clock, self.epoch = transport, transport.clock, NAN
        self.lockstep = self.clock.is_simulated

    def close(self):
        """Turn the motor off, if the port still works. The loop has ended."""
        self.cut()

    @property
    def last_fault(self):
        return fault_tuple(self.fault)

    cdef Received receive(self, Sample* sample, double timeout) noexcept nogil:
        """Wait up to `timeout` seconds for the next sample."""
        return NOTHING

    cdef bint answer(self, Demand demand, double torque) noexcept nogil:
        """Answer the last sample. Returns False if it is skipped because newer ones are waiting."""
        return False

    cdef void cut(self) noexcept nogil:
        """Turn the motor off, even after a partial write, and wait for no reply."""

    cdef void limit_torque(self, double limit) noexcept nogil:
        """Set the device's own clamp, if it has one. It must apply before the motor is enabled."""

    cdef inline bint can_time_out(self) noexcept nogil:
        """False in lockstep on the host's clock, where silence only means a busy machine."""
        return self.clock.is_simulated or not self.lockstep


cdef inline bint wants_motor_on(Demand demand) noexcept nogil:
    return demand == DEMAND_TORQUE or demand == DEMAND_ENABLE


cdef port_failed():
    return DeviceError("the port closed, or another program is reading it")


cdef fault_tuple(Fault fault):
    return (fault.cause.decode(), fault.value, fault.limit) if fault.cause else None
