"""The safety gate. Every torque passes it, its faults latch, and nothing re-arms by itself."""

from libc.math cimport fabs, isfinite, nextafterf
from libc.stdint cimport uint32_t

from cext.core.records cimport (
    DEMAND_CLEAR, DEMAND_ENABLE, DEMAND_OFF, DEMAND_TORQUE, DRIVE_FAULT, DRIVE_OFF, DRIVE_ON,
    FLAG_ARMED, FLAG_FAULT, FLAG_SATURATED, FLAG_STOPPING, Demand, Fault, Sample, clamp, fault_of,
    no_fault,
)


# ARMING, DISARMING and CLEARING wait for the device to confirm.
cdef enum State:
    DISARMED
    ARMING
    ARMED
    STOPPING
    DISARMING
    FAULTED
    CLEARING

cdef struct Gate:
    State state
    double elapsed  # in this state
    double torque  # the last that passed
    double stop_from
    Fault fault


cdef inline bint is_live(const Gate* gate) noexcept nogil:
    """Whether torque may pass."""
    return gate.state == ARMED or gate.state == STOPPING


cdef inline bint is_faulted(const Gate* gate) noexcept nogil:
    return gate.state == FAULTED or gate.state == CLEARING


cdef inline void enter(Gate* gate, State state) noexcept nogil:
    gate.state = state
    gate.elapsed = 0
    if not is_live(gate):
        gate.torque = 0
    if not is_faulted(gate):
        gate.fault = no_fault()


cdef inline void stop(Gate* gate, bint now) noexcept nogil:
    if gate.state == ARMED and not now and gate.torque != 0:
        gate.stop_from = fabs(gate.torque)
        enter(gate, STOPPING)
    elif gate.state == ARMING or gate.state == ARMED or gate.state == STOPPING and now:
        enter(gate, DISARMING)


cdef inline void trip(Gate* gate, Fault fault) noexcept nogil:
    """Latch `fault`, if it is one. The first cause is kept."""
    if fault.cause != NULL and gate.state != FAULTED:
        gate.fault = fault
        enter(gate, FAULTED)


cdef inline void follow_device(Gate* gate, const Sample* sample, double timeout) noexcept nogil:
    """Change state only when the device confirms it, which it must do within `timeout`."""
    gate.elapsed += sample.dt
    cdef bint overdue = gate.elapsed > timeout
    if gate.state == CLEARING and sample.drive == DRIVE_OFF:
        enter(gate, DISARMED)
    elif sample.drive == DRIVE_FAULT:
        if gate.state != CLEARING or overdue:
            trip(gate, sample.fault)
    elif sample.drive == DRIVE_ON:
        if gate.state == ARMING:
            enter(gate, ARMED)
        elif overdue and (gate.state == DISARMING or gate.state == CLEARING):
            trip(gate, fault_of("not_disabled", gate.elapsed, timeout))
    elif gate.state == DISARMING:
        enter(gate, DISARMED)
    elif is_live(gate):
        trip(gate, fault_of("dropped_out", 0, 0))
    elif gate.state == ARMING and overdue:
        trip(gate, fault_of("not_enabled", gate.elapsed, timeout))


cdef inline double pass_torque(
    Gate* gate, double wanted, double limit, double stop_ramp, uint32_t* flags
) noexcept nogil:
    """The torque to send, which is exact as a float32 and never past `limit`."""
    if is_live(gate) and not isfinite(wanted):
        trip(gate, fault_of("not_finite", wanted, 0))
    if gate.state == STOPPING and gate.elapsed >= stop_ramp:
        enter(gate, DISARMING)
    if not is_live(gate):
        flags[0] |= FLAG_FAULT if is_faulted(gate) else 0
        return 0
    flags[0] |= FLAG_ARMED | (FLAG_SATURATED if fabs(wanted) > limit else 0)
    if gate.state == STOPPING:
        # The controller stays active while the torque limit ramps to zero.
        flags[0] |= FLAG_STOPPING
        limit = min(limit, gate.stop_from * (1 - gate.elapsed / stop_ramp))
    cdef float torque = <float>clamp(wanted, limit)
    gate.torque = nextafterf(torque, 0) if fabs(<double>torque) > limit else torque
    return gate.torque


cdef inline Demand demand(const Gate* gate) noexcept nogil:
    if is_live(gate):
        return DEMAND_TORQUE
    if gate.state == ARMING:
        return DEMAND_ENABLE
    return DEMAND_CLEAR if gate.state == CLEARING else DEMAND_OFF
