"""The scale of the torque, from traverses with and without known weights."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from seadaq.analysis.run import Run, Runs
from seadaq.analysis.static.recordings import driven
from seadaq.arrays import Floats
from seadaq.bench.schema import Bench
from seadaq.bench.tables.experiments import Traverse
from seadaq.errors import AnalysisError
from seadaq.loop.replay import Replay
from seadaq.model.plant import STANDARD_GRAVITY

_BINS = 24
_SMOOTHING = 0.25  # seconds
# No arm is measured better, and the spring's law is known only approximately.
_LEAST_RELATIVE_STD = 0.007
_LARGEST_DIFFERENCE, _LARGEST_MISFIT = 0.08, 0.15


@dataclass(frozen=True)
class WeightScale:
    scale: float
    """The true torque over the one that the bench shows."""
    relative_std: float
    torques: tuple[float, ...]
    """Of each weight, with its arm level."""


def has_weight(run: Run) -> bool:
    """A mass of 0 is the reference for the others."""
    return isinstance(run.experiment, Traverse) and run.experiment.mass is not None


def fit_weights(runs: Runs, bench: Bench) -> WeightScale:
    """`bench` has a model of the joint, in any scale of torque."""
    traverses = {n: r.experiment for n, r in runs.items() if isinstance(r.experiment, Traverse)}
    curves = {name: _outside_torque(run, bench) for name, run in runs.items()}
    references = [curves[name] for name, each in traverses.items() if not each.mass]
    weights: Mapping[str, Traverse] = {name: each for name, each in traverses.items() if each.mass}
    if not (references and weights):
        raise AnalysisError("the scale needs a traverse with mass = 0, and one with a weight")
    torques = np.array([_torque_of(each) for each in weights.values()])
    shown = np.array([_shown(curves[name], references[-1], each) for name, each in weights.items()])
    scales, scale = torques / shown, float(torques @ torques / (torques @ shown))
    if np.ptp(scales) > _LARGEST_DIFFERENCE * scale:
        raise AnalysisError(
            f"the weights disagree, with scales of {' and '.join(f'{s:.3g}' for s in scales)}",
            "check each mass with its hook, and that nothing else touched the load",
        )
    spread = math.hypot(float(np.std(scales)) / scale, _LEAST_RELATIVE_STD)
    return WeightScale(scale, spread, tuple(torques.tolist()))


def _torque_of(traverse: Traverse) -> float:
    return STANDARD_GRAVITY * (traverse.mass or 0.0) * (traverse.arm or 1.0)


def _outside_torque(run: Run, bench: Bench) -> Floats:
    """The load's angle, its acceleration and the torque on it, as means over parts of the travel.

    Each part is crossed in both directions, so friction and hysteresis cancel.
    """
    rows = driven(Replay(bench, run.setup.get("zero")).redo(run.rows))
    # The first of several traverses has the swing and the unknown set that the hanging has left.
    if run.experiment and run.experiment.repeat > 1:
        rows = rows[len(rows) // run.experiment.repeat :]
    rate = bench.device.rate
    window = np.hanning(2 * round(_SMOOTHING * rate / 2) + 3)
    angle, torque = (
        np.convolve(rows[name], window / window.sum(), "valid")
        for name in ("load_angle", "external_torque")
    )
    acceleration = np.gradient(np.gradient(angle)) * rate**2
    bins = np.minimum((angle - angle.min()) / (np.ptp(angle) + 1e-300) * _BINS, _BINS - 1).astype(
        int
    )
    counts = np.bincount(bins)
    sums = [np.bincount(bins, each) for each in (angle, acceleration, torque)]
    return np.array(sums)[:, counts > 0] / counts[counts > 0]


def _shown(curve: Floats, reference: Floats, traverse: Traverse) -> float:
    """The weight's torque as the bench shows it. The arm may point anywhere."""
    angle, acceleration, torque = curve
    added = torque - np.interp(angle, reference[0], reference[2])
    # A cable pulls the same everywhere, and an arm's torque is a sine of its angle.
    laws = [np.ones((len(angle), 1))]
    laws += [np.column_stack([np.sin(angle), np.cos(angle)])] * (traverse.arm is not None)
    fits = []
    for terms in laws:
        size = 0.0
        for _ in range(4):
            static = added + size * (traverse.arm or 1.0) / STANDARD_GRAVITY * acceleration
            factors = np.linalg.lstsq(terms, static)[0]
            size = float(np.linalg.norm(factors))
        misfit = np.linalg.norm(static - terms @ factors) / (np.linalg.norm(static) + 1e-300)
        # The arm has one more unknown, so it must fit clearly better.
        fits.append((misfit * terms.shape[1], misfit, size))
    _, misfit, size = min(fits)
    if misfit > _LARGEST_MISFIT or size == 0:
        raise AnalysisError(
            f"the weight of {traverse.mass:g} kg hardly shows in the spring",
            "use a heavier one, on a horizontal axis, and let nothing else touch the load",
        )
    return size
