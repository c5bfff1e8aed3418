"""Signals that are estimated rather than measured: the external torque and the motor's work."""

from cext.core.records cimport Motion, low_pass, low_pass_gain


cdef struct Observer:
    double filter_hz
    # The load's momentum and viscous torque, with the spring's part, per unit of each velocity.
    double momentum_of_load
    double momentum_of_motor
    double drag_of_load
    double drag_of_motor

cdef struct ObserverState:
    bint started
    double dt
    double rate
    double filter_gain
    double momentum
    double once_filtered
    double external_torque
    double motor_angle
    double delivered
    double energy


cdef inline void observe(
    const Observer* observer, ObserverState* state, const Motion* motion
) noexcept nogil:
    """Runs every tick; `state` is zeroed on arming."""
    # The load's momentum balance uses the spring's torque, so it needs no efficiency or friction.
    cdef double momentum = (
        observer.momentum_of_load * motion.load_velocity
        + observer.momentum_of_motor * motion.motor_velocity
    )
    cdef double outside = (
        observer.drag_of_load * motion.load_velocity
        + observer.drag_of_motor * motion.motor_velocity
        - motion.spring_torque
    )
    if not state.started:
        state.started, state.momentum = True, momentum
        state.once_filtered = state.external_torque = outside
    if motion.dt != state.dt:
        state.dt, state.rate = motion.dt, 1 / motion.dt
        state.filter_gain = low_pass_gain(observer.filter_hz, motion.dt)
    outside += (momentum - state.momentum) * state.rate
    state.momentum = momentum
    low_pass(&state.once_filtered, outside, state.filter_gain)
    low_pass(&state.external_torque, state.once_filtered, state.filter_gain)

    state.energy += state.delivered * (motion.motor_angle - state.motor_angle)
    state.motor_angle, state.delivered = motion.motor_angle, motion.delivered
