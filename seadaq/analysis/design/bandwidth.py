"""The torque loop's bandwidth at one amplitude, with friction, backlash and the torque limit."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from seadaq.analysis.design.forecast import InitialState, model_of, trace_of
from seadaq.bench.schema import Bench
from seadaq.bench.tables.controllers import Controller
from seadaq.bench.tables.experiments import Sine

LOWEST_HZ = 0.5
MAX_AMPLITUDES = 8
_USUAL_SHARES = (0.05, 0.25)  # of the full torque
_FREQUENCY_STEP = 2 ** (1 / 6)
# At each frequency the sine fades in, settles, and is then measured, each for this long at least.
_CYCLES, _SECONDS = 2, 0.25
_HALF_POWER = math.sqrt(0.5)


@dataclass(frozen=True)
class PredictedBandwidth:
    amplitude: float
    bandwidth_hz: float
    """Where the spring's torque falls 3 dB below the request. 0 if that is below `LOWEST_HZ`."""


def predict_bandwidths(
    bench: Bench, amplitudes: Sequence[float] = ()
) -> tuple[PredictedBandwidth, ...]:
    """By default at the amplitudes of the bench's sweeps, or else at a small and a large one."""
    swept = [
        each.size
        for each in bench.experiments.values()
        if each.states_band and each.controller and each.fixture == "locked"
        if each.excite == "output_torque"
    ]
    usual = [float(f"{share * bench.full_torque:.1g}") for share in _USUAL_SHARES]
    chosen = list(dict.fromkeys(amplitudes or swept or usual))[:MAX_AMPLITUDES]
    return tuple(predict_bandwidth(bench, amplitude) for amplitude in chosen)


def predict_bandwidth(
    bench: Bench, amplitude: float, *, at_output: bool = False
) -> PredictedBandwidth:
    """Plays sines through the tick's own controller, against the model with its load locked.

    With `at_output` it is for the torque that a load cell feels, in place of the spring's.
    """
    bare = bench.model_copy(update={"controllers": {"bare": Controller()}})
    hertz, gain = LOWEST_HZ, _gain(bare, amplitude, LOWEST_HZ, at_output)
    if gain < _HALF_POWER:
        return PredictedBandwidth(amplitude, 0.0)
    while (higher := hertz * _FREQUENCY_STEP) < 0.4 * bench.device.rate:
        if (next_gain := _gain(bare, amplitude, higher, at_output)) < _HALF_POWER:
            hertz += (higher - hertz) * (gain - _HALF_POWER) / (gain - next_gain)
            break
        hertz, gain = higher, next_gain
    return PredictedBandwidth(amplitude, hertz)


def _gain(bench: Bench, amplitude: float, hertz: float, at_output: bool) -> float:
    part = max(_CYCLES, math.ceil(_SECONDS * hertz)) / hertz
    sine = Sine(
        kind="sine",
        fixture="locked",
        controller="bare",
        excite="output_torque",
        amplitude=amplitude,
        frequency=hertz,
        duration=4 * part,
        fade=part,
        preview=False,
    )
    request, torque, _ = trace_of(bench, model_of(bench), sine, InitialState()).T
    start = int(np.flatnonzero(request)[0])
    ticks = np.arange(round(2 * part * bench.device.rate), round(3 * part * bench.device.rate))
    turning = np.exp(-2j * np.pi * hertz * ticks / bench.device.rate)
    gain = (torque[start + ticks] @ turning) / (request[start + ticks] @ turning)
    if at_output:
        plant, s = model_of(bench), 1j * math.tau * hertz
        gain *= 1 + (plant.spring_damping * s + plant.spring_inertia * s**2) / plant.stiffness
    return float(abs(gain))
