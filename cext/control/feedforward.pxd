"""The torque that the motor will need to follow the load, and a waveform that is known ahead."""

from libc.math cimport fabs

from cext.control.excitation cimport Reference
from cext.control.state_observer cimport Estimate, start_estimate, update_estimate, weighted
from cext.core.records cimport Motion, clamp, low_pass


# Each array holds the weights on a state observer. Torques are at the output.
cdef struct Feedforward:
    double load_gain
    double load_rotor[3]
    double load_friction[3]
    double factor[2]  # on `load_rotor`, usually and while it tracks in motion
    double factor_gain
    double wave_gain
    double wave_winding[3]
    double wave_delay[3]
    double wave_friction[3]
    double wave_steady  # what the loop's set-point weights leave out of a steady request
    double friction
    double gear_friction
    double preview_time

cdef struct FeedforwardState:
    Estimate load
    Estimate wave
    double factor

cdef struct Foreseen:
    double winding  # winds the spring, as the disturbance observer's model expects
    double rotor  # cancels what that observer would take for a disturbance


cdef inline void start_feedforward(
    const Feedforward* settings, FeedforwardState* state, const Motion* motion,
    const Reference* reference,
) noexcept nogil:
    start_estimate(&state.load, motion.load_angle, motion.load_velocity)
    start_estimate(&state.wave, reference.ahead, 0)
    state.factor = factor_for(settings, reference)


cdef inline Foreseen foresee(
    const Feedforward* settings, FeedforwardState* state, const Motion* motion,
    const Reference* reference, double request, double rate,
) noexcept nogil:
    cdef Foreseen foreseen = Foreseen(0, 0)
    cdef double factor = factor_for(settings, reference)
    if state.factor != factor:
        low_pass(&state.factor, factor, settings.factor_gain)
    update_estimate(&state.load, settings.load_gain, motion.load_angle, rate)
    foreseen.rotor = state.factor * weighted(&state.load, settings.load_rotor)
    if not reference.is_previewed:
        start_estimate(&state.wave, 0, 0)
        return foreseen
    update_estimate(&state.wave, settings.wave_gain, reference.ahead, rate)
    foreseen.winding = weighted(&state.wave, settings.wave_winding)
    foreseen.rotor += weighted(&state.wave, settings.wave_delay) + clamp(
        weighted(&state.load, settings.load_friction)
        + weighted(&state.wave, settings.wave_friction),
        settings.friction + settings.gear_friction * fabs(request),
    )
    return foreseen


cdef inline double factor_for(
    const Feedforward* settings, const Reference* reference
) noexcept nogil:
    return settings.factor[<int>(reference.tracks_in_motion and not reference.is_scripted)]


cdef inline double steady_part(
    const Feedforward* settings, const Reference* reference
) noexcept nogil:
    return settings.wave_steady * reference.excitation if reference.is_previewed else 0
