"""The plausibility monitor: the spring, the load cell and the motor must tell of one torque.

Each reading stands for a range of true torques, which is wide enough for a sound joint's flaws and
for what the bench file does not know. It is a fault when two ranges stay apart.
"""

from libc.math cimport INFINITY, M_PI, copysign, fabs, isfinite

from seadaq._cext.records cimport Fault, Motion, clamp, fault_of, no_fault, without_denormal

# In seconds: the filter's time constant, and how long a disagreement must last.
cdef double FILTER_TIME = 0.08, DISAGREEMENT_TIME = 0.15
# By what factor the stiffness may be wrong. A torque loop multiplies the torque by that factor.
cdef double KNOWN_STIFFNESS = 1.4, NOMINAL_IN_A_LOOP = 2, NOMINAL_STIFFNESS = 10
# The least share of the motor's torque that reaches the spring.
cdef double KNOWN_EFFICIENCY = 0.6, UNKNOWN_IN_A_LOOP = 0.4, UNKNOWN_EFFICIENCY = 0.1
# A transmission that is less efficient than this may be self-locking.
cdef double BACKDRIVABLE = 0.6, BACKDRIVE_FACTOR = 2
cdef double CELL_ERROR = 1.1, HYSTERESIS = 0.05, ENCODER_SKEW = 0.003, INERTIA_ERROR = 3
# Of the full torque.
cdef double NOISE = 0.02, CELL_IN_USE = 0.05, CELL_DRIFT = 0.1
# Of the deflection limit.
cdef double UNLOADED = 0.05
# Drag and back-EMF may take all torque at the speed that winds the spring to its limit so fast.
cdef double WINDING_TIME = 0.2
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
    resonance = actuator.locked_resonance or LOWEST_RESONANCE
    room.per_acceleration = INERTIA_ERROR * stiffness * beta / resonance**2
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


cdef inline bint lasts(double* seconds, double distance, double dt) noexcept nogil:
    """A swing disagrees in both directions by turns, so it never adds up."""
    seconds[0] += copysign(dt, distance) if distance != 0 else -clamp(seconds[0], dt)
    return fabs(seconds[0]) > DISAGREEMENT_TIME


cdef Fault check_plausibility(
    const Plausibility* room, Comparison* seen, const Motion* motion, double cell, bint locked
) noexcept nogil:
    """Runs while armed. `cell` is NaN without a load cell."""
    cdef double spring = motion.spring_torque, dt = min(motion.dt, FILTER_TIME)
    cdef double share = dt / FILTER_TIME
    cdef double acceleration = (motion.guarded_speed - seen.speed) / FILTER_TIME
    seen.peak = max(seen.peak, fabs(spring))
    cdef double error = room.noise + HYSTERESIS * seen.peak + encoder_error(room, motion)
    follow(&seen.spring, spring, share)
    follow(&seen.highest, highest_torque(room, spring) + error, share)
    follow(&seen.lowest, -highest_torque(room, -spring) - error, share)
    follow(&seen.motor, room.gear_ratio * motion.delivered, share)
    follow(&seen.speed, motion.guarded_speed, share)
    follow(&seen.cell, cell if isfinite(cell) else 0, share)

    cdef double others = (
        room.friction + room.per_speed * fabs(seen.speed)
        + room.per_acceleration * fabs(acceleration)
    )
    cdef double distance = apart(
        seen, -most(room, -seen.motor, others), most(room, seen.motor, others)
    )
    if lasts(&seen.against_motor, distance, dt):
        return fault_of("spring_mismatch", seen.spring, seen.motor)

    # A load cell in the fixture feels nothing of a load that is not locked to it.
    distance = 0
    cdef double near = seen.cell / CELL_ERROR, far = seen.cell * room.cell_factor
    if isfinite(cell) and (locked or fabs(seen.cell) > room.cell_in_use):
        distance = apart(seen, min(near, far), max(near, far))
    cdef bint is_outvoted = fabs(seen.motor - seen.cell) < fabs(seen.motor - seen.spring)
    if not (is_outvoted or locked and fabs(distance) > room.cell_failure):
        distance = 0
    if not lasts(&seen.against_cell, distance, dt):
        return no_fault()
    if is_outvoted:
        return fault_of("spring_mismatch", seen.spring, seen.cell)
    return fault_of("load_cell_mismatch", seen.cell, seen.spring)


cdef inline double most(const Plausibility* room, double motor, double others) noexcept nogil:
    """The highest torque in the spring that this torque of the motor can be holding."""
    cdef double net = motor + others
    return net * (room.backdrive_factor if net > 0 else room.least_efficiency)


cdef bint is_loaded(const Plausibility* room, const Motion* motion, double cell) noexcept nogil:
    """Whether the spring shows a torque that backlash cannot explain, or the load cell confirms."""
    cdef double spring = motion.spring_torque
    return fabs(spring) > room.unloaded and (
        cell / spring > 0.5 or fabs(spring) > room.play + encoder_error(room, motion)
    )
