"""The signal generator: an experiment's waveform at any time, with its preload and release."""

from libc.math cimport M_PI, copysign, cos, expm1, fabs, fmod
from libc.stdint cimport int64_t


cdef enum Shape:
    NO_WAVE
    LINEAR_CHIRP
    LOG_CHIRP
    STEP
    STAIRCASE
    TABLE

cdef enum Target:
    MOTOR_TORQUE
    OUTPUT_TORQUE
    REST_ANGLE

cdef enum Phase:
    IDLE
    PRELOAD
    LEAD
    WAVE
    TAIL
    RELEASE

cdef struct Wave:
    Shape shape
    Target target
    bint is_previewed
    bint tracks_in_motion
    double amplitude
    double offset
    double cycle  # seconds that one repeat takes
    double fade  # at each end of a cycle; for a staircase, each ramp
    double start_hz
    double sweep  # Hz a second, or for a log chirp e-folds a second
    double release_time
    int64_t levels
    size_t table  # the address of `table_length` doubles
    int64_t table_length
    double table_rate
    # When each phase ends, in seconds from the start of the preload.
    double ends[6]
    double epsilon  # keeps a tick on a boundary on one side of it, whatever the rounding


# What is asked of the controller in one tick, besides its own elements.
cdef struct Reference:
    Target target
    double excitation
    bint is_previewed
    double ahead  # the excitation `preview_time` later, or 0 if it is not previewed
    bint tracks_in_motion
    bint is_scripted
    double from_script


cdef inline double cosine_ramp(double fraction) noexcept nogil:
    """From 0 to 1 with no jump in slope, which would excite the resonance."""
    if fraction >= 1:
        return 1
    return 0.5 - 0.5 * cos(M_PI * max(fraction, 0.0))


cdef inline double sine_of_turns(double turns) noexcept nogil:
    """sin(2π turns) for turns ≥ 0, within 1e-11: Taylor's series, twice as fast as `sin`."""
    cdef double part = turns - <int64_t>(turns + 0.5)
    cdef double x = 2 * M_PI * (0.25 - fabs(0.25 - fabs(part)))
    cdef double x2 = x * x, x4 = x2 * x2
    cdef double low = (1 - x2 * (1.0 / 6)) + x4 * (1.0 / 120 - x2 * (1.0 / 5040))
    cdef double high = (1.0 / 362880 - x2 * (1.0 / 39916800)) + x4 * (
        1.0 / 6227020800.0 - x2 * (1.0 / 1307674368000.0)
    )
    return copysign(x * (low + x4 * x4 * high), part)


cdef inline double stair_level(int64_t index, int64_t levels) noexcept nogil:
    """Hold `index` of a triangle that rises from 0 to 1, falls to -1 and returns."""
    if index > 3 * levels:
        index -= 4 * levels
    elif index > levels:
        index = 2 * levels - index
    return <double>index / levels


cdef inline double from_table(const Wave* wave, double time) noexcept nogil:
    cdef double position = time * wave.table_rate
    cdef int64_t index = <int64_t>position
    cdef const double* table = <const double*>wave.table
    cdef double before = table[index % wave.table_length]
    cdef double after = table[(index + 1) % wave.table_length]
    return before + (position - index) * (after - before)


cdef inline double unit_wave(const Wave* wave, double time) noexcept nogil:
    cdef double value, turns, step_time, before
    cdef int64_t index
    if time + wave.epsilon >= wave.cycle:
        time = fmod(time + wave.epsilon, wave.cycle) - wave.epsilon
    time = max(time, 0.0)
    if wave.shape == NO_WAVE:
        return 0
    if wave.shape == STEP:
        return time + wave.epsilon < wave.cycle / 2
    if wave.shape == STAIRCASE:
        step_time = wave.cycle / (4 * wave.levels)
        index = <int64_t>(time / step_time)
        before, value = stair_level(index, wave.levels), stair_level(index + 1, wave.levels)
        time -= index * step_time
        return value + (before - value) * (1 - cosine_ramp(time / wave.fade))
    if wave.shape == TABLE:
        value = from_table(wave, time)
    else:
        if wave.shape == LOG_CHIRP:
            turns = wave.start_hz * expm1(wave.sweep * time) / wave.sweep
        else:
            turns = (wave.start_hz + wave.sweep * time / 2) * time
        value = sine_of_turns(turns)
    time = min(time, wave.cycle - time)
    return value * cosine_ramp(time / wave.fade) if time < wave.fade else value


cdef inline Phase excitation_at(const Wave* wave, double elapsed, double* value) noexcept nogil:
    cdef int phase = PRELOAD
    while phase <= RELEASE and elapsed + wave.epsilon >= wave.ends[phase]:
        phase += 1
    if phase > RELEASE:
        value[0] = 0
        return IDLE
    value[0] = wave.offset
    if phase == PRELOAD:
        value[0] *= cosine_ramp(2 * elapsed / wave.ends[<int>PRELOAD])
    elif phase == WAVE:
        value[0] += wave.amplitude * unit_wave(wave, elapsed - wave.ends[<int>LEAD])
    elif phase == RELEASE:
        value[0] += wave.amplitude if wave.shape == STEP else 0
        value[0] *= release_weight(wave, elapsed)
    return <Phase>phase


cdef inline double release_weight(const Wave* wave, double elapsed) noexcept nogil:
    return 1 - cosine_ramp((elapsed - wave.ends[<int>TAIL]) / wave.release_time)


cdef inline Phase play(
    const Wave* wave, double elapsed, double preview_time, Reference* reference
) noexcept nogil:
    cdef Phase phase = excitation_at(wave, elapsed, &reference.excitation)
    reference.is_previewed = wave.is_previewed and preview_time and phase != IDLE
    reference.tracks_in_motion, reference.ahead = wave.tracks_in_motion and phase != IDLE, 0
    if reference.is_previewed:
        excitation_at(wave, elapsed + preview_time, &reference.ahead)
    return phase
