"""The model's response to a recorded command, which identification compares with the encoders.

It shares no code with the simulator, so that each can check the other.
"""

cdef struct Model:
    double alpha, beta, stiffness, spring_damping, motor_damping, load_damping, friction
    double coupling, motor_mobility, load_mobility, half_play, cubic, load_friction
    double stopping_damping  # the damping that would stop the load within one step

cdef struct State:
    double motor, motor_speed, load, load_speed


cdef inline Model model_of(plant, bint locked) except *:
    cdef Model model
    model.alpha, model.beta = plant.alpha, plant.beta
    model.stiffness = plant.stiffness
    model.cubic = plant.stiffness * plant.hardening / plant.spring_range**2
    model.motor_damping, model.load_damping = plant.motor_damping, plant.load_damping
    model.spring_damping, model.half_play = plant.spring_damping, plant.alpha * plant.backlash / 2
    model.friction, model.load_friction = plant.motor_friction, plant.load_friction
    cdef double sprung = plant.spring_inertia
    model.load_mobility = 0 if locked else 1 / (plant.load_inertia + sprung * plant.alpha**2)
    model.coupling = sprung * model.alpha * model.beta * model.load_mobility
    model.motor_mobility = 1 / (
        plant.motor_inertia + sprung * model.beta * (model.beta - model.alpha * model.coupling)
    )
    return model


cdef inline double interpolate(
    double first, double first_speed, double second, double second_speed, double step, double time
) noexcept nogil:
    """Hermite's cubic inside the step, and a straight line outside it."""
    if time <= 0:
        return first + first_speed * time
    if time >= step:
        return second + second_speed * (time - step)
    cdef double share = time / step, rise = second - first
    return first + share * rise + share * (1 - share) * (
        (1 - share) * (first_speed * step - rise) - share * (second_speed * step - rise)
    )


cdef inline State advance(
    const Model* model, State state, double torque, double ramp, double duration
) noexcept nogil:
    """One step, cut where the motor comes to rest, because friction changes sign there."""
    cdef int sliding = (state.motor_speed > 0) - (state.motor_speed < 0)
    cdef State after = runge_kutta(model, state, sliding, torque, ramp, duration)
    if model.friction == 0 or after.motor_speed * sliding >= 0:
        return after
    cdef double early = 0, early_speed = state.motor_speed, stop = 0
    cdef double late = duration, late_speed = after.motor_speed
    for _ in range(5):
        stop = early + (late - early) * early_speed / (early_speed - late_speed)
        after = runge_kutta(model, state, sliding, torque, ramp, stop)
        if after.motor_speed * sliding > 0:
            early, early_speed = stop, after.motor_speed
        else:
            late, late_speed = stop, after.motor_speed
    after.motor_speed = 0
    return runge_kutta(model, after, 0, torque + ramp * stop, ramp, duration - stop)


cdef inline State runge_kutta(
    const Model* model, State state, int sliding, double torque, double ramp, double duration
) noexcept nogil:
    cdef double half = duration / 2
    cdef State a = slope(model, state, sliding, torque)
    cdef State b = slope(model, plus(state, a, half), sliding, torque + ramp * half)
    cdef State c = slope(model, plus(state, b, half), sliding, torque + ramp * half)
    cdef State d = slope(model, plus(state, c, duration), sliding, torque + ramp * duration)
    return plus(state, plus(plus(a, d, 1), plus(b, c, 1), 2), duration / 6)


cdef inline State slope(const Model* model, State state, int sliding, double torque) noexcept nogil:
    cdef double deflection = model.beta * state.motor - model.alpha * state.load
    if model.half_play:
        deflection -= max(-model.half_play, min(model.half_play, deflection))
    cdef double spring = (
        (model.stiffness + model.cubic * deflection * deflection) * deflection
        + model.spring_damping * (model.beta * state.motor_speed - model.alpha * state.load_speed)
    )
    cdef double stopping, on_load = model.alpha * spring - model.load_damping * state.load_speed
    if model.load_friction:
        stopping = model.stopping_damping * state.load_speed
        on_load -= max(-model.load_friction, min(model.load_friction, stopping))
    cdef double on_motor = (
        torque - model.motor_damping * state.motor_speed - model.beta * spring
        + model.coupling * on_load
    )
    if sliding:
        on_motor -= sliding * model.friction
    else:
        on_motor -= max(-model.friction, min(model.friction, on_motor))
    cdef double motor = on_motor * model.motor_mobility
    return State(
        state.motor_speed, motor, state.load_speed,
        on_load * model.load_mobility + model.coupling * motor,
    )


cdef inline State plus(State state, State change, double factor) noexcept nogil:
    return State(
        state.motor + factor * change.motor,
        state.motor_speed + factor * change.motor_speed,
        state.load + factor * change.load,
        state.load_speed + factor * change.load_speed,
    )
