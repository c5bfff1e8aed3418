from libc.stdint cimport uint32_t


cdef enum:
    MAX_DEGREE = 9
    SEGMENTS = 64  # for each sign

cdef struct Efficiency:
    int degree
    double coefficients[MAX_DEGREE]
    double range
    double lowest  # the torque delivered at -range
    double highest  # and at +range
    bint compensates
    # The inverse at evenly spaced torques, from which one step of Newton's method is mostly enough.
    double commands[2 * SEGMENTS + 2]
    double segments_a_torque

cdef Efficiency efficiency_of(bench) except *
cdef double delivered(const Efficiency* efficiency, double command, uint32_t* flags) noexcept nogil
cdef double torque_for(const Efficiency* efficiency, double command) noexcept nogil
cdef double command_for(const Efficiency* efficiency, double torque, uint32_t* flags) noexcept nogil
