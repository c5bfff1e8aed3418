"""The sensing chain: counts, encoder correction, time alignment, deflection, spring torque.

Each stage is the identity without its calibration.
"""

from libc.math cimport fabs, floor, remainder, sin
from libc.stdint cimport int64_t

from cext.core.records cimport Motion, low_pass, low_pass_gain
from cext.sensing.encoders cimport ERROR_KNOTS, Count, Encoder, Geometry, Tracking
from cext.sensing.spring cimport relax, spring_torque


cdef inline void measure(
    const Geometry* geometry, Tracking* tracking, Motion* motion
) noexcept nogil:
    """Runs after each new pair of counts."""
    cdef int index
    cdef Count* count
    cdef const Encoder* encoder
    cdef double velocity, error
    if tracking.dt != tracking.filter_dt:
        tracking.filter_dt = tracking.dt
        tracking.filter_gain = low_pass_gain(geometry.velocity_hz, tracking.dt)
        tracking.guard_gain = low_pass_gain(geometry.guard_velocity_hz, tracking.dt)
        tracking.lead_gain = low_pass_gain(geometry.lead_hz, tracking.dt)
    for index in range(2):
        count, encoder = &tracking.counts[index], &geometry.encoders[index]
        velocity = count.moved * tracking.rate
        low_pass(&count.guard_velocity, velocity, tracking.guard_gain)
        if encoder.has_error:
            error = error_at(encoder, count.raw)
            velocity -= (error - count.error) * tracking.rate
            count.error = error
        low_pass(&count.velocity, velocity, tracking.filter_gain)
        if encoder.lead:
            low_pass(&count.lead_velocity, velocity, tracking.lead_gain)
    motion.dt = tracking.dt
    combine(geometry, tracking, motion)


cdef inline void combine(
    const Geometry* geometry, Tracking* tracking, Motion* motion
) noexcept nogil:
    cdef int index
    cdef const Count* count
    cdef const Encoder* encoder
    cdef double angle, velocity
    cdef double motor = 0, load = 0, deflection = tracking.deflection_at_zero
    cdef double motor_velocity = 0, load_velocity = 0, guard_speed = 0
    for index in range(2):
        count, encoder = &tracking.counts[index], &geometry.encoders[index]
        angle = (count.total - count.error - count.corrected_zero) * encoder.step
        velocity = count.velocity * encoder.step
        motor += encoder.to_motor * angle
        load += encoder.to_load * angle
        deflection += encoder.to_deflection * angle + encoder.lead * count.lead_velocity
        motor_velocity += encoder.to_motor * velocity
        guard_speed += encoder.to_motor * encoder.step * count.guard_velocity
        load_velocity += encoder.to_load * velocity
    motion.motor_angle, motion.load_angle, motion.deflection = motor, load, deflection
    motion.motor_velocity, motion.load_velocity = motor_velocity, load_velocity
    motion.guard_speed, motion.zero_shift = guard_speed, tracking.zero_shift
    motion.spring_torque = spring_torque(&geometry.spring, &tracking.spring, deflection)
    motion.nonlinear_torque = motion.spring_torque - geometry.spring.stiffness * deflection


cdef inline bint start_from_zero(const Geometry* geometry, Tracking* tracking) noexcept nogil:
    """For a new zero. False if the spring is too far from its remembered centre there."""
    cdef bint knew_centre = tracking.knows_centre
    place_zero(geometry, tracking)
    if not (knew_centre and tracking.knows_centre):
        relax(
            &geometry.spring, &tracking.spring, tracking.deflection_at_zero,
            geometry.gravity_torque * sin(tracking.zero_shift - geometry.hangs_at),
        )
    return tracking.knows_centre or geometry.relaxed_within == 0


cdef inline void place_zero(const Geometry* geometry, Tracking* tracking) noexcept nogil:
    """Relates the zero to the calibration's."""
    cdef int index
    cdef Count* count
    cdef const Encoder* encoder
    cdef double zero, angle, deflection = 0
    tracking.zero_shift = tracking.filter_dt = 0
    for index in range(2):
        count, encoder = &tracking.counts[index], &geometry.encoders[index]
        zero = count.origin + count.zero_fraction
        count.error = error_at(encoder, count.raw)
        count.corrected_zero = count.zero_fraction - error_at(encoder, zero)
        angle = remainder(zero - encoder.relaxed_count, encoder.wraps_at)
        angle += error_at(encoder, encoder.relaxed_count) - error_at(encoder, zero)
        deflection += encoder.to_deflection * encoder.step * angle
        tracking.zero_shift += encoder.to_zero_shift * angle
    # The motor's whole turns are unknown, so take those that leave the spring most relaxed.
    if geometry.motor_turn:
        deflection = remainder(deflection, geometry.motor_turn)
    tracking.knows_centre = fabs(deflection) < geometry.relaxed_within
    tracking.deflection_at_zero = deflection if tracking.knows_centre else 0


cdef inline double error_at(const Encoder* encoder, double count) noexcept nogil:
    cdef double place = count * encoder.knots_per_count
    cdef int64_t knot = <int64_t>(place if place >= 0 else floor(place))
    cdef const double* errors = encoder.errors + (knot & (ERROR_KNOTS - 1))
    return errors[0] + (place - knot) * (errors[1] - errors[0])
