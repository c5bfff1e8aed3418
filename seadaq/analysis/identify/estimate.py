"""An actuator's physical parameters from its command and its angles, with no starting values."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from seadaq.analysis.identify.coordinates import EXTRAS, Axis, Frame, fitted_axes
from seadaq.analysis.identify.dataset import Trial, make_trial
from seadaq.analysis.identify.fit import Fit
from seadaq.analysis.identify.linear import Start
from seadaq.analysis.identify.result import Identification, Parameter
from seadaq.analysis.identify.spectrum import Piece, make_piece
from seadaq.analysis.identify.start import blaming_shortness, find_start
from seadaq.analysis.identify.uncertainty import is_down_to_noise
from seadaq.analysis.identify.validity import verdict
from seadaq.errors import AnalysisError, InputError
from seadaq.model.plant import gearing

__all__ = ["Identification", "Parameter", "identify"]

MAX_ROWS = 4_000_000
MAX_PIECES = 64
FEWEST_CYCLES = 8
# Friction as a share of the command's rms, and what is then left of the damping that a linear fit
# finds, which has taken the friction in.
FRICTION_GUESSES = ((0.01, 1.0), (0.1, 0.3), (0.4, 0.1), (0.8, 0.03))
# How much smaller the errors must become, as a logarithm, for the extras to stay.
CLEAR_GAIN = 0.02
# Two guesses that end this close have found the same fit, so further ones are spared.
SAME_FIT = 3e-4
NEAR_STIFFNESS = 0.02


def identify(
    command: ArrayLike,
    motor: ArrayLike,
    load: ArrayLike | None = None,
    *,
    rate: float | None = None,
    time: ArrayLike | None = None,
    type: str = "fsea",
    gear_ratio: float = 1.0,
    period: float | None = None,
    band: tuple[float, float] | None = None,
) -> Identification:
    """Fit the model to the motor's torque and the angles, sampled at `rate` (Hz) or at `time` (s).

    Each command is taken to hold until the next sample. The data shows whether the load was
    locked. The values are in the unit of `command`, so their `torque_reference` is "commanded".
    """
    trial = make_trial(command, motor, load, rate=rate, time=time, period=period, band=band)
    return identify_trials([trial], type.lower(), gearing(type.lower(), gear_ratio))


def identify_trials(
    trials: Sequence[Trial],
    actuator_type: str,
    alpha_beta: tuple[float, float],
    likely_stiffness: float | None = None,
) -> Identification:
    """One model for all the trials, free and locked. `likely_stiffness` only guides the search."""
    if (rows := sum(trial.grid.size for trial in trials)) > MAX_ROWS:
        raise InputError(
            f"there are {rows:,} samples and identification takes {MAX_ROWS:,}: give fewer or "
            "shorter records"
        )
    housing, frame = actuator_type != "fsea", Frame(*alpha_beta)
    with np.errstate(all="ignore"):
        start, trials, warnings = _start(trials, frame, housing)
        free = [trial for trial in trials if not trial.locked]
        if housing and free and all("load" not in trial.grid.signals for trial in free):
            raise AnalysisError(
                f"the motor angle alone cannot tell the spring's inertia from the load's in a "
                f"{actuator_type}: give --load too"
            )
        torque = min(float(np.std(trial.grid.signals["command"])) for trial in trials)
        angle = torque / (frame.plant(start.shape).stiffness * frame.beta**2)
        frame = Frame(*alpha_beta, torque, math.tau * start.resonance_hz, angle)
        fit = _best_fit(trials, frame, start, housing, warnings)
        if housing and likely_stiffness and Axis.HOUSING in fit.axes:
            fit = _restarted_at(likely_stiffness, fit)
        with blaming_shortness(trials):
            return verdict(fit, start, housing, warnings)


def _best_fit(
    trials: list[Trial], frame: Frame, start: Start, housing: bool, warnings: list[str]
) -> Fit:
    pieces, pieces_in_band = _pieces(trials, frame, start, warnings)
    free = not all(piece.locked for piece in pieces)
    axes = fitted_axes(housing=housing, free=free)
    fits = []
    for friction, damping in FRICTION_GUESSES:
        shape = start.shape.copy()
        shape[Axis.DELAY] *= frame.speed
        shape[Axis.FRICTION] = friction
        shape[[Axis.MOTOR_DAMPING, Axis.LOAD_DAMPING]] *= damping
        fits.append(Fit(pieces, frame, shape, axes).solve(6))
        sizes = sorted(fit.size() for fit in fits)
        if is_down_to_noise(fits[-1]) or (len(fits) > 1 and sizes[1] - sizes[0] < SAME_FIT):
            break
    fit = min(fits, key=Fit.size).solve()
    if not is_down_to_noise(fit):
        # While the shape was still wrong, the starting states may have wandered into a dead end.
        fit = min(fit, Fit(pieces, frame, fit.shape, axes).solve(), key=Fit.size)
    if not is_down_to_noise(fit):
        twists = np.concatenate([fit.predict(fit.point, n)[1] for n in range(len(pieces))])
        frame = replace(frame, twist=math.sqrt(np.sum(twists**4) / np.sum(twists**2)))
        extras = [axis for axis in EXTRAS if free or axis != Axis.LOAD_FRICTION]
        richer = Fit(pieces, frame, fit.point, axes + extras).solve()
        if richer.size() < fit.size() - CLEAR_GAIN:
            fit = richer
    # Friction follows the slow motion too, so the lines below the band were needed until now.
    return Fit(pieces_in_band, frame, fit.point, fit.axes).solve() if pieces_in_band else fit


def _restarted_at(stiffness: float, fit: Fit) -> Fit:
    """A sprung housing shows its stiffness so weakly that a fit may stall far from it."""
    if abs(fit.frame.values(fit.shape)["stiffness"] / stiffness - 1) < NEAR_STIFFNESS:
        return fit
    point = fit.point.copy()
    point[: len(Axis)] = fit.frame.with_stiffness(fit.shape, stiffness)
    other = Fit(fit.pieces, fit.frame, point, fit.axes).solve()
    # The weights that a fit leaves in its pieces must be those of the one that is returned.
    return min(fit, other, key=Fit.size).solve(1)


def _start(
    trials: Sequence[Trial], frame: Frame, housing: bool
) -> tuple[Start, list[Trial], list[str]]:
    """The best starting values, and the trials with their fixtures known."""
    starts: list[Start] = []
    failures, usable, warnings = [], [], []
    # A long free sweep says the most. Once it has answered, the rest need only a fixture.
    for trial in sorted(trials, key=lambda t: (bool(t.locked), t.band is None, -t.grid.size)):
        prefix = f"{trial.name}: " if trial.name and len(trials) > 1 else ""
        warnings += [prefix + warning for warning in trial.warnings]
        if trial.locked is None or not starts:
            try:
                starts.append(find_start(trial, frame, housing=housing))
                trial = replace(trial, locked=starts[-1].measured.locked)
            except AnalysisError as error:
                failures.append(f"{prefix}{error}")
                warnings.append(f"{failures[-1]}. It was left out")
                continue
        usable.append(trial)
    if not starts:
        raise AnalysisError(failures[0])
    return min(starts, key=lambda start: (start.measured.locked, start.misfit)), usable, warnings


def _pieces(
    trials: list[Trial], frame: Frame, start: Start, warnings: list[str]
) -> tuple[list[Piece], list[Piece]]:
    """From 0 Hz; and the same from the band's start, if that is far enough up to matter."""
    delay, pairs = float(start.shape[Axis.DELAY]), []
    for trial in trials:
        low, high = start.narrowed or trial.band or (0, start.top_hz)
        for stretch in trial.stretches:
            whole, in_band = (
                make_piece(stretch, frame, (lowest, high), delay, locked=bool(trial.locked))
                for lowest in (0, low if low > 0.1 * start.resonance_hz else 0)
            )
            if whole and in_band:
                pairs.append((whole, in_band))
    pairs.sort(key=lambda pair: -pair[0].stretch.time[-1])
    longest = max(stretch.time[-1] for trial in trials for stretch in trial.stretches)
    if not pairs or longest * start.resonance_hz < FEWEST_CYCLES:
        raise AnalysisError(
            f"the record is too short: {longest:.3g} s without a gap, for a resonance near "
            f"{start.resonance_hz:.3g} Hz. Record for {50 / start.resonance_hz:.2g} s or more"
        )
    if len(pairs) > MAX_PIECES:
        warnings.append(f"of {len(pairs)} stretches, the longest {MAX_PIECES} were used")
    wholes, in_bands = ([pair[side] for pair in pairs[:MAX_PIECES]] for side in (0, 1))
    return wholes, in_bands if any(piece.lines.start > 1 for piece in in_bands) else []
