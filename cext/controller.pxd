from libc.stdint cimport uint32_t

from seadaq._cext.efficiency cimport Efficiency
from seadaq._cext.excitation cimport Target
from seadaq._cext.records cimport Motion
from seadaq._cext.torque_loop cimport TorqueLoop, TorqueLoopState
from seadaq._cext.virtual_model cimport ModelState, VirtualModel


cdef struct Control:
    bint closed_loop
    double gear_ratio
    double output_stiffness
    double fade_time
    Efficiency efficiency
    TorqueLoop torque_loop
    VirtualModel model

cdef struct ControlState:
    ModelState model
    TorqueLoopState torque_loop
    double request
    double drive  # the excitation as a torque at the output; NaN in open loop
    bint saturated
    double fade_left
    double fade_weight  # of the old controller, which runs on until it has faded out
    Control old
    ModelState old_model
    TorqueLoopState old_torque_loop

cdef Control control_of(bench, controller) except *
cdef void begin_change(
    ControlState* state,
    const Control* old,
    const Control* new,
    const Motion* motion,
    bint engages,
) noexcept nogil
cdef double control(
    const Control* settings,
    ControlState* state,
    const Motion* motion,
    Target target,
    double excitation,
    double limit,
    uint32_t* flags,
) noexcept nogil
