"""From the deflection to the spring's torque: backlash, the curve and hysteresis.

The tick, the precheck and identification all use this one law. seadaq/model/spring.py describes it.
"""

cdef enum:
    SLIDERS = 5

cdef struct SpringLaw:
    double stiffness
    double quadratic
    double cubic
    double range  # past it, the curve continues along its tangent
    double half_play
    double slider_stiffness[SLIDERS]
    double slider_yield[SLIDERS]
    double slider_sum  # of their stiffnesses
    double per_stiffness  # of the curve at 0 and the sliders together

cdef struct SpringState:
    double deflection  # of the spring itself, without the backlash
    double stretch[SLIDERS]
    double relaxed  # the deflection at which the torque would be 0


cdef inline double spring_torque(
    const SpringLaw* law, SpringState* state, double gap
) noexcept nogil:
    """`gap` is the measured deflection, from the centre of the backlash.

    Sliders with no stiffness move too, so that a later calibration finds them in the right state.
    """
    cdef double deflection = within(state.relaxed, gap - law.half_play, gap + law.half_play)
    cdef double end = within(deflection, -law.range, law.range), friction = 0, most
    cdef double moved = deflection - state.deflection
    cdef int index
    for index in range(SLIDERS):
        most = law.slider_yield[index]
        state.stretch[index] = within(state.stretch[index] + moved, -most, most)
        friction += law.slider_stiffness[index] * state.stretch[index]
    state.deflection = deflection
    # One step of Newton's method, which is exact while no slider slips.
    state.relaxed = (law.slider_sum * deflection - friction) * law.per_stiffness
    return law.stiffness * deflection + friction + end * (
        law.quadratic * (2 * deflection - end) + law.cubic * end * (3 * deflection - 2 * end)
    )


cdef inline void preload(const SpringLaw* law, SpringState* state, double travel) noexcept nogil:
    """The state of a spring that has come to a deflection of 0 over this signed distance."""
    cdef int index
    cdef double most, friction = 0
    for index in range(SLIDERS):
        most = law.slider_yield[index]
        state.stretch[index] = within(travel, -most, most)
        friction += law.slider_stiffness[index] * state.stretch[index]
    state.deflection, state.relaxed = 0, -friction * law.per_stiffness


cdef inline void relax(
    const SpringLaw* law, SpringState* state, double gap, double weight
) noexcept nogil:
    """Take what the load's `weight` does not explain as the set that hysteresis has left."""
    cdef double deflection = gap - within(gap, -law.half_play, law.half_play)
    cdef double linear = law.stiffness * deflection
    cdef double excess = linear - within(weight, min(linear, 0.0), max(linear, 0.0))
    cdef double travel = 0, step = law.slider_yield[<int>SLIDERS - 1]
    preload(law, state, 0)
    for _ in range(24 if excess and law.slider_sum else 0):
        step /= 2
        travel += step if state.relaxed > excess * law.per_stiffness else -step
        preload(law, state, travel)
    state.deflection = deflection
    state.relaxed += law.slider_sum * law.per_stiffness * deflection


cdef inline void transfer(
    const SpringLaw* old, const SpringLaw* new, SpringState* state
) noexcept nogil:
    """Interpolates the old sliders' state to where the new ones slip."""
    cdef SpringState before = state[0]
    cdef double lower, lower_stretch, share
    cdef int index, other
    for index in range(SLIDERS):
        lower = lower_stretch = state.stretch[index] = 0
        for other in range(SLIDERS):
            share = (new.slider_yield[index] - lower) / (old.slider_yield[other] - lower)
            state.stretch[index] += within(share, 0, 1) * (before.stretch[other] - lower_stretch)
            lower, lower_stretch = old.slider_yield[other], before.stretch[other]


cdef inline double within(double value, double lowest, double highest) noexcept nogil:
    """Written so that it compiles to two instructions, with no branch."""
    value = value if value > lowest else lowest
    return value if value < highest else highest
