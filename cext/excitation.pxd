from libc.stdint cimport int64_t


cdef enum Shape:
    QUIET
    LINEAR_CHIRP
    LOG_CHIRP
    STEP
    STAIRCASE
    TABLE

cdef enum Target:
    MOTOR_TORQUE
    OUTPUT_TORQUE
    REST_ANGLE

cdef enum Phase:
    IDLE
    PRELOAD
    LEAD
    WAVE
    TAIL
    RELEASE

cdef struct Wave:
    Shape shape
    Target target
    double amplitude
    double offset
    double cycle  # seconds that one repeat takes
    double fade  # at each end of a cycle; for a staircase, each ramp
    double start_hz
    double sweep  # Hz a second, or for a log chirp e-folds a second
    int64_t levels
    const double* table
    int64_t table_length
    double table_rate
    # When each phase ends, in seconds from the start of the preload.
    double ends[6]

cdef Target target_of(str excite) except *
cdef Phase excite(const Wave* wave, double elapsed, double* value) noexcept nogil
cdef double ease(double fraction) noexcept nogil


cdef class Excitation:
    cdef Wave wave
    cdef object table
