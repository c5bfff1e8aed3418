"""The efficiency polynomial and its inverse. Past its range it goes on as a constant gain."""

from libc.math cimport INFINITY, fabs, isnan
from libc.stdint cimport uint32_t

from seadaq._cext.records cimport FLAG_BEYOND_RANGE, clamp

# The range is inclusive, and a command at its edge has been rounded to float32 on the wire.
cdef double RANGE_SLACK = 1 + 1e-6


cdef Efficiency efficiency_of(bench) except *:
    written = bench.efficiency
    coefficients = written.coefficients if written else [1.0]
    cdef Efficiency efficiency
    cdef double slope
    efficiency.degree = len(coefficients)
    for power, coefficient in enumerate(coefficients):
        efficiency.coefficients[power] = coefficient
    efficiency.compensates = written is not None and written.apply == "compensate"
    if written and written.range:
        efficiency.range = written.range
        efficiency.lowest = evaluate(&efficiency, -efficiency.range, &slope)
        efficiency.highest = evaluate(&efficiency, efficiency.range, &slope)
        tabulate_inverse(&efficiency)
    else:
        efficiency.degree = 1
        efficiency.range, efficiency.lowest, efficiency.highest = INFINITY, -INFINITY, INFINITY
    return efficiency


cdef void tabulate_inverse(Efficiency* efficiency) noexcept:
    efficiency.segments_a_torque = SEGMENTS / max(efficiency.highest, -efficiency.lowest)
    for index in range(2 * SEGMENTS + 2):
        torque = (index - SEGMENTS) / efficiency.segments_a_torque
        efficiency.commands[index] = solve(efficiency, torque, 0)


cdef inline double evaluate(
    const Efficiency* efficiency, double command, double* slope
) noexcept nogil:
    cdef double value = 0, rise = 0
    cdef int power
    for power in range(efficiency.degree - 1, -1, -1):
        value += efficiency.coefficients[power]
        rise = rise * command + value
        value *= command
    slope[0] = rise
    return value


cdef inline double edge(const Efficiency* efficiency, double side) noexcept nogil:
    """The torque at the end of the range that has the sign of `side`."""
    return efficiency.highest if side > 0 else efficiency.lowest


cdef double delivered(const Efficiency* efficiency, double command, uint32_t* flags) noexcept nogil:
    cdef double slope
    if fabs(command) > efficiency.range * RANGE_SLACK:
        flags[0] |= FLAG_BEYOND_RANGE
        return fabs(command) / efficiency.range * edge(efficiency, command)
    return evaluate(efficiency, clamp(command, efficiency.range), &slope)


cdef double torque_for(const Efficiency* efficiency, double command) noexcept nogil:
    """The inverse of `command_for`."""
    cdef uint32_t unused = 0
    return delivered(efficiency, command, &unused) if efficiency.compensates else command


cdef double command_for(
    const Efficiency* efficiency, double torque, uint32_t* flags
) noexcept nogil:
    """The command that delivers `torque` when compensating, and otherwise `torque` itself."""
    if not efficiency.compensates or isnan(torque):
        return torque
    if not efficiency.lowest <= torque <= efficiency.highest:
        flags[0] |= FLAG_BEYOND_RANGE
        return torque / fabs(edge(efficiency, torque)) * efficiency.range
    if efficiency.degree == 1:
        return clamp(torque / efficiency.coefficients[0], efficiency.range)
    cdef double place = SEGMENTS + torque * efficiency.segments_a_torque
    cdef const double* knots = efficiency.commands + <int>place
    return solve(efficiency, torque, knots[0] + (place - <int>place) * (knots[1] - knots[0]))


cdef inline double solve(
    const Efficiency* efficiency, double torque, double command
) noexcept nogil:
    cdef double low = -efficiency.range, high = efficiency.range
    cdef double slope, error, correction
    # Newton's method, which bisection keeps inside the range, where the polynomial rises.
    for _ in range(40):
        error = evaluate(efficiency, command, &slope) - torque
        correction = error / slope
        if fabs(correction) <= 1e-4 * efficiency.range:
            return clamp(command - correction, efficiency.range)
        if error > 0:
            high = command
        else:
            low = command
        command -= correction
        if not low < command < high:
            command = (low + high) / 2
    return command
