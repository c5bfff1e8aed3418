"""A state observer with four equal poles: speed, acceleration and jerk from a position.

It is a chain of four low-pass filters on the speed. Every estimate, also one for a later time, is
a weighted sum of the last three. seadaq/model/state_observer.py gives the weights.
"""

from cext.core.records cimport without_denormal


cdef struct Estimate:
    double position
    double speeds[4]


cdef inline void start_estimate(Estimate* estimate, double position, double speed) noexcept nogil:
    cdef int index
    estimate.position = position
    for index in range(4):
        estimate.speeds[index] = speed


cdef inline void update_estimate(
    Estimate* estimate, double gain, double position, double rate
) noexcept nogil:
    cdef double speed = without_denormal((position - estimate.position) * rate)
    cdef double* speeds = estimate.speeds
    cdef double kept = 1 - gain
    estimate.position = position
    speeds[0] = kept * speeds[0] + gain * speed
    speeds[1] = kept * speeds[1] + gain * speeds[0]
    speeds[2] = kept * speeds[2] + gain * speeds[1]
    speeds[3] = kept * speeds[3] + gain * speeds[2]


cdef inline double weighted(const Estimate* estimate, const double* weights) noexcept nogil:
    cdef const double* speeds = estimate.speeds
    return weights[0] * speeds[1] + weights[1] * speeds[2] + weights[2] * speeds[3]
