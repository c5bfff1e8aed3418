"""The locked staircase, as high as the torque, the deflection and the motor's heat allow."""

import math

import numpy as np

from seadaq.analysis.design.predict import predict_experiment
from seadaq.bench.schema import Bench
from seadaq.bench.tables.experiments import Chirp, Staircase
from seadaq.commissioning.hold import Hold, locked_resonance
from seadaq.commissioning.joint import Joint
from seadaq.commissioning.limits import TARGET_SHARE, rounded, shares_of, top_speed
from seadaq.errors import DeviceError

_TORQUE_SHARE, _DEFLECTION_SHARE = 0.95, 0.78
_FIRST_SHARE, _GROWTH, _LEAST_GROWTH = 0.12, 1.9, 1.15
# The motor saturates if more command deflects the spring by less than this share of the usual.
_FLAT = 0.25
_LEVELS, _HOLD, _TRIAL_HOLD = 4, 1.0, 0.1
_RELAXING_CYCLES, _LONGEST_RELAXING, _SPEED_SHARE = 7, 16.0, 0.5
_RAMP_PERIODS = 3  # of the locked resonance, which a shorter ramp would ring


def play_staircase(joint: Joint, hold: Hold, friction: float, name: str) -> float:
    """Returns the last one's amplitude, which trials of one level find."""
    bench = joint.bench
    ramp = min(max(_RAMP_PERIODS * math.tau / locked_resonance(bench, hold.rotor), 0.5), 1.2)
    full = Staircase(
        kind="staircase",
        amplitude=_TORQUE_SHARE * bench.limits.motor_torque,
        levels=_LEVELS,
        hold=_HOLD,
        ramp=rounded(ramp, 2),
    )
    highest = _cool_amplitude(bench, full)
    amplitude = min(1.5 * friction + _FIRST_SHARE * bench.working_command, highest)
    reached, peaks, slopes = 0.0, np.zeros(2), np.zeros(2)
    while amplitude > _LEAST_GROWTH * reached:
        trial = {"amplitude": rounded(amplitude), "levels": 1, "hold": _TRIAL_HOLD}
        rows = joint.probe(full.model_copy(update=trial), name, stay_armed=False)
        shares = shares_of(rows, bench)
        now = np.array([-rows["deflection"].min(), rows["deflection"].max()])
        gained = (now - peaks) / (amplitude - reached)
        if shares.is_limited_by_driver.any() or (gained < _FLAT * slopes).any():
            if not reached:
                raise DeviceError(
                    f"the driver limits its output already at {amplitude:.3g} Nm",
                    "let it cool, or raise its limits of current and power",
                )
            amplitude = reached
            break
        # The first trial's deflection is much affected by backlash and friction.
        slopes = np.maximum(slopes, gained) if reached else slopes
        reached, peaks = amplitude, now
        lost = min(1.5 * friction, 0.8 * reached)
        allowed = lost + (reached - lost) * _DEFLECTION_SHARE / shares.deflection.max()
        amplitude = min(allowed, _GROWTH * reached, highest)
    joint.probe(full.model_copy(update={"amplitude": rounded(amplitude)}), name, stay_armed=False)
    return amplitude


def relax_spring(joint: Joint, hold: Hold, amplitude: float) -> None:
    """A dying sine removes the set that hysteresis has left, which no later zero could see."""
    bench = joint.bench
    fastest = _SPEED_SHARE * top_speed(bench) * bench.actuator.gearing[1] / bench.limits.deflection
    hertz = min(locked_resonance(bench, hold.rotor) / 6, fastest, math.tau) / math.tau
    low, high = rounded(0.9 * hertz), rounded(hertz)
    sine = Chirp(
        kind="chirp",
        fixture="locked",
        amplitude=rounded(0.85 * amplitude),
        band=(low, high),
        duration=rounded(min(_RELAXING_CYCLES / hertz, _LONGEST_RELAXING)),
        fade=rounded(0.5 / hertz),
        envelope=[(low, 1.0), (high, 0.0)],
    )
    joint.probe(sine, "relaxing", stay_armed=False)


def _cool_amplitude(bench: Bench, staircase: Staircase) -> float:
    while (found := predict_experiment(bench, "", staircase)) and found.heat > TARGET_SHARE:
        staircase = staircase.model_copy(update={"amplitude": 0.93 * staircase.amplitude})
    return staircase.amplitude
