"""The conditions that are faults. Each comparison is written so that NaN fails it."""

from libc.math cimport INFINITY, fabs, isfinite, isnan
from libc.stdint cimport uint32_t

from seadaq._cext.encoders cimport AT_LOAD, AT_MOTOR, AT_SPRING, Count, Encoder, Geometry, Tracking
from seadaq._cext.records cimport (
    FLAG_LATE, FLAG_OUTLIER, Fault, Motion, Sample, fault_of, no_fault
)

# Of the ticks in about the last second.
cdef double MAX_LATE_SHARE = 0.5
cdef double TEMPERATURE_SPIKE = 10
cdef double DEAD_STOP_COUNTS = 16, DEAD_STOP_TIME = 0.025, STRAIN_TIME = 0.1
# Friction alone may brake a motor this hard, in rad/s², which stops it within one long tick.
cdef double HARDEST_BRAKING = 6000

cdef const char* JUMPED[3]
cdef const char* FROZEN[3]
JUMPED[:] = [b"motor_encoder_jump", b"load_encoder_jump", b"spring_encoder_jump"]
FROZEN[:] = [b"motor_encoder_frozen", b"load_encoder_frozen", b"spring_encoder_frozen"]


cdef Limits limits_of(bench, const Geometry* geometry) except *:
    written, device, actuator = bench.limits, bench.device, bench.physical_actuator
    cdef Limits limits
    limits.torque = written.motor_torque
    limits.deflection = written.deflection
    limits.lowest_travel = written.travel[0] if written.travel else -INFINITY
    limits.highest_travel = written.travel[1] if written.travel else INFINITY
    limits.speed = written.motor_speed or INFINITY
    limits.temperature = written.highest_temperature
    limits.needs_temperature = written.temperature is not None
    limits.cooling, limits.heat = written.cooling, written.heat
    limits.overload_time = written.overload_time
    # The last command of the ramp has to reach the motor within stop_time too.
    limits.stop_ramp = written.stop_time - (device.delay_ticks + 1) / <double>device.rate
    beta = actuator.gearing[1]
    for index, encoder in enumerate(bench.encoders.fitted.values()):
        windup = geometry.encoders[index].windup
        limits.jump_speed[index] = written.top_speed * beta / windup
        turn = INFINITY if bench.counts_turns(encoder) else encoder.counts_per_turn or INFINITY
        limits.turn_counts[index] = turn
        limits.jump_counts[index] = max(16, min(written.deflection / 4 / windup, turn / 4))
        limits.dead_stop_counts[index] = max(
            DEAD_STOP_COUNTS, HARDEST_BRAKING * beta / windup / device.rate**2
        )
        limits.frozen_swing[index] = max(
            written.motor_torque / 2 + 2 * actuator.motor_friction,
            20 * windup * beta * actuator.stiffness,
        )
    return limits


cdef inline double without_spike(double* recent, double value) noexcept nogil:
    """The median of the last three values."""
    cdef double a = recent[0], b = recent[1]
    recent[0], recent[1] = b, value
    return max(min(a, b), min(max(a, b), value))


cdef void keep_vigil(
    const Limits* limits, Vigil* vigil, const Sample* sample, uint32_t* flags
) noexcept nogil:
    """Follow temperature, heat and lateness, whether armed or not."""
    cdef double torque = fabs(sample.applied), measured
    if isfinite(sample.measured):
        measured = without_spike(vigil.recent_torques, fabs(sample.measured))
        if fabs(sample.measured) > max(torque, measured) + limits.torque:
            flags[0] |= FLAG_OUTLIER
        torque = max(torque, measured)
    if isfinite(sample.temperature):
        if flags[0] & FLAG_OUTLIER == 0 and is_spike(vigil, sample.temperature):
            flags[0] |= FLAG_OUTLIER
        vigil.temperature = without_spike(vigil.recent_temperatures, sample.temperature)
    else:
        vigil.temperature = sample.temperature
    if isfinite(torque):
        vigil.heat = max(0.0, vigil.heat + (torque * torque - limits.cooling) * sample.dt)
    # The row after a gap is always late, so it must not stand for the whole gap.
    cdef double weight = min(sample.dt / (sample.lost + 1) if sample.lost else sample.dt, 0.1)
    if sample.flags & FLAG_LATE:
        vigil.late_share += (1 - vigil.late_share) * weight
    elif vigil.late_share > 1e-6:
        vigil.late_share -= vigil.late_share * weight


