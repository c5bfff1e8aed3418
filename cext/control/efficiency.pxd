"""The efficiency polynomial and its inverse. Past its range it continues as a constant gain."""

from libc.math cimport fabs, isnan
from libc.stdint cimport uint32_t

from cext.core.records cimport FLAG_BEYOND_RANGE, clamp


cdef enum:
    MAX_DEGREE = 9
    SEGMENTS = 64  # for each sign

cdef struct Efficiency:
    int degree
    double coefficients[MAX_DEGREE]
    double range
    double flagged_above
    double lowest  # the torque delivered at -range
    double highest  # and at +range
    bint compensates
    # The inverse at evenly spaced torques, from which one step of Newton's method is mostly enough.
    double commands[2 * SEGMENTS + 2]
    double segments_per_torque


cdef inline double evaluate(
    const Efficiency* efficiency, double command, double* slope
) noexcept nogil:
    cdef double value = 0, derivative = 0
    cdef int power
    for power in range(efficiency.degree - 1, -1, -1):
        value += efficiency.coefficients[power]
        derivative = derivative * command + value
        value *= command
    slope[0] = derivative
    return value


cdef inline double torque_at_range(const Efficiency* efficiency, double side) noexcept nogil:
    """The torque at the end of the range that has the sign of `side`."""
    return efficiency.highest if side > 0 else efficiency.lowest


cdef inline double delivered(
    const Efficiency* efficiency, double command, uint32_t* flags
) noexcept nogil:
    cdef double slope
    if fabs(command) > efficiency.flagged_above:
        flags[0] |= FLAG_BEYOND_RANGE
        return fabs(command) / efficiency.range * torque_at_range(efficiency, command)
    return evaluate(efficiency, clamp(command, efficiency.range), &slope)


cdef inline double torque_for(const Efficiency* efficiency, double command) noexcept nogil:
    """The inverse of `command_for`."""
    cdef uint32_t unused = 0
    return delivered(efficiency, command, &unused) if efficiency.compensates else command


cdef inline double command_for(
    const Efficiency* efficiency, double torque, uint32_t* flags
) noexcept nogil:
    """The command that delivers `torque` when compensating, and otherwise `torque` itself."""
    if not efficiency.compensates or isnan(torque):
        return torque
    if not efficiency.lowest <= torque <= efficiency.highest:
        flags[0] |= FLAG_BEYOND_RANGE
        return torque / fabs(torque_at_range(efficiency, torque)) * efficiency.range
    if efficiency.degree == 1:
        return clamp(torque / efficiency.coefficients[0], efficiency.range)
    cdef double place = SEGMENTS + torque * efficiency.segments_per_torque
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
