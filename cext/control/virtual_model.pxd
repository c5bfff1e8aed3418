"""The virtual mechanism: the output torque that its elements request."""

from libc.math cimport copysign, fabs, sin, tanh
from libc.stdint cimport int64_t

from cext.core.records cimport Motion, without_denormal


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
    LOOKUP
    TORQUE

cdef enum:
    MAX_ELEMENTS = 32
    MAX_TERMS = 7
    MAX_POINTS = 2048

cdef struct Element:
    Kind kind
    int64_t identity  # a hash of its name, kind and side
    bint at_motor
    double stiffness
    double damping
    double rest
    double torque
    # Whatever else its kind needs.
    int term_count
    double terms[MAX_TERMS]

cdef struct VirtualModel:
    int count
    double per_ratio  # from the motor's angle to the output's
    double half_tick
    double rest_stiffness  # the most torque that a unit shift of every rest can ask for
    Element elements[MAX_ELEMENTS]
    # The points of all tables. Each has `term_count` of them, from the index `terms[0]`.
    double angles[MAX_POINTS]
    double torques[MAX_POINTS]

cdef struct Body:
    double position
    double velocity
    double acceleration

cdef struct ModelState:
    # Where the motor and the load were when the controller was engaged.
    double motor_anchor
    double load_anchor
    Body bodies[MAX_ELEMENTS]


cdef inline void anchor(ModelState* state, const Motion* motion) noexcept nogil:
    state.motor_anchor = motion.motor_angle
    state.load_anchor = motion.load_angle


cdef inline void make_constant(VirtualModel* model, double torque) noexcept nogil:
    model.count, model.elements[0].kind, model.elements[0].torque = 1, TORQUE, torque


cdef inline void transfer_bodies(
    const VirtualModel* model,
    ModelState* state,
    const VirtualModel* old,
    const ModelState* old_state,
    const Motion* motion,
) noexcept nogil:
    """A mass that `old` has under the same name keeps its state. Others start at the joint."""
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


cdef inline double model_torque(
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
            torque -= step_body(element, &state.bodies[index], position, velocity, model.half_tick)
        elif element.kind == GRAVITY:
            torque += element.torque * sin(
                from_zero + element.terms[0] * motion.zero_shift - element.rest
            )
        elif element.kind == LOOKUP:
            torque += table_torque(model, element, from_zero)
        else:
            torque += element.torque
    return torque


cdef inline double table_torque(
    const VirtualModel* model, const Element* table, double angle
) noexcept nogil:
    cdef int low = <int>table.terms[0], high = low + table.term_count - 1, middle
    angle = min(max(angle, model.angles[low]), model.angles[high])
    while high - low > 1:
        middle = (low + high) // 2
        if model.angles[middle] > angle:
            high = middle
        else:
            low = middle
    cdef double share = (angle - model.angles[low]) / (model.angles[high] - model.angles[low])
    return model.torques[low] + share * (model.torques[high] - model.torques[low])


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


cdef inline double step_body(
    const Element* mass, Body* body, double position, double velocity, double half_tick
) noexcept nogil:
    """The torque on the body. It moves by the trapezoid rule, which is stable at any stiffness."""
    cdef double implicit_factor = mass.terms[0], per_inertia = mass.terms[1]
    cdef double predicted_velocity = body.velocity + half_tick * body.acceleration
    cdef double predicted_position = body.position + half_tick * (
        body.velocity + predicted_velocity
    )
    cdef double torque = implicit_factor * (
        mass.stiffness * (position - predicted_position)
        + mass.damping * (velocity - predicted_velocity)
    )
    body.acceleration = without_denormal(torque * per_inertia)
    body.velocity = without_denormal(predicted_velocity + half_tick * body.acceleration)
    body.position = predicted_position + half_tick * half_tick * body.acceleration
    return torque
