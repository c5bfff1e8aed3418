"""The plausibility monitor: the spring, the load cell and the motor must tell of one torque.

Each reading stands for a range of true torques, which is wide enough for a sound joint's flaws and
for what the bench file does not know. It is a fault when two ranges stay apart.
"""

from libc.math cimport INFINITY, M_PI, copysign, fabs, isfinite, sqrt

from seadaq._cext.records cimport Fault, Motion, clamp, fault_of, no_fault, without_denormal

# In seconds: the filter's time constant, and how long a disagreement must last.
cdef double FILTER_TIME = 0.08, DISAGREEMENT_TIME = 0.15
# The same for a motor that does not move, which gets the time to turn by some counts.
cdef double SHORT_FILTER_TIME = 0.005, RESPONSE_TIME = 0.015, RESPONSE_COUNTS = 8
# By what factor the stiffness may be wrong. A torque loop multiplies the torque by that factor.
cdef double KNOWN_STIFFNESS = 1.4, NOMINAL_IN_A_LOOP = 2, NOMINAL_STIFFNESS = 10
# The least share of the motor's torque that reaches the spring.
cdef double KNOWN_EFFICIENCY = 0.6, UNKNOWN_IN_A_LOOP = 0.4, UNKNOWN_EFFICIENCY = 0.1
# A transmission that is less efficient than this may be self-locking.
cdef double BACKDRIVABLE = 0.6, BACKDRIVE_FACTOR = 2
cdef double CELL_ERROR = 1.1, HYSTERESIS = 0.05, ENCODER_SKEW = 0.003, INERTIA_ERROR = 3
# Of the full torque.
cdef double NOISE = 0.02, CELL_IN_USE = 0.05, CELL_DRIFT = 0.1, URGENT = 0.05
# Of the deflection limit.
cdef double UNLOADED = 0.05
# Drag and back-EMF may take all torque at the speed that winds the spring to its limit so fast.
cdef double WINDING_TIME = 0.2
# A motor is winding the spring at this share of that speed.
cdef double WINDING_SHARE = 0.03
cdef double LOWEST_RESONANCE = 2 * M_PI


cdef Plausibility plausibility_of(bench, controller) except *:
    actuator, tolerances, efficiency = bench.physical_actuator, bench.tolerances, bench.efficiency
    alpha, beta = actuator.gearing
    stiffness, full = alpha * actuator.stiffness, bench.full_torque
    in_a_loop = controller is not None and bench.torque_loop is not None
    is_commanded = actuator.torque_reference == "commanded"
    knows_stiffness = actuator.stiffness_source != "nominal"
    cdef Plausibility room
    room.gear_ratio = actuator.ratio
    room.spring_factor = (
        KNOWN_STIFFNESS if knows_stiffness else NOMINAL_IN_A_LOOP if in_a_loop
        else NOMINAL_STIFFNESS
    )
    room.play = stiffness * tolerances.play
    room.noise = NOISE * full + bench.torque_count
    room.per_angle = stiffness * alpha * tolerances.eccentricity
    room.per_load_speed = stiffness * alpha * ENCODER_SKEW
    room.unloaded = UNLOADED * stiffness * bench.limits.deflection + 2 * bench.torque_count

    # Values in commanded torque contain the efficiency, and the load cell's reading does not.
    room.cell_factor = 1 / UNKNOWN_EFFICIENCY if is_commanded else CELL_ERROR
    room.cell_in_use = CELL_IN_USE * full
    room.cell_failure = CELL_DRIFT * full if knows_stiffness and efficiency else INFINITY

    room.least_efficiency = (
        KNOWN_EFFICIENCY if efficiency or is_commanded else UNKNOWN_IN_A_LOOP if in_a_loop
        else UNKNOWN_EFFICIENCY
    )
    backdrives = efficiency and efficiency.coefficients[0] > BACKDRIVABLE
    room.backdrive_factor = BACKDRIVE_FACTOR if backdrives else INFINITY
    room.friction = actuator.ratio * tolerances.friction
    strongest = max(full, stiffness * bench.limits.deflection)
    room.per_speed = strongest * WINDING_TIME * beta / bench.limits.deflection
    room.winding_speed = WINDING_SHARE * strongest / room.per_speed
    resonance = actuator.locked_resonance or LOWEST_RESONANCE
    room.per_acceleration = INERTIA_ERROR * stiffness * beta / resonance**2
    room.response_time = INFINITY
    if bench.encoders.motor:
        turn = RESPONSE_COUNTS * bench.encoders.motor.step
        needed = sqrt(2 * turn * room.per_acceleration / room.friction)
        room.response_time = max(RESPONSE_TIME, needed)
    room.urgent = URGENT * full
    return room


cdef inline double encoder_error(const Plausibility* room, const Motion* motion) noexcept nogil:
    """As a torque. An eccentric encoder's error stops growing after about two radians."""
    return room.per_load_speed * fabs(motion.load_velocity) + room.per_angle * (
        min(fabs(motion.load_angle), 2.0) + min(fabs(motion.motor_angle), 2.0) / room.gear_ratio
    )


cdef inline double highest_torque(const Plausibility* room, double spring) noexcept nogil:
    """Backlash only ever adds to the size of the spring's reading."""
    if spring > 0:
        return spring * room.spring_factor
    return min(spring + room.play, 0.0) / room.spring_factor


cdef inline void follow(double* state, double value, double share) noexcept nogil:
    state[0] = without_denormal(state[0] + share * (value - state[0]))


