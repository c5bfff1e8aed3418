"""Virtual model, torque loop and efficiency in a chain, which changes without a torque jump."""

from libc.math cimport NAN, fabs
from libc.stdint cimport uint32_t
from libc.string cimport memset

from seadaq._cext.efficiency cimport command_for, efficiency_of
from seadaq._cext.excitation cimport MOTOR_TORQUE, OUTPUT_TORQUE, REST_ANGLE, Target, ease
from seadaq._cext.records cimport FLAG_CLOSED_LOOP, Motion, clamp
from seadaq._cext.torque_loop cimport TorqueLoopState, motor_torque_for, torque_loop_of
from seadaq._cext.virtual_model cimport anchor, model_of, model_torque

cdef double FADE_TIME = 0.4


cdef Control control_of(bench, controller) except *:
    cdef Control settings
    settings.closed_loop = controller is not None
    settings.gear_ratio = bench.actuator.ratio
    settings.efficiency = efficiency_of(bench)
    settings.torque_loop = torque_loop_of(bench)
    settings.model = model_of(bench, controller)
    return settings


cdef void begin_change(ControlState* state, const Motion* motion, bint engages) noexcept nogil:
    """Fade to new settings; a controller that `engages` starts afresh from where things are."""
    state.changed = True
    state.fade_left = FADE_TIME
    state.torque_loop.dt = 0
    if engages:
        anchor(&state.model, motion)
        memset(&state.torque_loop, 0, sizeof(TorqueLoopState))


cdef double control(
    const Control* settings,
    ControlState* state,
    const Motion* motion,
    Target target,
    double excitation,
    double limit,
    uint32_t* flags,
) noexcept nogil:
    """The command that is wanted of the gate."""
    cdef double request = 0, command = 0
    cdef double direct = excitation if target == MOTOR_TORQUE else 0
    if state.fade_left > 0 and not state.changed:
        state.fade_left -= motion.dt
    state.fade_weight = ease(state.fade_left / FADE_TIME) if state.fade_left > 0 else 0

    if settings.closed_loop:
        request = model_torque(
            &settings.model, &state.model, motion, excitation if target == REST_ANGLE else 0
        )
        # An integrator would undo a fade of the command alone, so the request fades too.
        if state.changed:
            state.request_jump = state.model_request - request
        request += state.fade_weight * state.request_jump
        state.model_request = request
        request += excitation if target == OUTPUT_TORQUE else 0
        command = motor_torque_for(
            &settings.torque_loop, &state.torque_loop, motion, request, state.saturated
        )
        command = command_for(&settings.efficiency, command, flags)
        flags[0] |= FLAG_CLOSED_LOOP
        state.drive = direct * settings.gear_ratio if target == MOTOR_TORQUE else excitation
        state.drive *= settings.model.rest_stiffness if target == REST_ANGLE else 1
    else:
        state.model_request, state.drive = 0, NAN
        direct = excitation / settings.gear_ratio if target == OUTPUT_TORQUE else direct

    state.saturated = fabs(command + direct) > limit
    # A jump is taken between torques that can really flow, or it could turn the command round.
    command = clamp(command + direct, limit) - direct if state.fade_weight else command
    if state.changed:
        state.command_jump = state.command - command
        state.changed = False
    command += state.fade_weight * state.command_jump + direct
    state.command = clamp(command, limit) - direct
    state.request = request
    return command
