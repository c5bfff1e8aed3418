"""The virtual mechanism: the output torque that its elements ask for.

A new element needs a kind, a branch of `element_of` and one of `model_torque`, and its schema in
seadaq/bench/tables/controllers.py.
"""

from libc.math cimport copysign, fabs, sin, tanh
from libc.string cimport memset

from seadaq._cext.records cimport Motion, without_denormal


cdef enum Kind:
    SPRING
    SATURATING_SPRING
    POLYNOMIAL_SPRING
    WALL
    TRAVEL_LIMIT
    DAMPER
    SATURATING_DAMPER
    MASS
    GRAVITY
    TORQUE


cdef VirtualModel model_of(bench, controller) except *:
    elements = controller.elements if controller else {}
    most = bench.full_torque
    cdef VirtualModel model
    memset(&model, 0, sizeof(VirtualModel))
    model.count = len(elements)
    model.per_ratio = 1 / bench.actuator.ratio
    model.half_tick = 0.5 / bench.device.rate
    for index, (name, written) in enumerate(elements.items()):
        model.elements[index] = element_of(written, model.half_tick)
        model.elements[index].identity = hash((name, written.kind, written.at))
        if hasattr(written, "rest"):
            positions = (written.rest, *written.stiff_positions(most))
            model.rest_stiffness += max([written.slopes(position)[0] for position in positions])
    return model


cdef Element element_of(written, double half_tick) except *:
    cdef Element element
    element.at_motor = written.at == "motor"
    element.stiffness = getattr(written, "stiffness", 0)
    element.damping = getattr(written, "damping", 0)
    element.rest = getattr(written, "rest", 0)
    element.torque = getattr(written, "torque", 0) or getattr(written, "max_torque", 0)
    kind, terms = written.kind, ()
    if kind == "spring":
        element.kind = SPRING
    elif kind == "saturating_spring":
        element.kind, terms = SATURATING_SPRING, (written.stiffness / written.max_torque,)
    elif kind == "polynomial_spring":
        element.kind, terms = POLYNOMIAL_SPRING, written.coefficients[::-1]
    elif kind == "wall":
        element.kind, terms = WALL, written.gap
    elif kind == "travel_limit":
        element.kind, terms = TRAVEL_LIMIT, written.gap
    elif kind == "damper":
        element.kind = DAMPER
    elif kind == "saturating_damper":
        element.kind, terms = SATURATING_DAMPER, (written.damping / written.max_torque,)
    elif kind == "mass":
        yielding = (written.damping + written.stiffness * half_tick) * half_tick / written.inertia
        element.kind, terms = MASS, (1 / (1 + yielding), 1 / written.inertia)
    elif kind == "gravity":
        element.kind, element.rest = GRAVITY, written.hangs_at
    elif kind == "torque":
        element.kind = TORQUE
    else:
        raise NotImplementedError(kind)
    element.term_count = len(terms)
    for index, term in enumerate(terms):
        element.terms[index] = term
    return element


cdef void anchor(ModelState* state, const Motion* motion) noexcept nogil:
    state.motor_anchor = motion.motor_angle
    state.load_anchor = motion.load_angle


cdef void make_constant(VirtualModel* model, double torque) noexcept nogil:
    model.count, model.elements[0].kind, model.elements[0].torque = 1, TORQUE, torque


cdef void carry_bodies(
    const VirtualModel* model,
    ModelState* state,
    const VirtualModel* old,
    const ModelState* old_state,
    const Motion* motion,
) noexcept nogil:
    """A mass that `old` has under the same name goes on as it was. Others start at the joint."""
    cdef int index, earlier
    for index in range(model.count):
        state.bodies[index] = joint_at(&model.elements[index], model, state, motion)
        for earlier in range(0 if old == NULL else old.count):
            if old.elements[earlier].identity == model.elements[index].identity:
                state.bodies[index] = old_state.bodies[earlier]


cdef inline Body joint_at(
    const Element* element, const VirtualModel* model, const ModelState* state, const Motion* motion
) noexcept nogil:
    """The motion of the element's side, from its anchor and referred to the output."""
    if element.at_motor:
        return Body(
            (motion.motor_angle - state.motor_anchor) * model.per_ratio,
            motion.motor_velocity * model.per_ratio,
            0,
        )
    return Body(motion.load_angle - state.load_anchor, motion.load_velocity, 0)


cdef double model_torque(
    const VirtualModel* model, ModelState* state, const Motion* motion, double rest_shift
) noexcept nogil:
    cdef double torque = 0, from_zero, position, velocity, stretch
    cdef const Element* element
    cdef Body joint
    cdef int index
    for index in range(model.count):
        element = &model.elements[index]
        joint = joint_at(element, model, state, motion)
        position, velocity = joint.position, joint.velocity
        from_zero = motion.motor_angle * model.per_ratio if element.at_motor else motion.load_angle
        stretch = element.rest + rest_shift - position
        if element.kind == SPRING:
            torque += element.stiffness * stretch
        elif element.kind == SATURATING_SPRING:
            torque += element.torque * tanh(element.terms[0] * stretch)
        elif element.kind == POLYNOMIAL_SPRING:
            torque += polynomial_torque(element, stretch)
        elif element.kind == WALL:
            torque += wall_torque(element, position, velocity)
        elif element.kind == TRAVEL_LIMIT:
            torque += wall_torque(element, from_zero, velocity)
        elif element.kind == DAMPER:
            torque -= element.damping * velocity
        elif element.kind == SATURATING_DAMPER:
            torque -= element.torque * tanh(element.terms[0] * velocity)
        elif element.kind == MASS:
            torque -= pull_body(element, &state.bodies[index], position, velocity, model.half_tick)
        elif element.kind == GRAVITY:
            torque += element.torque * sin(from_zero - element.rest)
        else:
            torque += element.torque
    return torque


cdef inline double polynomial_torque(const Element* spring, double stretch) noexcept nogil:
    cdef double size = 0
    cdef int index
    for index in range(spring.term_count):
        size = (size + spring.terms[index]) * fabs(stretch)
    return copysign(size, stretch)


cdef inline double wall_torque(
    const Element* wall, double position, double velocity
) noexcept nogil:
    cdef double lower = wall.terms[0], upper = wall.terms[1], drag = wall.damping * velocity
    if position < lower:
        return max(wall.stiffness * (lower - position) - drag, 0.0)
    if position > upper:
        return min(wall.stiffness * (upper - position) - drag, 0.0)
    return 0


cdef inline double pull_body(
    const Element* mass, Body* body, double position, double velocity, double half_tick
) noexcept nogil:
    """The torque on the body. It moves by the trapezoid rule, which is stable at any stiffness."""
    cdef double solved_share = mass.terms[0], per_inertia = mass.terms[1]
    cdef double coasting = body.velocity + half_tick * body.acceleration
    cdef double reached = body.position + half_tick * (body.velocity + coasting)
    cdef double torque = solved_share * (
        mass.stiffness * (position - reached) + mass.damping * (velocity - coasting)
    )
    body.acceleration = without_denormal(torque * per_inertia)
    body.velocity = without_denormal(coasting + half_tick * body.acceleration)
    body.position = reached + half_tick * half_tick * body.acceleration
    return torque
