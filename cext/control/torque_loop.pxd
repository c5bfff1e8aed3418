"""From the requested output torque to the torque that the motor should deliver.

seadaq/model/control_law.py is the same law as a linear system; a test compares the two.

Terms that differentiate take the linear torque, stiffness × deflection. They then damp the motor
inside the backlash too, and their gain does not rise where the spring hardens.
"""

from libc.math cimport exp, fabs
from libc.string cimport memset

from cext.control.excitation cimport Reference
from cext.control.feedforward cimport (
    Feedforward, FeedforwardState, Foreseen, foresee, start_feedforward, steady_part,
)
from cext.core.records cimport Motion, clamp, low_pass, low_pass_gain, without_denormal


# Torques are at the output, except `friction`.
cdef struct TorqueLoop:
    bint enabled
    double per_ratio
    double torque_limit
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
    double gear_friction
    double per_friction_speed
    double per_friction_error
    Feedforward ahead

cdef struct TorqueLoopState:
    # Coefficients that depend on the tick's length, recomputed whenever that changes.
    double dt
    double rate
    double leak_factor
    double derivative_gain
    double observer_gain
    double integral
    double derivative_input
    double derivative
    double measured[2]
    double disturbance[2]
    double command
    FeedforwardState ahead
    double steady  # the command without its terms that differentiate


cdef inline double motor_torque_for(
    const TorqueLoop* loop,
    TorqueLoopState* state,
    const Motion* motion,
    const Reference* reference,
    double request,
    double linear,
    double nonlinear,
    bint saturated,
) noexcept nogil:
    """`state` starts with `start_bumpless`; `saturated` is of the last command."""
    if not loop.enabled:
        state.steady = request
        return request * loop.per_ratio
    cdef double measured = linear + nonlinear, error = request - measured
    cdef double derivative_input = loop.derivative_weight * request - linear
    if motion.dt != state.dt:
        discretise(loop, state, motion.dt)

    # Anti-windup: while the motor saturates, the integral may only shrink.
    if not (saturated and error * state.command > 0):
        state.integral = without_denormal(
            state.leak_factor * state.integral + loop.ki * motion.dt * error
        )
    cdef double slope = (derivative_input - state.derivative_input) * state.rate
    low_pass(&state.derivative, slope, state.derivative_gain)
    state.derivative_input = derivative_input
    cdef Foreseen foreseen = foresee(
        &loop.ahead, &state.ahead, motion, reference, request, state.rate
    )
    cdef double command = (
        loop.feedforward * request
        + loop.kp * (loop.proportional_weight * request - measured)
        + state.integral
        + steady_part(&loop.ahead, reference)
        - disturbance(loop, state, linear, nonlinear)
    )
    state.steady = clamp(command, loop.torque_limit)
    command += loop.kd * state.derivative + foreseen.winding
    state.command = clamp(command, loop.torque_limit)
    cdef double most = loop.friction + loop.gear_friction * loop.per_ratio * fabs(request)
    # At rest, friction opposes the way that the error would turn the motor.
    cdef double freeing = clamp(loop.friction * loop.per_friction_error * error, most)
    # One slope near rest for any load, since there the compensation is negative damping.
    return (command + foreseen.rotor) * loop.per_ratio + clamp(
        loop.friction * loop.per_friction_speed * motion.motor_velocity + freeing, most
    )


cdef inline double disturbance(
    const TorqueLoop* loop, TorqueLoopState* state, double linear, double nonlinear
) noexcept nogil:
    """The disturbance observer's estimate, through two low-pass filters."""
    cdef double estimate = (
        loop.inverse_plant[0] * linear
        + loop.inverse_plant[1] * state.measured[0]
        + loop.inverse_plant[2] * state.measured[1]
        + nonlinear
        - state.command
    )
    state.measured[0], state.measured[1] = linear, state.measured[0]
    low_pass(&state.disturbance[0], estimate, state.observer_gain)
    return low_pass(&state.disturbance[1], state.disturbance[0], state.observer_gain)


cdef inline void start_bumpless(
    const TorqueLoop* loop, TorqueLoopState* state, const Motion* motion,
    const Reference* reference, double request, double linear, double nonlinear, double held,
) noexcept nogil:
    """Initialise the integral and the observer to the steady state of the command `held`."""
    cdef double measured = linear + nonlinear
    memset(state, 0, sizeof(TorqueLoopState))
    start_feedforward(&loop.ahead, &state.ahead, motion, reference)
    state.derivative_input = loop.derivative_weight * request - linear
    state.measured[0] = state.measured[1] = linear
    state.command = state.steady = held
    if loop.observer_hz:
        state.disturbance[0] = state.disturbance[1] = measured - held
    if loop.ki:
        state.integral = held + state.disturbance[1] - (
            loop.feedforward * request + loop.kp * (loop.proportional_weight * request - measured)
            + steady_part(&loop.ahead, reference)
        )


cdef inline void discretise(
    const TorqueLoop* loop, TorqueLoopState* state, double dt
) noexcept nogil:
    state.dt, state.rate = dt, 1 / dt
    state.leak_factor = exp(-loop.leak * dt)
    state.derivative_gain = low_pass_gain(loop.derivative_hz, dt)
    state.observer_gain = low_pass_gain(loop.observer_hz, dt)
