"""Starting values from a trial's frequency responses, and the reasons why there may be none."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from seadaq.analysis.frf.estimate import frf_of_grid
from seadaq.analysis.frf.even_grid import EvenGrid, Floats, is_constant
from seadaq.analysis.frf.result import Frf
from seadaq.analysis.identify.coordinates import Frame
from seadaq.analysis.identify.dataset import Trial
from seadaq.analysis.identify.linear import (
    FEWEST_CLEAR_LINES,
    Curve,
    Start,
    clear_curve,
    damping_ratio,
    fit_curves,
)
from seadaq.errors import AnalysisError

CLOSE_MISFIT = 0.2
BARELY = 0.1
SHORT_RECORD_CYCLES = 12


class _WrongGearing(AnalysisError):
    pass


def find_start(trial: Trial, frame: Frame, *, housing: bool) -> Start:
    """Raises AnalysisError for a wrong sign or gear ratio, a short record and no resonance."""
    with blaming_shortness([trial]):
        start, sign = _start_and_sign(trial, frame, housing)
    if sign < 0:
        raise AnalysisError(
            "wrong sign: the motor turns against the command, which would take a negative "
            "inertia. Flip the command, as in --command NAME:-1, or the bench's torque_sign"
        )
    return start


@contextmanager
def blaming_shortness(trials: list[Trial]) -> Iterator[None]:
    """A few cycles fail in many ways, which all have the one remedy."""
    try:
        yield
    except AnalysisError as error:
        trial = max(trials, key=lambda trial: trial.cycles)
        if trial.cycles >= SHORT_RECORD_CYCLES or isinstance(error, _WrongGearing):
            raise
        raise AnalysisError(
            f"the record is too short to show a resonance: its "
            f"{trial.grid.size / trial.grid.rate:.3g} s hold {trial.cycles:.0f} cycles of the "
            "command. Record a whole chirp, from well below the resonance to well above it"
        ) from error


def _start_and_sign(trial: Trial, frame: Frame, housing: bool) -> tuple[Start, int]:
    motor, load = trial.grid.signals["motor"], trial.grid.signals.get("load")
    motor_frf = _frf(trial, motor)
    band = float(motor_frf.frequency[0]), float(motor_frf.frequency[-1])
    if len(motor_frf.frequency) < FEWEST_CLEAR_LINES:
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
    if load is not None and not trial.locked and not is_constant(load):
        moving = clear_curve("load_angle", _frf(trial, load))
    fixtures = [True, False] if trial.locked is None else [trial.locked]
    curves, other_ratio = [motor_curve], None

    def best(curves: list[Curve]) -> tuple[Start, int]:
        found = [
            fit_curves(curves, frame, trial, locked=is_so, housing=housing) for is_so in fixtures
        ]
        # A heavy free load passes for a locked one, so it has to fit clearly better.
        return min(found, key=lambda pair: pair[0].misfit * (2 - pair[0].measured.locked))

    if load is not None and moving is not None:
        # A fixture gives a little, so a load that barely follows may still be locked.
        barely = _following(frame, motor_curve, moving.frf) < BARELY
        if not (barely and best(curves)[0].measured.locked):
            fixtures, other_ratio = [False], _other_gear_ratio(frame, motor_frf, moving)
            deflection = frame.beta * motor - frame.alpha * load
            if not is_constant(deflection) and (
                curve := clear_curve("deflection", _frf(trial, deflection))
            ):
                curves.append(curve)
    start, sign = best(curves)
    if other_ratio and not (start.fits and len(curves) == 2):
        raise _WrongGearing(wrong_gear_ratio(other_ratio, frame))
    if load is not None and moving is None and not start.measured.locked and start.fits:
        raise AnalysisError(
            "the load angle does not follow the command, though the load is not locked: check "
            "the column and the encoder, or leave out --load"
        )
    peaks = [peak for curve in curves if (peak := curve.frf.resonance_hz)]
    if peaks and not start.fits:
        # Another mode, or a cable's pull, may spoil the ends of the band.
        near = (max(band[0], peaks[-1] / 3), min(band[1], peaks[-1] * 2))
        parts = [clear_curve(c.output, c.frf.within(near)) for c in curves]
        if (
            all(parts)
            and (narrow := best([part for part in parts if part]))[0].misfit < CLOSE_MISFIT
        ):
            measured = replace(narrow[0].measured, responses=start.measured.responses)
            start, sign = replace(narrow[0], narrowed=near, measured=measured), narrow[1]
    inside = band[0] < start.resonance_hz < band[1] and damping_ratio(start) < 0.8
    if not (inside if start.fits else peaks):
        raise no_resonance(band)
    return replace(start, other_gear_ratio=other_ratio), sign if start.fits else 1


def wrong_gear_ratio(found: float, frame: Frame) -> str:
    if found < 0:
        return (
            "wrong sign: the load turns against the motor. Flip one of them, as in "
            "--load NAME:-1, or the encoder's sign in the bench file"
        )
    return (
        f"the motor moves {found:.4g} times as far as the load, and the gear ratio is "
        f"{frame.alpha / frame.beta:g}: give the right --gear-ratio, or the angles' units"
    )


def no_resonance(band: tuple[float, float]) -> AnalysisError:
    return AnalysisError(
        f"there is no resonance between {band[0]:.3g} and {band[1]:.3g} Hz, so the data cannot "
        "tell the spring from the inertias: sweep a wider band, or use `seadaq frf`"
    )


def _frf(trial: Trial, output: Floats) -> Frf:
    grid = trial.grid
    signals = {"input": grid.signals["command"], "output": output}
    if "reference" in grid.signals:
        signals["reference"] = grid.signals["reference"]
    return frf_of_grid(EvenGrid(grid.rate, signals, grid.gaps), trial.period, trial.band, None)


def _following(frame: Frame, motor: Curve, load: Frf) -> float:
    """How far the load moves, beyond doubt and where it moves most, over how far the motor does."""
    certain = np.maximum(np.abs(load.response) - 3 * load.std, 0)
    ratio = np.interp(motor.speed / math.tau, load.frequency, certain) / np.abs(motor.response)
    return float(np.quantile(ratio, 0.9) * frame.alpha / frame.beta)


def _other_gear_ratio(frame: Frame, motor: Frf, load: Curve) -> float | None:
    """What slow motion shows, where the spring plays no part, if that is not the given ratio."""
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
    error = abs(found * frame.beta / frame.alpha - 1)
    doubt = 0.001 + 3 * scatter / abs(found) + (bend / found) ** 2
    return found if error > doubt else None
