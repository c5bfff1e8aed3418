"""Chirps under the hold. Each one's envelope comes from how near the last came to the limits."""

import math

import numpy as np
from scipy.ndimage import maximum_filter1d, minimum_filter1d, uniform_filter1d

from seadaq.arrays import Floats, Rows
from seadaq.bench.schema import Bench
from seadaq.bench.tables.experiments import Chirp
from seadaq.commissioning.hold import Hold, locked_resonance
from seadaq.commissioning.joint import Joint
from seadaq.commissioning.limits import (
    TARGET_SHARE,
    rounded,
    shares_of,
    widest_swing,
)
from seadaq.commissioning.regression import Signals, regress
from seadaq.commissioning.steps import HOLD
from seadaq.commissioning.traverse import Traverses

_POINTS_AN_OCTAVE = 4
# Of the working command on top of the friction, and of the widest swing.
_FIRST_SHARE, _FIRST_SWING = 0.035, 0.15
# After each trial: the share of the tightest limit to aim for, and the largest factor to grow by.
_TRIALS = ((0.25, 3.0), (0.45, 2.5), (0.55, 2.0), (0.9 * TARGET_SHARE, 1.3))
_MOST_REPEATS = 3  # of a sweep in which the driver has limited its output
_TRIAL_CYCLES, _CYCLES = 30, 90  # of the locked resonance
_TRIAL_TIME, _TIMES = 3.3, {"free": 10.0, "locked": 6.0}  # the shortest, in seconds
_FIRST_TOPS = {"free": 30, "locked": 6}  # times the locked resonance
_LOWEST_TOP_HZ = 30.0  # a lower one does not show the delay
_BELOW, _ABOVE = 4.0, 3.5  # how far the band reaches past the locked and the free resonance


def play_sweep(joint: Joint, traverses: Traverses, friction: float, name: str) -> None:
    """The last chirp is the measurement, and the trials before it shape it."""
    sweep = _Sweep(joint.bench, traverses, friction)
    for target, growth in _TRIALS:
        trial = sweep.chirp(_TRIAL_CYCLES, _TRIAL_TIME)
        sweep.reshape(trial, rows := joint.probe(trial, name), target, growth)
    if traverses.fixture == "free":
        resonance_hz = _free_resonance(rows, joint.bench, traverses.hold) / math.tau
        sweep.top_hz = min(sweep.top_hz, max(_ABOVE * resonance_hz, _LOWEST_TOP_HZ))
    for _ in range(_MOST_REPEATS):
        final = sweep.chirp(_CYCLES, _TIMES[traverses.fixture])
        rows = joint.probe(final, name)
        if not shares_of(rows, joint.bench).is_limited_by_driver.any():
            break
        sweep.reshape(final, rows, TARGET_SHARE, 1.0)


class _Sweep:
    def __init__(self, bench: Bench, traverses: Traverses, friction: float) -> None:
        self._bench, self._friction, self._fixture = bench, friction, traverses.fixture
        self._locked_hz = locked_resonance(bench, traverses.hold.rotor) / math.tau
        highest = bench.device.rate / (5 if bench.device.spec.device_paced else 6)
        lowest = min(self._locked_hz / _BELOW, highest / 12)
        self.top_hz = min(highest, self._locked_hz * _FIRST_TOPS[self._fixture])
        points = 2 + int(_POINTS_AN_OCTAVE * math.log2(self.top_hz / lowest))
        self._hertz = np.geomspace(lowest, self.top_hz, points)
        swing = _FIRST_SWING * widest_swing(bench, traverses.position)
        held = swing * traverses.hold.stiffness / bench.actuator.ratio
        first = 1.3 * friction + min(_FIRST_SHARE * bench.working_command, held)
        self._amplitudes, self._ceilings = np.full(points, first), np.full(points, math.inf)

    def chirp(self, cycles: float, shortest: float) -> Chirp:
        peak, lowest = float(self._amplitudes.max()), float(self._hertz[0])
        pairs = zip(self._hertz, self._amplitudes, strict=True)
        return Chirp(
            kind="chirp",
            fixture=self._fixture,
            controller=HOLD,
            amplitude=rounded(peak),
            band=(rounded(lowest), rounded(self.top_hz)),
            duration=rounded(min(max(cycles / self._locked_hz, shortest), 1.6 * shortest), 2),
            fade=rounded(min(0.5 / lowest, 0.5), 2),
            envelope=[(rounded(hertz), rounded(each / peak, 2)) for hertz, each in pairs],
        )

    def reshape(self, played: Chirp, rows: Rows, target: float, growth: float) -> None:
        *motion, torque, is_limited = (
            _peaks_near(self._hertz, played, rows, each) for each in shares_of(rows, self._bench)
        )
        amplitudes = self._amplitudes
        self._ceilings = np.where(is_limited, 0.7 * amplitudes, self._ceilings)
        # Only what exceeds the friction moves the joint.
        lost = np.minimum(1.2 * self._friction, 0.8 * amplitudes)
        factors = target / np.maximum(np.max(motion, axis=0), target / growth)
        wanted = np.minimum(lost + (amplitudes - lost) * factors, self._ceilings)
        wanted = np.minimum(wanted, amplitudes * TARGET_SHARE / np.maximum(torque, 1e-9))
        self._amplitudes = np.exp(uniform_filter1d(minimum_filter1d(np.log(wanted), 3), 3))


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
