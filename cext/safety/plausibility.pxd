"""The plausibility monitor: the spring, the load cell and the motor must agree on the torque.

Each reading stands for a range of true torques, which is wide enough for a sound joint's flaws and
for what the bench file does not know. It is a fault when two ranges stay apart.
"""

from libc.math cimport copysign, fabs, isfinite

from cext.core.records cimport Fault, Motion, clamp, fault_of, low_pass, no_fault


# Torques are at the output.
cdef struct TorqueBounds:
    double gear_ratio
    # The spring's reading.
    double spring_factor
    double play
    double noise
    double per_angle
    double per_load_speed
    double unloaded
    double hysteresis  # of the peak
    # The load cell's.
    double cell_error
    double cell_factor
    double cell_in_use
    double cell_failure
    # The share of the motor's torque that reaches the spring, and what else acts on the motor.
    double least_efficiency
    double backdrive_factor
    double winding_factor
    double friction
    double per_speed
    double winding_speed
    double per_acceleration
    # Times, in seconds.
    double filter_time
    double short_filter_time
    double disagreement_time
    double response_time
    double urgent  # a distance that is larger than this counts faster

# Everything is low-pass filtered, and zeroed on arming.
cdef struct PlausibilityState:
    double spring
    double lowest
    double highest
    double cell
    double motor
    double speed
    double peak
    double recent_motor  # through a much shorter filter
    # Seconds for which each pair has disagreed, signed by the direction.
    double against_cell
    double against_motor
    double unmoved
    double reversed
    double speed_then  # when the motor's torque was last too small to turn it


cdef inline double encoder_error(const TorqueBounds* bounds, const Motion* motion) noexcept nogil:
    """As a torque. An eccentric encoder's error stops growing after about two radians."""
    return bounds.per_load_speed * fabs(motion.load_velocity) + bounds.per_angle * (
        min(fabs(motion.load_angle), 2.0) + min(fabs(motion.motor_angle), 2.0) / bounds.gear_ratio
    )


cdef inline double highest_torque(const TorqueBounds* bounds, double spring) noexcept nogil:
    """Backlash only ever adds to the size of the spring's reading."""
    if spring > 0:
        return spring * bounds.spring_factor
    return min(spring + bounds.play, 0.0) / bounds.spring_factor


cdef inline double distance_from_spring(
    const PlausibilityState* state, double lowest, double highest
) noexcept nogil:
    """How far a range lies above the spring's, or below it; 0 if they overlap."""
    return max(lowest - state.highest, 0.0) + min(highest - state.lowest, 0.0)


cdef inline bint persists(
    const TorqueBounds* bounds, double* seconds, double distance, double dt
) noexcept nogil:
    """A large distance counts faster. An oscillation alternates in sign, so it never adds up."""
    if distance == 0:
        seconds[0] -= clamp(seconds[0], dt)
    else:
        seconds[0] += copysign(dt * max(1.0, fabs(distance) / bounds.urgent), distance)
    return fabs(seconds[0]) > bounds.disagreement_time


cdef inline double spring_error(
    const TorqueBounds* bounds, const PlausibilityState* state, const Motion* motion
) noexcept nogil:
    return bounds.noise + bounds.hysteresis * state.peak + encoder_error(bounds, motion)


cdef inline double most_from_motor(
    const TorqueBounds* bounds, double motor, double speed, double acceleration
) noexcept nogil:
    """The highest torque that the spring can have. Inertia and drag only oppose the motion."""
    cdef double net = motor + bounds.friction
    net += bounds.per_speed * max(-speed, 0.0) + bounds.per_acceleration * max(-acceleration, 0.0)
    if net <= 0:
        return net * bounds.least_efficiency
    # A self-locking gear can hold any torque, but a motor that is winding must supply it.
    if speed > bounds.winding_speed:
        return net * bounds.winding_factor
    return net * bounds.backdrive_factor


