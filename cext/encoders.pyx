"""From two wrapping counts to angles, deflection, spring torque and filtered velocities."""

from libc.math cimport fabs, floor
from libc.stdint cimport int64_t

from seadaq._cext.records cimport Motion, Sample, smoothing, without_denormal

# The guards' own filter, so that no setting of the user's can hide a runaway.
cdef double SLOWEST_GUARD_HZ = 50


cdef Geometry geometry_of(bench) except *:
    alpha, beta = bench.actuator.gearing
    fitted = bench.encoders.fitted
    # Motor angle, load angle and deflection for one unit of each encoder, the other being still.
    shares = {
        ("motor", "load"): ((1, 0, beta), (0, 1, -alpha)),
        ("motor", "spring"): ((1, beta / alpha, 0), (0, -1 / alpha, 1)),
        ("load", "spring"): ((alpha / beta, 1, 0), (1 / beta, 0, 1)),
    }[tuple(fitted)]
    places = {"motor": (AT_MOTOR, beta), "load": (AT_LOAD, alpha), "spring": (AT_SPRING, 1)}
    cdef Geometry geometry
    cdef Encoder* encoder
    for index, (place, written) in enumerate(fitted.items()):
        encoder = &geometry.encoders[index]
        encoder.place = places[place][0]
        encoder.wraps_at = 2**32 if bench.counts_turns(written) else written.wraps_at
        encoder.step = written.sign * written.step
        encoder.to_motor, encoder.to_load, encoder.to_deflection = shares[index]
        encoder.windup = places[place][1] * written.step
    geometry.output_stiffness = alpha * bench.physical_actuator.stiffness
    geometry.velocity_hz = bench.velocity_hz
    return geometry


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
    count.surprise = moved - expected
    # A guess past half a turn a tick could lock on to an alias and count turns for ever.
    count.speed = moved * rate if 4 * fabs(count.surprise) < wraps_at else 0


cdef inline double filtered(double state, double value, double gain) noexcept nogil:
    return without_denormal(state + gain * (value - state))


cdef void track(
    const Geometry* geometry, Tracking* tracking, const Sample* sample, Motion* motion
) noexcept nogil:
    cdef int index
    cdef Count* count
    cdef const Encoder* encoder
    cdef double angle, velocity
    if sample.dt != tracking.filter_dt:
        tracking.filter_dt, tracking.rate = sample.dt, 1 / sample.dt
        tracking.filter_gain = smoothing(geometry.velocity_hz, sample.dt)
        tracking.guard_gain = smoothing(max(geometry.velocity_hz, SLOWEST_GUARD_HZ), sample.dt)
    motion.dt = sample.dt
    motion.motor_angle = motion.load_angle = motion.deflection = 0
    motion.motor_velocity = motion.load_velocity = motion.guarded_speed = 0
    for index in range(2):
        count, encoder = &tracking.counts[index], &geometry.encoders[index]
        if not tracking.started:
            count.raw = sample.counts[index]
            count.speed = count.velocity = count.guarded = 0
        unwrap(count, encoder.wraps_at, sample.counts[index], sample.dt, tracking.rate)
        velocity = count.moved * tracking.rate
        count.velocity = filtered(count.velocity, velocity, tracking.filter_gain)
        count.guarded = filtered(count.guarded, velocity, tracking.guard_gain)
        angle = (count.total - count.zero_fraction) * encoder.step
        velocity = count.velocity * encoder.step
        motion.motor_angle += encoder.to_motor * angle
        motion.load_angle += encoder.to_load * angle
        motion.deflection += encoder.to_deflection * angle
        motion.motor_velocity += encoder.to_motor * velocity
        motion.guarded_speed += encoder.to_motor * encoder.step * count.guarded
        motion.load_velocity += encoder.to_load * velocity
    motion.spring_torque = geometry.output_stiffness * motion.deflection
    tracking.started = True


cdef void set_zero(Count* count, int64_t whole, double fraction) noexcept nogil:
    count.total -= whole
    count.zero_fraction = fraction
