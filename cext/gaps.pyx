"""Whether the count of an encoder's turns is certain after lost samples.

Unwrapping takes the turn that is nearest to the last speed. That is certain if no other turn can
be reached within the speed limit, or with the torque that acted, or with the spring's energy.
"""

from libc.math cimport INFINITY, fabs, hypot

from seadaq._cext.encoders cimport AT_LOAD, AT_MOTOR, Geometry, Tracking
from seadaq._cext.records cimport Fault, fault_of, no_fault

# The bench file's resonance may be wrong by this factor, and its stiffness by this share.
cdef double RESONANCE_ERROR = 1.5, STIFFNESS_ERROR = 0.4


cdef GapBounds gap_bounds_of(bench, const Geometry* geometry) except *:
    actuator, tolerances = bench.physical_actuator, bench.tolerances
    beta, resonance = actuator.gearing[1], actuator.locked_resonance
    cdef GapBounds bounds
    bounds.longest = bench.device.watchdog
    for index in range(2):
        bounds.top_speed[index] = bench.limits.top_speed * beta / geometry.encoders[index].windup
    bounds.per_torque = 1 / (beta * actuator.stiffness)
    bounds.friction, bounds.play = tolerances.friction * bounds.per_torque, tolerances.play
    bounds.slowest = resonance / RESONANCE_ERROR if resonance else 0
    bounds.fastest = resonance * RESONANCE_ERROR if resonance else INFINITY
    return bounds


cdef Fault check_gap(
    const GapBounds* bounds,
    const Geometry* geometry,
    const BeforeGap* before,
    const Tracking* after,
    double deflection,
    double torque,
    double gap,
) noexcept nogil:
    """`deflection` and `torque` are those after the gap."""
    cdef int index
    cdef double speed, error, room
    for index in range(2):
        speed, error = fabs(before.tracking.counts[index].speed), after.counts[index].surprise
        # The distance in counts from the expected position to the next nearest turn.
        room = geometry.encoders[index].wraps_at - fabs(error)
        if (bounds.top_speed[index] + speed) * gap < room:
            continue
        if gap > bounds.longest:
            return fault_of("gap", gap, bounds.longest)
        if geometry.encoders[index].place == AT_MOTOR:
            if motor_is_certain(bounds, geometry, before, after, deflection, torque, gap):
                continue
        elif speed * gap + fabs(error) < room / 4:
            continue  # only the spring drives it, and it is slow and near its expected position
        return fault_of("gap", gap, room / (bounds.top_speed[index] + speed))
    return no_fault()


cdef bint motor_is_certain(
    const GapBounds* bounds,
    const Geometry* geometry,
    const BeforeGap* before,
    const Tracking* after,
    double deflection,
    double torque,
    double gap,
) noexcept nogil:
    """The motor's is the first encoder. All distances here are deflections."""
    cdef double windup = geometry.encoders[0].windup, rate = 0
    cdef double turn = geometry.encoders[0].wraps_at * windup
    cdef int index
    for index in range(2):
        rate += (
            geometry.encoders[index].to_deflection * geometry.encoders[index].step
            * before.tracking.counts[index].guarded
        )
    cdef double balance = before.torque * bounds.per_torque
    cdef double balance_error = STIFFNESS_ERROR * fabs(balance) + bounds.per_torque * max(
        fabs(torque - before.torque), fabs(before.command - before.torque)
    )
    cdef double imbalance = fabs(before.deflection - balance) + balance_error
    cdef double from_other = fabs(after.counts[1].surprise) * geometry.encoders[1].windup
    cdef double coasting = fabs(before.tracking.counts[0].speed) * windup * gap

    # A steady imbalance moves the motor by this share of itself. Friction can only slow it.
    cdef double share = (bounds.fastest * gap) ** 2 / 2
    cdef double stray = (imbalance + fabs(rate) * gap + from_other) * share
    stray += min(coasting, bounds.friction * share)
    if stray + fabs(after.counts[0].surprise) * windup < turn:
        return True

    cdef double swing = hypot(imbalance, rate / max(bounds.slowest, 1 / gap))
    swing += balance_error + from_other + bounds.play + min(coasting, bounds.friction)
    return geometry.encoders[1].place == AT_LOAD and swing + fabs(deflection - balance) < turn