cdef inline double apart(const Comparison* seen, double lowest, double highest) noexcept nogil:
    """How far a range lies above the spring's, or below it; 0 if they overlap."""
    return max(lowest - seen.highest, 0.0) + min(highest - seen.lowest, 0.0)


cdef inline bint lasts(
    const Plausibility* room, double* seconds, double distance, double dt
) noexcept nogil:
    """A large distance counts faster. A swing has both signs by turns, so it never adds up."""
    if distance == 0:
        seconds[0] -= clamp(seconds[0], dt)
    else:
        seconds[0] += copysign(dt * max(1.0, fabs(distance) / room.urgent), distance)
    return fabs(seconds[0]) > DISAGREEMENT_TIME


cdef inline double spring_error(
    const Plausibility* room, const Comparison* seen, const Motion* motion
) noexcept nogil:
    return room.noise + HYSTERESIS * seen.peak + encoder_error(room, motion)


cdef inline double most(
    const Plausibility* room, double motor, double speed, double acceleration
) noexcept nogil:
    """The highest torque that the spring can have. Inertia and drag only oppose the motion."""
    cdef double net = motor + room.friction
    net += room.per_speed * max(-speed, 0.0) + room.per_acceleration * max(-acceleration, 0.0)
    if net <= 0:
        return net * room.least_efficiency
    # A self-locking gear can hold any torque, but a motor that is winding must supply it.
    return net * (BACKDRIVE_FACTOR if speed > room.winding_speed else room.backdrive_factor)


cdef Fault check_plausibility(
    const Plausibility* room, Comparison* seen, const Motion* motion, double cell, bint locked
) noexcept nogil:
    """Runs while armed. `cell` is NaN without a load cell."""
    cdef double spring = motion.spring_torque, dt = min(motion.dt, FILTER_TIME)
    cdef double share = dt / FILTER_TIME
    cdef double acceleration = (motion.guarded_speed - seen.speed) / FILTER_TIME
    seen.peak = max(seen.peak, fabs(spring))
    cdef double error = spring_error(room, seen, motion)
    follow(&seen.spring, spring, share)
    follow(&seen.highest, highest_torque(room, spring) + error, share)
    follow(&seen.lowest, -highest_torque(room, -spring) - error, share)
    follow(&seen.motor, room.gear_ratio * motion.delivered, share)
    follow(&seen.speed, motion.guarded_speed, share)
    follow(&seen.cell, cell if isfinite(cell) else 0, share)

    cdef double distance = apart(
        seen,
        -most(room, -seen.motor, -seen.speed, -acceleration),
        most(room, seen.motor, seen.speed, acceleration),
    )
    if lasts(room, &seen.against_motor, distance, dt):
        return fault_of("spring_mismatch", seen.spring, seen.motor)

    # A load cell in the fixture feels nothing of a load that is not locked to it.
    distance = 0
    cdef double near = seen.cell / CELL_ERROR, far = seen.cell * room.cell_factor
    if isfinite(cell) and (locked or fabs(seen.cell) > room.cell_in_use):
        distance = apart(seen, min(near, far), max(near, far))
    cdef bint is_outvoted = fabs(seen.motor - seen.cell) < fabs(seen.motor - seen.spring)
    if not (is_outvoted or locked and fabs(distance) > room.cell_failure):
        distance = 0
    if not lasts(room, &seen.against_cell, distance, dt):
        return no_fault()
    if is_outvoted:
        return fault_of("spring_mismatch", seen.spring, seen.cell)
    return fault_of("load_cell_mismatch", seen.cell, seen.spring)


cdef Fault check_response(
    const Plausibility* room, Comparison* seen, const Motion* motion, bint motor_moved
) noexcept nogil:
    """A torque that spring and friction cannot hold must turn the motor its own way.

    That needs no room for inertia, so an encoder that is stuck or reversed shows at once.
    """
    cdef double share = min(motion.dt / SHORT_FILTER_TIME, 1.0)
    follow(&seen.recent_motor, room.gear_ratio * motion.delivered, share)
    cdef double side = copysign(1, seen.recent_motor), speed = motion.guarded_speed
    cdef double driving = (fabs(seen.recent_motor) - room.friction) * room.least_efficiency
    cdef double opposing = highest_torque(room, side * motion.spring_torque)
    if driving <= max(opposing + spring_error(room, seen, motion), 0.0):
        seen.unmoved = seen.reversed = 0
        seen.speed_then = speed
        return no_fault()
    cdef bint is_reversed = side * speed < min(side * seen.speed_then, 0.0) - room.winding_speed
    seen.unmoved = 0 if motor_moved else seen.unmoved + motion.dt
    seen.reversed = seen.reversed + motion.dt if is_reversed else 0
    cdef double patience = max(room.response_time, 2.5 * motion.dt)
    if seen.unmoved > patience:
        return fault_of("motor_encoder_frozen", seen.unmoved, 0)
    if seen.reversed > patience:
        return fault_of("spring_mismatch", motion.spring_torque, seen.recent_motor)
    return no_fault()


cdef bint is_loaded(const Plausibility* room, const Motion* motion, double cell) noexcept nogil:
    """Whether the spring shows a torque that backlash cannot explain, or the load cell confirms."""
    cdef double spring = motion.spring_torque
    return fabs(spring) > room.unloaded and (
        cell / spring > 0.5 or fabs(spring) > room.play + encoder_error(room, motion)
    )
