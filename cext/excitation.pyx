"""The waveform of an experiment as a function of time, with its preload and release."""

from libc.math cimport M_PI, cos, expm1, floor, fmod, log, sin
from libc.stdint cimport int64_t

import numpy as np

cdef double LEAD_TIME = 0.1, RING_DOWN_TIME = 0.5, PRELOAD_TIME = 1.0, RELEASE_TIME = 0.5
# Keeps a tick that falls on a boundary on the same side of it, whatever the rounding.
cdef double NUDGE = 1e-7


cdef Target target_of(str excite) except *:
    targets = {
        "motor_torque": MOTOR_TORQUE, "output_torque": OUTPUT_TORQUE, "rest_angle": REST_ANGLE
    }
    return targets[excite]


cdef class Excitation:
    """An experiment's waveform. A multisine or file brings its `table`, sampled at `rate`."""

    def __init__(self, experiment, double rate, table=None):
        cdef Wave* wave = &self.wave
        cdef double length
        kind = experiment.kind
        wave.target = target_of(experiment.excite)
        wave.offset = experiment.offset
        wave.amplitude = getattr(experiment, "amplitude", 0)
        wave.cycle = getattr(experiment, "duration", 0)
        if kind == "chirp":
            set_chirp(wave, experiment.band, experiment.sweep == "log", experiment.fade)
        elif kind == "sine":
            set_chirp(wave, (experiment.frequency, experiment.frequency), False, experiment.fade)
        elif kind == "step":
            wave.shape = STEP
            wave.cycle *= 2
        elif kind == "staircase":
            wave.shape, wave.levels, wave.fade = STAIRCASE, experiment.levels, experiment.ramp
            wave.cycle = 4 * wave.levels * (experiment.ramp + experiment.hold)
        elif table is not None:
            self.table = np.ascontiguousarray(table, dtype=np.float64)
            wave.shape, wave.table = TABLE, <const double*><size_t>self.table.ctypes.data
            wave.table_length, wave.table_rate = len(table), rate
            period = len(table) / rate
            if kind == "multisine":
                wave.cycle = max(1, round(wave.cycle / period)) * period
                wave.fade = min(period, wave.cycle) / 2
            else:
                wave.cycle = period
        length = wave.cycle * experiment.repeat - (wave.cycle / 2 if wave.shape == STEP else 0)
        preloaded = wave.offset != 0
        wave.ends[<int>PRELOAD] = PRELOAD_TIME if preloaded else 0
        wave.ends[<int>LEAD] = wave.ends[<int>PRELOAD] + (0 if wave.shape == QUIET else LEAD_TIME)
        wave.ends[<int>WAVE] = wave.ends[<int>LEAD] + length
        wave.ends[<int>TAIL] = wave.ends[<int>WAVE] + RING_DOWN_TIME * (kind in ("chirp", "file"))
        wave.ends[<int>RELEASE] = wave.ends[<int>TAIL] + RELEASE_TIME * (
            preloaded or wave.shape == STEP
        )

    @property
    def duration(self):
        """Seconds that are recorded."""
        return self.wave.ends[<int>TAIL] - self.wave.ends[<int>PRELOAD]

    @property
    def total_duration(self):
        """Seconds from the start of the preload to the end of the release."""
        return self.wave.ends[<int>RELEASE]

    def at(self, times):
        """The excitation at each of `times`, in seconds from the start of the preload."""
        values = np.array(times, dtype=np.float64, ndmin=1)
        cdef double* value = <double*><size_t>values.ctypes.data
        cdef Py_ssize_t index
        for index in range(values.size):
            excite(&self.wave, value[index], &value[index])
        return values


cdef set_chirp(Wave* wave, band, bint logarithmic, fade):
    low, high = band
    wave.start_hz = low
    wave.shape = LOG_CHIRP if logarithmic else LINEAR_CHIRP
    wave.sweep = (log(high / low) if logarithmic else high - low) / wave.cycle
    wave.fade = min(fade or min(wave.cycle / 40, 0.5), wave.cycle / 2)


cdef double ease(double fraction) noexcept nogil:
    """From 0 to 1 with no jump in slope, which would ring the spring."""
    if fraction >= 1:
        return 1
    return 0.5 - 0.5 * cos(M_PI * max(fraction, 0.0))


cdef inline double stair(int64_t index, int64_t levels) noexcept nogil:
    """Hold `index` of a triangle that rises from 0 to 1, falls to -1 and returns."""
    if index > 3 * levels:
        index -= 4 * levels
    elif index > levels:
        index = 2 * levels - index
    return <double>index / levels


cdef inline double from_table(const Wave* wave, double time) noexcept nogil:
    cdef double position = time * wave.table_rate
    cdef int64_t index = <int64_t>position
    cdef double before = wave.table[index % wave.table_length]
    cdef double after = wave.table[(index + 1) % wave.table_length]
    return before + (position - index) * (after - before)


cdef double unit_wave(const Wave* wave, double time) noexcept nogil:
    cdef double value, turns, step_time, before
    cdef int64_t index
    if time + NUDGE >= wave.cycle:
        time = fmod(time + NUDGE, wave.cycle) - NUDGE
    time = max(time, 0.0)
    if wave.shape == QUIET:
        return 0
    if wave.shape == STEP:
        return time + NUDGE < wave.cycle / 2
    if wave.shape == STAIRCASE:
        step_time = wave.cycle / (4 * wave.levels)
        index = <int64_t>(time / step_time)
        before, value = stair(index, wave.levels), stair(index + 1, wave.levels)
        return value + (before - value) * (1 - ease((time - index * step_time) / wave.fade))
    if wave.shape == TABLE:
        value = from_table(wave, time)
    else:
        if wave.shape == LOG_CHIRP:
            turns = wave.start_hz * expm1(wave.sweep * time) / wave.sweep
        else:
            turns = (wave.start_hz + wave.sweep * time / 2) * time
        value = sin(2 * M_PI * (turns - floor(turns)))
    return value * ease(min(time, wave.cycle - time) / wave.fade) if wave.fade else value


cdef Phase excite(const Wave* wave, double elapsed, double* value) noexcept nogil:
    cdef int phase = PRELOAD
    while phase <= RELEASE and elapsed + NUDGE >= wave.ends[phase]:
        phase += 1
    if phase > RELEASE:
        value[0] = 0
        return IDLE
    value[0] = wave.offset
    if phase == PRELOAD:
        value[0] *= ease(2 * elapsed / PRELOAD_TIME)
    elif phase == WAVE:
        value[0] += wave.amplitude * unit_wave(wave, elapsed - wave.ends[<int>LEAD])
    elif phase == RELEASE:
        value[0] += wave.amplitude if wave.shape == STEP else 0
        value[0] *= 1 - ease((elapsed - wave.ends[<int>TAIL]) / RELEASE_TIME)
    return <Phase>phase
