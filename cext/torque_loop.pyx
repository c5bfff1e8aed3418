"""From the requested output torque to the torque that the motor should deliver.

seadaq/model/control_law.py is the same law as a linear system; a test holds the two together.
"""

from libc.math cimport exp
from libc.string cimport memset

from seadaq._cext.records cimport Motion, clamp, smoothing, without_denormal

from seadaq.errors import InputError
from seadaq.model.control_law import inverse_plant


cdef TorqueLoop torque_loop_of(bench) except *:
    written = bench.torque_loop
    cdef TorqueLoop loop
    memset(&loop, 0, sizeof(TorqueLoop))
    loop.per_ratio = 1 / bench.actuator.ratio
    if written is None:
        return loop
    loop.enabled, loop.reach, loop.feedforward = True, bench.full_torque, written.feedforward
    if bench.efficiency and bench.efficiency.apply == "estimate":
        loop.reach = bench.actuator.ratio * bench.limits.motor_torque
    loop.kp, loop.ki, loop.kd, loop.leak = written.kp, written.ki, written.kd, written.leak
    loop.derivative_hz = written.derivative_hz or bench.velocity_hz
    loop.proportional_weight = written.proportional_weight
    loop.derivative_weight = written.derivative_weight
    loop.observer_hz = written.observer_hz
    if written.observer_hz:
        if not bench.actuator.has_model:
            raise InputError(
                "torque_loop.observer_hz needs actuator.motor_inertia and actuator.load_inertia: "
                "give them, name a calibration, or set it to 0"
            )
        loop.inverse_plant = inverse_plant(bench.physical_actuator.plant(), bench.device.rate)
    loop.friction, loop.per_friction_speed = written.friction, 1 / written.friction_speed
    return loop


cdef double motor_torque_for(
    const TorqueLoop* loop,
    TorqueLoopState* state,
    const Motion* motion,
    double request,
    double measured,
    bint saturated,
) noexcept nogil:
    """`state` starts with `take_over`; `saturated` is of the last command."""
    if not loop.enabled:
        state.steady = request
        return request * loop.per_ratio
    cdef double error = request - measured
    cdef double differenced = loop.derivative_weight * request - measured
    if motion.dt != state.dt:
        retime(loop, state, motion.dt)

    # The integral may unwind, but not wind up, while the motor has no more to give.
    if not (saturated and error * state.command > 0):
        state.integral = without_denormal(
            state.retained * state.integral + loop.ki * motion.dt * error
        )
    state.slope = without_denormal(
        state.slope
        + state.derivative_share * ((differenced - state.differenced) * state.rate - state.slope)
    )
    state.differenced = differenced
    cdef double command = (
        loop.feedforward * request
        + loop.kp * (loop.proportional_weight * request - measured)
        + state.integral
        + loop.kd * state.slope
        - disturbance(loop, state, measured)
    )
    state.command = clamp(command, loop.reach)
    state.steady = clamp(command - loop.kd * state.slope, loop.reach)
    return command * loop.per_ratio + loop.friction * clamp(
        motion.motor_velocity * loop.per_friction_speed, 1
    )


cdef inline double disturbance(
    const TorqueLoop* loop, TorqueLoopState* state, double measured
) noexcept nogil:
    """What acts on the motor besides its command, through two low-pass filters."""
    cdef double unexplained = (
        loop.inverse_plant[0] * measured
        + loop.inverse_plant[1] * state.measured[0]
        + loop.inverse_plant[2] * state.measured[1]
        - state.command
    )
    cdef int stage
    state.measured[0], state.measured[1] = measured, state.measured[0]
    for stage in range(2):
        unexplained = state.disturbance[stage] = without_denormal(
            state.disturbance[stage]
            + state.observer_share * (unexplained - state.disturbance[stage])
        )
    return unexplained


cdef void take_over(
    const TorqueLoop* loop, TorqueLoopState* state, double request, double measured, double held
) noexcept nogil:
    """Start as if the loop had long been commanding `held`, as far as it has a state for that."""
    memset(state, 0, sizeof(TorqueLoopState))
    state.differenced = loop.derivative_weight * request - measured
    state.measured[0] = state.measured[1] = measured
    state.command = state.steady = held
    if loop.observer_hz:
        state.disturbance[0] = state.disturbance[1] = measured - held
    if loop.ki:
        state.integral = held + state.disturbance[1] - (
            loop.feedforward * request + loop.kp * (loop.proportional_weight * request - measured)
        )


cdef void correct_command(
    const TorqueLoop* loop, TorqueLoopState* state, double extra
) noexcept nogil:
    """The motor has been asked for `extra` on top of this loop's last command."""
    state.command = clamp(state.command + extra, loop.reach)


cdef void retime(const TorqueLoop* loop, TorqueLoopState* state, double dt) noexcept nogil:
    state.dt, state.rate = dt, 1 / dt
    state.retained = exp(-loop.leak * dt)
    state.derivative_share = smoothing(loop.derivative_hz, dt)
    state.observer_share = smoothing(loop.observer_hz, dt)
