from seadaq._cext.encoders cimport Geometry, Tracking
from seadaq._cext.records cimport Fault


# Torques are given as the deflections that they hold.
cdef struct GapBounds:
    double longest
    double top_speed[2]  # counts a second
    double per_torque
    double friction
    double play
    # The locked resonance, in rad/s, lies between these.
    double slowest
    double fastest

# What was last seen before a gap.
cdef struct BeforeGap:
    Tracking tracking
    double deflection
    double torque
    double command  # which may have come into force during the gap

cdef GapBounds gap_bounds_of(bench, const Geometry* geometry) except *
cdef Fault check_gap(
    const GapBounds* bounds,
    const Geometry* geometry,
    const BeforeGap* before,
    const Tracking* after,
    double deflection,
    double torque,
    double gap,
) noexcept nogil