cdef inline bint is_spike(const Vigil* vigil, double temperature) noexcept nogil:
    cdef double a = vigil.recent_temperatures[0], b = vigil.recent_temperatures[1]
    cdef bint has_history = a != 0 or b != 0
    return has_history and min(fabs(temperature - a), fabs(temperature - b)) > TEMPERATURE_SPIKE


cdef Fault check_jump(
    const Limits* limits, const Geometry* geometry, const Tracking* tracking, const Sample* sample
) noexcept nogil:
    """No shaft changes its speed by the whole speed limit from one sample to the next."""
    cdef int index
    cdef const Count* count
    cdef double allowed, size
    for index in range(2):
        count = &tracking.counts[index]
        allowed = max(limits.jump_speed[index] * sample.dt, limits.jump_counts[index])
        # A count that stays within one turn, and steps by about one, has wrapped.
        if not sample.lost and (
            max(fabs(count.raw), fabs(count.raw - count.moved)) <= limits.turn_counts[index]
        ):
            allowed = min(allowed, 0.75 * limits.turn_counts[index])
        if fabs(count.surprise) > allowed:
            size = fabs(geometry.encoders[index].step)
            return fault_of(
                JUMPED[<int>geometry.encoders[index].place],
                fabs(count.surprise) * size,
                allowed * size,
            )
    return no_fault()


cdef Fault check_frozen(
    const Limits* limits,
    Vigil* vigil,
    const Geometry* geometry,
    const Tracking* tracking,
    const Motion* motion,
    Fixture fixture,
    bint torques_disagree,
) noexcept nogil:
    """An encoder that is still when it cannot be. A load may be: it can be locked or hit a wall."""
    cdef int index
    cdef const Count* count
    cdef const Encoder* encoder
    cdef bint feels_motor, stopped_dead, left_behind, strained
    for index in range(2):
        count, encoder = &tracking.counts[index], &geometry.encoders[index]
        if count.moved != 0 or vigil.still_for[index] < 0:
            vigil.still_for[index] = vigil.strained_for[index] = 0
            vigil.last_speed[index] = min(fabs(count.moved), fabs(count.guarded) * motion.dt)
            vigil.torque_then[index] = motion.delivered
            vigil.deflection_then[index] = motion.deflection
            continue
        vigil.still_for[index] += motion.dt
        feels_motor = encoder.place == AT_MOTOR or encoder.place == AT_SPRING and fixture == LOCKED
        if feels_motor and (
            fabs(motion.delivered - vigil.torque_then[index]) > limits.frozen_swing[index]
        ):
            vigil.strained_for[index] += motion.dt
        stopped_dead = (
            encoder.place != AT_LOAD
            and vigil.last_speed[index] >= limits.dead_stop_counts[index]
            and vigil.still_for[index] > max(DEAD_STOP_TIME, 2.5 * motion.dt)
        )
        left_behind = (
            fixture == FREE
            and fabs(motion.deflection - vigil.deflection_then[index]) > 0.75 * limits.deflection
        )
        strained = vigil.strained_for[index] > (0 if torques_disagree else STRAIN_TIME)
        if stopped_dead or left_behind or strained:
            return fault_of(FROZEN[<int>encoder.place], vigil.still_for[index], 0)
    return no_fault()


cdef Fault check_limits(
    const Limits* limits, const Vigil* vigil, const Motion* motion
) noexcept nogil:
    if not fabs(motion.deflection) <= limits.deflection:
        return fault_of("deflection", motion.deflection, limits.deflection)
    if not fabs(motion.guarded_speed) <= limits.speed:
        return fault_of("speed", motion.guarded_speed, limits.speed)
    if not motion.load_angle >= limits.lowest_travel:
        return fault_of("travel", motion.load_angle, limits.lowest_travel)
    if not motion.load_angle <= limits.highest_travel:
        return fault_of("travel", motion.load_angle, limits.highest_travel)
    if vigil.temperature > limits.temperature or (
        limits.needs_temperature and isnan(vigil.temperature)
    ):
        return fault_of("temperature", vigil.temperature, limits.temperature)
    if not vigil.heat <= limits.heat:
        return fault_of(
            "overload", vigil.heat / limits.heat * limits.overload_time, limits.overload_time
        )
    if not vigil.late_share <= MAX_LATE_SHARE:
        return fault_of("lateness", 100 * vigil.late_share, 100 * MAX_LATE_SHARE)
    return no_fault()
