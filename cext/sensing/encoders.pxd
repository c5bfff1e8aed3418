"""From two wrapping counts to angles, deflection, spring torque and filtered velocities."""

from libc.math cimport fabs, floor
from libc.stdint cimport int64_t

from cext.core.records cimport Motion, Sample, low_pass, low_pass_gain


cdef enum Place:
    AT_MOTOR
    AT_LOAD
    AT_SPRING

cdef struct Encoder:
    Place place
    int64_t wraps_at
    double step  # signed, in rad or m a count
    # What one unit of this encoder's angle adds to each of these.
    double to_motor
    double to_load
    double to_deflection
    double deflection_per_count  # with the other side held still

cdef struct Geometry:
    Encoder encoders[2]
    double output_stiffness
    double velocity_hz
    double guard_velocity_hz

cdef struct Count:
    int64_t raw
    int64_t total  # since the zero; an integer, so that it is exact after any number of turns
    double zero_fraction
    int64_t moved  # in the last sample
    double prediction_error  # `moved`, less what a constant speed would give
    double speed  # in counts a second
    double velocity  # the same, filtered
    double guard_velocity  # and filtered for the guards

cdef struct Tracking:
    bint started
    Count counts[2]
    double filter_dt
    double filter_gain
    double guard_gain
    double rate


cdef inline void unwrap(
    Count* count, int64_t wraps_at, int64_t raw, double dt, double rate
) noexcept nogil:
    """Take the turn that is nearest to the last speed, which also bridges lost samples."""
    cdef int64_t moved = raw - count.raw
    cdef double expected = count.speed * dt
    if 2 * fabs(moved - expected) > wraps_at:
        moved -= wraps_at * <int64_t>floor((moved - expected) / wraps_at + 0.5)
    count.raw = raw
    count.total += moved
    count.moved = moved
    count.prediction_error = moved - expected
    # A speed estimate past half a turn a tick could lock on to an alias and never recover.
    count.speed = moved * rate if 4 * fabs(count.prediction_error) < wraps_at else 0


cdef inline void track(
    const Geometry* geometry, Tracking* tracking, const Sample* sample, Motion* motion
) noexcept nogil:
    cdef int index
    cdef Count* count
    cdef const Encoder* encoder
    cdef double angle, velocity
    if sample.dt != tracking.filter_dt:
        tracking.filter_dt, tracking.rate = sample.dt, 1 / sample.dt
        tracking.filter_gain = low_pass_gain(geometry.velocity_hz, sample.dt)
        tracking.guard_gain = low_pass_gain(geometry.guard_velocity_hz, sample.dt)
    motion.dt = sample.dt
    motion.motor_angle = motion.load_angle = motion.deflection = 0
    motion.motor_velocity = motion.load_velocity = motion.guard_speed = 0
    for index in range(2):
        count, encoder = &tracking.counts[index], &geometry.encoders[index]
        if not tracking.started:
            count.raw = sample.counts[index]
            count.speed = count.velocity = count.guard_velocity = 0
        unwrap(count, encoder.wraps_at, sample.counts[index], sample.dt, tracking.rate)
        velocity = count.moved * tracking.rate
        low_pass(&count.velocity, velocity, tracking.filter_gain)
        low_pass(&count.guard_velocity, velocity, tracking.guard_gain)
        angle = (count.total - count.zero_fraction) * encoder.step
        velocity = count.velocity * encoder.step
        motion.motor_angle += encoder.to_motor * angle
        motion.load_angle += encoder.to_load * angle
        motion.deflection += encoder.to_deflection * angle
        motion.motor_velocity += encoder.to_motor * velocity
        motion.guard_speed += encoder.to_motor * encoder.step * count.guard_velocity
        motion.load_velocity += encoder.to_load * velocity
    motion.spring_torque = geometry.output_stiffness * motion.deflection
    tracking.started = True
