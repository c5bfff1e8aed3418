"""What a script adds to the request: an impedance and a law's torque, each under a lease."""

from libc.math cimport INFINITY, NAN, fabs, isfinite
from libc.string cimport memset

from cext.core.records cimport (
    FLAG_LAW, FLAG_SCRIPT_LIMITED, FLAG_SCRIPTED, Motion, Row, clamp, side_of,
)
from cext.safety.limit_cycle cimport LimitCycle
from cext.sensing.spring cimport within


cdef enum:
    REGION_POINTS = 48

cdef struct Impedance:
    double stiffness
    double damping
    double rest
    double torque

cdef struct ScriptLimits:
    # The stable region: at each of these rising stiffnesses, the least and the most damping.
    double stiffness[REGION_POINTS]
    double least_damping[REGION_POINTS]
    double most_damping[REGION_POINTS]
    double lowest_rest
    double highest_rest
    double torque
    double switch_share  # a smaller change is part of a smooth motion
    double first_answer_time

cdef struct ScriptState:
    bint is_active
    bint runs_law
    bint is_adjusted
    bint has_switched  # since the last tick
    Impedance requested
    Impedance impedance
    double impedance_until
    double law_torque
    double law_time  # of the row that `law_torque` answers
    double law_lease
    double law_until
    double weight  # falls from 1 as a law's experiment ends
    double jumps  # the sum of the steps in torque that the script has made
    int limit_side  # of its torque
    LimitCycle own_cycle, command_cycle


cdef inline void clear_script(ScriptState* script) noexcept nogil:
    cdef double jumps = script.jumps
    memset(script, 0, sizeof(ScriptState))
    script.impedance_until = script.law_until = INFINITY
    script.weight, script.law_time, script.jumps = 1, NAN, jumps


cdef inline double wanted_torque(const ScriptState* script, const Motion* motion) noexcept nogil:
    cdef const Impedance* given = &script.impedance
    return (
        given.stiffness * (given.rest - motion.load_angle) - given.damping * motion.load_velocity
        + given.torque + script.law_torque
    )


cdef inline void apply_impedance(
    const ScriptLimits* limits, ScriptState* script, const Motion* motion
) noexcept nogil:
    """Puts the nearest stable impedance to `requested` in force."""
    cdef Impedance found = script.requested
    cdef int upper = 1
    found.rest = within(found.rest, limits.lowest_rest, limits.highest_rest)
    found.stiffness = within(found.stiffness, 0, limits.stiffness[<int>REGION_POINTS - 1])
    while limits.stiffness[upper] < found.stiffness:
        upper += 1
    cdef double span = limits.stiffness[upper] - limits.stiffness[upper - 1]
    cdef double share = (found.stiffness - limits.stiffness[upper - 1]) / span if span else 0
    found.damping = within(
        found.damping, between(limits.least_damping + upper - 1, share),
        between(limits.most_damping + upper - 1, share),
    )
    script.is_adjusted = (
        found.stiffness != script.requested.stiffness or found.damping != script.requested.damping
        or found.stiffness != 0 and found.rest != script.requested.rest
    )
    cdef Impedance before = script.impedance
    cdef double jump = -clamp(wanted_torque(script, motion), limits.torque)
    script.impedance = found
    jump += clamp(wanted_torque(script, motion), limits.torque)
    script.jumps += jump
    if found.stiffness != before.stiffness or found.rest != before.rest:
        script.own_cycle.follows_switch = script.command_cycle.follows_switch = True
    script.has_switched |= (
        fabs(jump) > limits.switch_share * limits.torque
        or fabs(found.stiffness - before.stiffness) > limits.switch_share * before.stiffness
        or fabs(found.damping - before.damping) > limits.switch_share * before.damping
    )


cdef inline double between(const double* pair, double share) noexcept nogil:
    return pair[0] + share * (pair[1] - pair[0])


cdef inline void set_impedance(
    const ScriptLimits* limits, ScriptState* script, const Motion* motion, Impedance requested,
    double until,
) noexcept nogil:
    """One that is not finite ends the lease, and leaves the last impedance in force."""
    script.is_active, script.impedance_until = True, -INFINITY
    if isfinite(requested.stiffness + requested.damping + requested.rest + requested.torque):
        script.requested, script.impedance_until = requested, until
        apply_impedance(limits, script, motion)


cdef inline void start_law(
    const ScriptLimits* limits, ScriptState* script, double now
) noexcept nogil:
    script.is_active = script.runs_law = True
    script.law_until = now + max(limits.first_answer_time, script.law_lease)


cdef inline void set_law_torque(
    const ScriptLimits* limits, ScriptState* script, const Motion* motion, double torque,
    double row_time,
) noexcept nogil:
    """The lease counts from the row, so a law that falls behind loses it too."""
    if not script.runs_law or script.law_until == -INFINITY:
        return
    script.law_until = -INFINITY
    if isfinite(torque):
        script.jumps -= clamp(wanted_torque(script, motion), limits.torque)
        script.law_torque, script.law_time = torque, row_time
        script.jumps += clamp(wanted_torque(script, motion), limits.torque)
        script.law_until = row_time + script.law_lease


cdef inline bint is_limited(const ScriptState* script) noexcept nogil:
    return script.is_adjusted or script.limit_side


cdef inline double script_torque(
    const ScriptLimits* limits, ScriptState* script, const Motion* motion, double now, Row* row
) noexcept nogil:
    """Also fills in the script's signals of `row`."""
    cdef const Impedance* impedance = &script.impedance
    row.law_torque, row.law_delay = script.law_torque, now - script.law_time
    row.impedance_stiffness, row.impedance_damping = impedance.stiffness, impedance.damping
    row.impedance_rest, row.impedance_torque = impedance.rest, impedance.torque
    if not script.is_active:
        return 0
    cdef double torque = wanted_torque(script, motion)
    row.flags |= FLAG_SCRIPTED | (FLAG_LAW if script.runs_law else 0)
    script.limit_side = side_of(torque, limits.torque)
    if is_limited(script):
        row.flags |= FLAG_SCRIPT_LIMITED
    return script.weight * clamp(torque, limits.torque)
