from libc.stdint cimport int64_t

from seadaq._cext.records cimport Motion


cdef enum:
    MAX_ELEMENTS = 32
    MAX_TERMS = 7

cdef struct Element:
    int kind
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

cdef struct Body:
    double position
    double velocity
    double acceleration

cdef struct ModelState:
    # Where the motor and the load were when the controller was engaged.
    double motor_anchor
    double load_anchor
    Body bodies[MAX_ELEMENTS]

cdef VirtualModel model_of(bench, controller) except *
cdef void anchor(ModelState* state, const Motion* motion) noexcept nogil
cdef void make_constant(VirtualModel* model, double torque) noexcept nogil
cdef void carry_bodies(
    const VirtualModel* model,
    ModelState* state,
    const VirtualModel* old,
    const ModelState* old_state,
    const Motion* motion,
) noexcept nogil
cdef double model_torque(
    const VirtualModel* model, ModelState* state, const Motion* motion, double rest_shift
) noexcept nogil
