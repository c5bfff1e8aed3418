from libc.stdint cimport uint32_t

from seadaq._cext.encoders cimport Geometry, Tracking
from seadaq._cext.records cimport Fault, Motion, Sample


# What a running experiment promises about the load.
cdef enum Fixture:
    UNKNOWN
    FREE
    LOCKED

# A limit that the bench does not set, and that has no default, is infinite.
cdef struct Limits:
    double torque
    double deflection
    double lowest_travel
    double highest_travel
    double speed
    double temperature
    bint needs_temperature
    double cooling
    double heat
    double overload_time
    double stop_ramp
    double jump_speed[2]  # counts a second
    double jump_counts[2]
    double turn_counts[2]
    double dead_stop_counts[2]  # a tick
    double frozen_swing[2]

cdef struct Vigil:
    double recent_temperatures[2]
    double recent_torques[2]
    double temperature  # without spikes
    double heat  # Nm² s: the I²t above that of the continuous torque
    double late_share
    # For each encoder, since it last moved.
    double still_for[2]
    double strained_for[2]
    double last_speed[2]
    double torque_then[2]
    double deflection_then[2]

cdef Limits limits_of(bench, const Geometry* geometry) except *
cdef void keep_vigil(
    const Limits* limits, Vigil* vigil, const Sample* sample, uint32_t* flags
) noexcept nogil
cdef Fault check_jump(
    const Limits* limits, const Geometry* geometry, const Tracking* tracking, const Sample* sample
) noexcept nogil
cdef Fault check_frozen(
    const Limits* limits,
    Vigil* vigil,
    const Geometry* geometry,
    const Tracking* tracking,
    const Motion* motion,
    Fixture fixture,
    bint torques_disagree,
) noexcept nogil
cdef Fault check_limits(
    const Limits* limits, const Vigil* vigil, const Motion* motion
) noexcept nogil
