"""Chirps under the hold. Each one's envelope comes from how near the last came to the limits."""

import math

import numpy as np
from scipy.ndimage import maximum_filter1d, minimum_filter1d, uniform_filter1d

from seadaq.arrays import Floats, Rows
from seadaq.bench.schema import Bench
from seadaq.bench.tables.experiments import Chirp, Fixture
from seadaq.commissioning.hold import Hold, locked_resonance
from seadaq.commissioning.joint import Joint
from seadaq.commissioning.limits import (
    TARGET_SHARE,
    rounded,
    shares_of,
    widest_swing,
    working_command,
)
from seadaq.commissioning.regression import Signals, regress
from seadaq.commissioning.steps import HOLD

_POINTS_AN_OCTAVE = 4
_FIRST_SHARE = 0.035  # of the working command, on top of the friction
# Of each trial: the share of the tightest limit to aim for, and the largest factor to grow by.
_TRIALS = ((0.25, 3.0), (0.45, 2.5), (0.55, 2.0))
_LAST_GROWTH, _MOST_REPEATS = 1.3, 3
_TRIAL_CYCLES, _CYCLES = 30, 90  # of the locked resonance
_LOWEST_TOP_HZ = 30.0  # a lower one does not show the delay
_BELOW, _ABOVE = 4.0, 3.5  # how far the band reaches past the locked and the free resonance


def play_sweep(joint: Joint, hold: Hold, friction: float, fixture: Fixture, name: str) -> None:
    """The last chirp is the measurement, and the trials before it shape it."""
    bench = joint.bench
    locked_hz = locked_resonance(bench, hold.rotor) / math.tau
    highest = bench.device.rate / (5 if bench.device.spec.device_paced else 6)
    lowest = min(locked_hz / _BELOW, highest / 12)
    top = highest = min(highest, locked_hz * (30 if fixture == "free" else 6))
    hertz = np.geomspace(lowest, highest, 2 + int(_POINTS_AN_OCTAVE * math.log2(highest / lowest)))
    held = 0.15 * widest_swing(bench) * hold.stiffness / bench.actuator.ratio
    first = 1.3 * friction + min(_FIRST_SHARE * working_command(bench), held)
    amplitudes, ceilings = np.full(len(hertz), first), np.full(len(hertz), math.inf)

    def chirp(cycles: float, shortest: float) -> Chirp:
        shares = [rounded(each, 2) for each in amplitudes / amplitudes.max()]
        return Chirp(
            kind="chirp",
            fixture=fixture,
            controller=HOLD,
            amplitude=rounded(float(amplitudes.max())),
            band=(rounded(lowest), rounded(top)),
            duration=rounded(min(max(cycles / locked_hz, shortest), 1.6 * shortest), 2),
            fade=rounded(min(0.5 / lowest, 0.5), 2),
            envelope=list(zip(map(rounded, hertz), shares, strict=True)),
        )

    def resize(played: Chirp, rows: Rows, target: float, growth: float) -> bool:
        """Returns whether the driver has limited its output."""
        nonlocal amplitudes, ceilings
        *motion, torque, is_limited = (
            _peaks_near(hertz, played, rows, each) for each in shares_of(rows, bench)
        )
        ceilings = np.where(is_limited, 0.7 * amplitudes, ceilings)
        # Only what exceeds the friction moves the joint.
        lost = np.minimum(1.2 * friction, 0.8 * amplitudes)
        factors = target / np.maximum(np.max(motion, axis=0), target / growth)
        wanted = np.minimum(lost + (amplitudes - lost) * factors, ceilings)
        wanted = np.minimum(wanted, amplitudes * TARGET_SHARE / np.maximum(torque, 1e-9))
        amplitudes = np.exp(uniform_filter1d(minimum_filter1d(np.log(wanted), 3), 3))
        return bool(is_limited.any())

    for target, growth in _TRIALS:
        trial = chirp(_TRIAL_CYCLES, 3.0)
        resize(trial, joint.probe(trial, name), target, growth)
    trial = chirp(_TRIAL_CYCLES, 4.0)
    rows = joint.probe(trial, name)
    resize(trial, rows, 0.9 * TARGET_SHARE, _LAST_GROWTH)
    if fixture == "free":
        top = min(
            highest, max(_ABOVE * _free_resonance(rows, bench, hold) / math.tau, _LOWEST_TOP_HZ)
        )
    for _ in range(_MOST_REPEATS):
        final = chirp(_CYCLES, 10.0 if fixture == "free" else 6.0)
        if not resize(final, joint.probe(final, name), TARGET_SHARE, 1.0):
            break


def _peaks_near(hertz: Floats, chirp: Chirp, rows: Rows, shares: Floats) -> Floats:
    """The largest of `shares` while the chirp was near each frequency. A resonance rings on."""
    elapsed = np.clip(rows["time"] - rows["time"][0], 0, chirp.duration)
    low, high = chirp.band
    place = np.interp(
        elapsed / chirp.duration * math.log(high / low), np.log(hertz / low), range(len(hertz))
    )
    peaks = np.zeros(len(hertz))
    np.maximum.at(peaks, np.rint(place).astype(int), shares)
    # At the lowest frequencies, half a cycle lasts longer than one point.
    reach = 1 + int(len(hertz) / (2 * low * chirp.duration))
    near = np.where(
        hertz < 2 * low, maximum_filter1d(peaks, 2 * reach + 1), maximum_filter1d(peaks, 3)
    )
    return np.asarray(near)


def _free_resonance(rows: Rows, bench: Bench, hold: Hold) -> float:
    """In rad/s, from the load's equation of motion. It is infinite if that fits poorly."""
    locked, alpha = locked_resonance(bench, hold.rotor), bench.actuator.gearing[0]
    fits = []
    for speed in locked * np.array([1.5, 3, 6]):
        signals = Signals(rows, bench.device.rate, 7 / speed)
        load, load_speed, acceleration = signals.motion(signals.raw("load_angle"))
        twist = signals.raw("deflection") / alpha
        twist -= np.median(twist)
        for half_play in np.array([0, 0.25, 0.5]) * bench.tolerances.play / alpha:
            spring = signals.motion(twist - np.clip(twist, -half_play, half_play))
            fits.append(regress(acceleration, list(spring[:2]), [load, load_speed]))
    best = min(fits, key=lambda fit: fit.error)
    return math.sqrt(best.values[0] + 2 * locked**2) if best.error < 0.5 else math.inf