cdef inline Fault check_plausibility(
    const TorqueBounds* bounds, PlausibilityState* state, const Motion* motion, double cell,
    bint locked,
) noexcept nogil:
    """Runs while armed. `cell` is NaN without a load cell."""
    cdef double spring = motion.spring_torque, dt = min(motion.dt, bounds.filter_time)
    cdef double gain = dt / bounds.filter_time
    cdef double acceleration = (motion.guard_speed - state.speed) / bounds.filter_time
    state.peak = max(state.peak, fabs(spring))
    cdef double error = spring_error(bounds, state, motion)
    low_pass(&state.spring, spring, gain)
    low_pass(&state.highest, highest_torque(bounds, spring) + error, gain)
    low_pass(&state.lowest, -highest_torque(bounds, -spring) - error, gain)
    low_pass(&state.motor, bounds.gear_ratio * motion.delivered, gain)
    low_pass(&state.speed, motion.guard_speed, gain)
    low_pass(&state.cell, cell if isfinite(cell) else 0, gain)

    cdef double distance = distance_from_spring(
        state,
        -most_from_motor(bounds, -state.motor, -state.speed, -acceleration),
        most_from_motor(bounds, state.motor, state.speed, acceleration),
    )
    if persists(bounds, &state.against_motor, distance, dt):
        return fault_of("spring_mismatch", state.spring, state.motor)

    # A load cell in the fixture feels nothing of a load that is not locked to it.
    distance = 0
    cdef double near = state.cell / bounds.cell_error, far = state.cell * bounds.cell_factor
    if isfinite(cell) and (locked or fabs(state.cell) > bounds.cell_in_use):
        distance = distance_from_spring(state, min(near, far), max(near, far))
    cdef bint is_outvoted = fabs(state.motor - state.cell) < fabs(state.motor - state.spring)
    if not (is_outvoted or locked and fabs(distance) > bounds.cell_failure):
        distance = 0
    if not persists(bounds, &state.against_cell, distance, dt):
        return no_fault()
    if is_outvoted:
        return fault_of("spring_mismatch", state.spring, state.cell)
    return fault_of("load_cell_mismatch", state.cell, state.spring)


cdef inline Fault check_response(
    const TorqueBounds* bounds, PlausibilityState* state, const Motion* motion, bint motor_moved
) noexcept nogil:
    """A torque that spring and friction cannot hold must turn the motor its own way.

    This needs no margin for inertia, so a stuck or reversed encoder is found at once.
    """
    cdef double gain = min(motion.dt / bounds.short_filter_time, 1.0)
    low_pass(&state.recent_motor, bounds.gear_ratio * motion.delivered, gain)
    cdef double side = copysign(1, state.recent_motor), speed = motion.guard_speed
    cdef double driving = (fabs(state.recent_motor) - bounds.friction) * bounds.least_efficiency
    cdef double opposing = highest_torque(bounds, side * motion.spring_torque)
    if driving <= max(opposing + spring_error(bounds, state, motion), 0.0):
        state.unmoved = state.reversed = 0
        state.speed_then = speed
        return no_fault()
    cdef bint is_reversed = side * speed < min(side * state.speed_then, 0.0) - bounds.winding_speed
    state.unmoved = 0 if motor_moved else state.unmoved + motion.dt
    state.reversed = state.reversed + motion.dt if is_reversed else 0
    cdef double timeout = max(bounds.response_time, 2.5 * motion.dt)
    if state.unmoved > timeout:
        return fault_of("motor_encoder_frozen", state.unmoved, 0)
    if state.reversed > timeout:
        return fault_of("spring_mismatch", motion.spring_torque, state.recent_motor)
    return no_fault()


cdef inline bint is_loaded(
    const TorqueBounds* bounds, const Motion* motion, double cell
) noexcept nogil:
    """Whether the spring shows a torque that backlash cannot explain, or the load cell confirms."""
    cdef double spring = motion.spring_torque
    return fabs(spring) > bounds.unloaded and (
        cell / spring > 0.5 or fabs(spring) > bounds.play + encoder_error(bounds, motion)
    )
