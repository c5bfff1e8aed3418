"""The initial guess from a dataset's frequency responses, or an error that says what is wrong."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from seadaq.analysis.frf.estimate import frf_of_grid
from seadaq.analysis.frf.even_grid import EvenGrid, is_constant
from seadaq.analysis.frf.result import Frf
from seadaq.analysis.identify import linear
from seadaq.analysis.identify.coordinates import Scaling
from seadaq.analysis.identify.dataset import Dataset
from seadaq.analysis.identify.linear import Curve, InitialGuess, clear_curve
from seadaq.arrays import Floats
from seadaq.errors import AnalysisError

CLOSE_MISFIT = 0.2
LOCKED_MOTION_RATIO = 0.1
SHORT_RECORD_CYCLES = 12
# A nonlinear spring or encoder can change the ratio of two responses by this share.
DISTORTED_RATIO = 0.15


class _WrongGearing(AnalysisError):
    pass


def initial_guess(dataset: Dataset, scaling: Scaling, *, housing: bool) -> InitialGuess:
    """Raises AnalysisError for a wrong sign or gear ratio, a short record and no resonance."""
    if dataset.is_from_deflection:
        _refuse_reversed_deflection(dataset, scaling, housing)
    with reporting_short_record([dataset]):
        guess, sign = _guess_and_sign(dataset, scaling, housing)
    if sign < 0:
        raise AnalysisError(
            "wrong sign: the motor turns against the command, which would take a negative "
            "inertia. Flip the command, as in --command NAME:-1, or the bench's torque_sign"
        )
    return guess


def _refuse_reversed_deflection(dataset: Dataset, scaling: Scaling, housing: bool) -> None:
    signals, misfits = dataset.grid.signals, []
    mirrored = 2 * scaling.beta / scaling.alpha * signals["motor"] - signals["load"]
    for load in (signals["load"], mirrored):
        other = replace(dataset, grid=replace(dataset.grid, signals=signals | {"load": load}))
        try:
            misfits.append(_guess_and_sign(other, scaling, housing)[0].misfit)
        except AnalysisError:
            misfits.append(math.inf)
    if misfits[1] < min(misfits[0] / 2, 2 * CLOSE_MISFIT):
        raise AnalysisError(
            "wrong sign: the deflection should grow as the motor runs ahead of the load. Flip it, "
            "as in --deflection NAME:-1"
        )


@contextmanager
def reporting_short_record(datasets: list[Dataset]) -> Iterator[None]:
    """Reports any failure on data with only a few cycles as a record that is too short."""
    try:
        yield
    except AnalysisError as error:
        dataset = max(datasets, key=lambda dataset: dataset.cycles)
        if dataset.cycles >= SHORT_RECORD_CYCLES or isinstance(error, _WrongGearing):
            raise
        command = dataset.grid.signals["command"]
        if np.count_nonzero(np.abs(np.diff(command)) > 0.3 * np.ptp(command)) >= max(
            1, dataset.cycles
        ):
            raise AnalysisError(
                "the command has only a few steps, which excite the resonance too little: record a "
                "chirp, or measure the ringing with `seadaq step`"
            ) from error
        raise AnalysisError(
            f"the record is too short to show a resonance: its "
            f"{dataset.grid.size / dataset.grid.rate:.3g} s hold {dataset.cycles:.0f} cycles of "
            "the command. Record a whole chirp, from well below the resonance to well above it"
        ) from error


def _guess_and_sign(dataset: Dataset, scaling: Scaling, housing: bool) -> tuple[InitialGuess, int]:
    motor, load = dataset.grid.signals["motor"], dataset.grid.signals.get("load")
    motor_frf = _frf(dataset, motor)
    band = float(motor_frf.frequency[0]), float(motor_frf.frequency[-1])
    if len(motor_frf.frequency) < linear.MIN_CLEAR_LINES:
        raise AnalysisError(
            f"the command has too few frequencies ({len(motor_frf.frequency)}) to show a "
            "resonance: use a chirp or a multisine"
        )
    if (motor_curve := clear_curve("motor_angle", motor_frf)) is None:
        raise AnalysisError(
            "the motor angle does not follow the command (low coherence): check the columns, or "
            "excite harder and for longer"
        )
    moving = None
    if load is not None and not dataset.locked and not is_constant(load):
        moving = clear_curve("load_angle", _frf(dataset, load))
    if moving is not None and _is_deflection(motor_curve, moving):
        raise _WrongGearing(
            "the load's column behaves as the spring's deflection, since it follows the motor at "
            "high frequencies and not at low ones: give it as --deflection"
        )
    fixtures = [True, False] if dataset.locked is None else [dataset.locked]
    curves, other_ratio = [motor_curve], None

    def best(curves: list[Curve]) -> tuple[InitialGuess, int]:
        found = [
            linear.fit_curves(curves, scaling, dataset, locked=each, housing=housing)
            for each in fixtures
        ]
        # A heavy free load looks like a locked one, so it has to fit clearly better.
        return min(found, key=lambda pair: pair[0].misfit * (2 - pair[0].measured.locked))

    if load is not None and moving is not None:
        # A fixture flexes a little, so a load that barely follows may still be locked.
        barely = _motion_ratio(scaling, motor_curve, moving.frf) < LOCKED_MOTION_RATIO
        if not (barely and best(curves)[0].measured.locked):
            fixtures, other_ratio = [False], _other_gear_ratio(scaling, motor_frf, moving)
            deflection = scaling.beta * motor - scaling.alpha * load
            if not is_constant(deflection) and (
                curve := clear_curve("deflection", _frf(dataset, deflection))
            ):
                curves.append(curve)
    guess, sign = best(curves)
    is_far = other_ratio and abs(other_ratio * scaling.beta / scaling.alpha - 1) > DISTORTED_RATIO
    if other_ratio and is_far and not (guess.fits and len(curves) == 2):
        raise _WrongGearing(wrong_gear_ratio(other_ratio, scaling))
    if load is not None and moving is None and not guess.measured.locked and guess.fits:
        raise AnalysisError(
            "the load angle does not follow the command, though the load is not locked: check "
            "the column and the encoder, or leave out --load"
        )
    peaks = [peak for curve in curves if (peak := curve.frf.resonance_hz)]
    if peaks and not guess.fits:
        # Another mode, or a cable's pull, may spoil the ends of the band.
        near = (max(band[0], peaks[-1] / 3), min(band[1], peaks[-1] * 2))
        parts = [part for c in curves if (part := clear_curve(c.output, c.frf.within(near)))]
        if len(parts) == len(curves):
            narrow, narrow_sign = best(parts)
            if narrow.misfit < CLOSE_MISFIT:
                measured = replace(narrow.measured, responses=guess.measured.responses)
                guess, sign = replace(narrow, narrowed=near, measured=measured), narrow_sign
    inside = band[0] < guess.resonance_hz < band[1] and linear.damping_ratio(guess) < 0.8
    if not (inside if guess.fits else peaks):
        raise no_resonance(band)
    return replace(guess, other_gear_ratio=other_ratio), sign if guess.fits else 1


def wrong_gear_ratio(found: float, scaling: Scaling) -> str:
    if found < 0:
        return (
            "wrong sign: the load turns against the motor. Flip one of them, as in "
            "--load NAME:-1, or the encoder's sign in the bench file"
        )
    return (
        f"the motor moves {found:.4g} times as far as the load, and the gear ratio is "
        f"{scaling.alpha / scaling.beta:g}: give the right --gear-ratio, or the angles' units"
    )


def no_resonance(band: tuple[float, float]) -> AnalysisError:
    return AnalysisError(
        f"there is no resonance between {band[0]:.3g} and {band[1]:.3g} Hz, so the data cannot "
        "tell the spring from the inertias: sweep a wider band, or use `seadaq frf`"
    )


def _frf(dataset: Dataset, output: Floats) -> Frf:
    grid = dataset.grid
    signals = {"input": grid.signals["command"], "output": output}
    if "reference" in grid.signals:
        signals["reference"] = grid.signals["reference"]
    return frf_of_grid(EvenGrid(grid.rate, signals, grid.gaps), dataset.period, dataset.band, None)


def _is_deflection(motor: Curve, load: Curve) -> bool:
    """A load does the opposite, because its inertia holds it still at high frequencies."""
    ratio = np.abs(load.response / motor.frf.at(load.speed / math.tau))
    speed, ratio = load.speed[np.isfinite(ratio)], ratio[np.isfinite(ratio)]
    if len(speed) < linear.MIN_CLEAR_LINES or speed[-1] < 8 * speed[0]:
        return False
    low, high = ratio[speed <= 2 * speed[0]], ratio[speed >= speed[-1] / 1.5]
    is_level = np.ptp(np.quantile(high, [0.2, 0.8])) < 0.15 * np.median(high)
    return bool(is_level and np.median(low) < 0.2 * np.median(high))


def _motion_ratio(scaling: Scaling, motor: Curve, load: Frf) -> float:
    """A lower bound of the load's motion over the motor's, at the lines where it is largest."""
    certain = np.maximum(np.abs(load.response) - 3 * load.std, 0)
    ratio = np.interp(motor.speed / math.tau, load.frequency, certain) / np.abs(motor.response)
    return float(np.quantile(ratio, 0.9) * scaling.alpha / scaling.beta)


def _other_gear_ratio(scaling: Scaling, motor: Frf, load: Curve) -> float | None:
    """The gear ratio at low frequencies, where the spring is rigid, if it is not the given one."""
    ratio = motor.at(load.speed / math.tau) / load.response
    # Up to the load's own resonance, this is gear_ratio × (1 - (speed / resonance)²).
    low = np.flatnonzero(load.speed <= 3 * load.speed[0])
    low = low[np.isfinite(ratio[low])]
    if len(low) < 3:
        return None
    terms = np.stack([np.ones(len(low)), (load.speed[low] / load.speed[low[-1]]) ** 2], axis=1)
    weight = load.weight[low]
    solution = np.linalg.lstsq(terms * weight[:, None], ratio[low].real * weight)[0]
    found, bend = (float(value) for value in solution)
    scatter = np.average(np.abs(terms @ solution - ratio[low]), weights=weight)
    if abs(bend) > 0.7 * abs(found) or scatter > 0.1 * abs(found):
        return None
    error = abs(found * scaling.beta / scaling.alpha - 1)
    tolerance = 0.001 + 3 * scatter / abs(found) + (bend / found) ** 2
    return found if error > tolerance else None
