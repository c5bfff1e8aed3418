from seadaq._cext.records cimport Motion


# Torques are at the output, but for `friction`.
cdef struct TorqueLoop:
    bint enabled
    double per_ratio
    double reach
    double feedforward
    double kp
    double ki
    double kd
    double leak
    double derivative_hz
    double proportional_weight
    double derivative_weight
    double observer_hz
    double inverse_plant[3]
    double friction
    double per_friction_speed

cdef struct TorqueLoopState:
    # What depends on the length of a tick, worked out again whenever that changes.
    double dt
    double rate
    double retained
    double derivative_share
    double observer_share
    double integral
    double differenced
    double slope
    double measured[2]
    double disturbance[2]
    double command
    double steady  # the command without its derivative term, which is mostly noise

cdef TorqueLoop torque_loop_of(bench) except *
cdef void take_over(
    const TorqueLoop* loop, TorqueLoopState* state, double request, double measured, double held
) noexcept nogil
cdef void correct_command(
    const TorqueLoop* loop, TorqueLoopState* state, double extra
) noexcept nogil
cdef double motor_torque_for(
    const TorqueLoop* loop,
    TorqueLoopState* state,
    const Motion* motion,
    double request,
    double measured,
    bint saturated,
) noexcept nogil
