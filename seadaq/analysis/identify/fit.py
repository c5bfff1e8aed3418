"""Output-error fit: simulates the model under the recorded command and compares the angles.

The errors are split into frequency bands, and each band is weighted by its own scatter. Drift, a
disturbance or an unmodelled mode then has little influence, and nothing needs tuning.
"""

import math
from typing import Self

import numpy as np

from seadaq._cext.plant import roll_out
from seadaq.analysis.identify.coordinates import AXIS, HIGHEST, LOWEST, Scaling
from seadaq.analysis.identify.spectrum import SegmentSpectrum
from seadaq.arrays import Floats, Mask

MAX_ITERATIONS = 60
DIFFERENCE_STEP = 1e-6
# Radians of the fastest mode in one step of the integration, and the most steps in a sample.
STEP_ANGLE, MAX_STEPS = 0.15, 64
# The deflection and the two speeds at a segment's start, and an offset of the torque.
SEGMENT_UNKNOWNS = 4
_LAG = AXIS["current_lag"]
_DAMPINGS = [AXIS[f"{body}_damping"] for body in ("motor", "load", "spring")]


class Fit:
    """`point` holds the coordinates, and then the unknowns of each segment."""

    def __init__(
        self, spectra: list[SegmentSpectrum], scaling: Scaling, point: Floats, axes: list[int]
    ) -> None:
        """`point` may be the coordinates alone. Only those in `axes` are fitted."""
        self.spectra, self.scaling, self.axes, self.point = spectra, scaling, axes, point
        if len(point) == len(AXIS):
            self.point = np.concatenate([point, *map(self._first_guess, spectra)])
        unbounded = np.full(SEGMENT_UNKNOWNS * len(spectra), np.inf)
        self._lowest, self._highest = np.append(LOWEST, -unbounded), np.append(HIGHEST, unbounded)
        self.errors = [self.error(self.point, number) for number in range(len(spectra))]
        self.jacobians: list[Floats] = []
        """For each segment, whitened, with the shape (`columns`, channels, lines)."""

    @property
    def coordinates(self) -> Floats:
        return self.point[: len(AXIS)]

    def columns(self, number: int) -> list[int]:
        """The indices in `point` on which a segment depends."""
        own = len(AXIS) + SEGMENT_UNKNOWNS * number
        count = 2 if self.spectra[number].locked else SEGMENT_UNKNOWNS
        return [*self.axes, *range(own, own + count)]

    def predict(self, point: Floats, number: int, step_from: Floats | None = None) -> Floats:
        """Motor angle and deflection. `step_from` keeps the step fixed in a finite difference."""
        spectrum, scaling = self.spectra[number], self.scaling
        time, own = spectrum.segment.time, len(AXIS) + SEGMENT_UNKNOWNS * number
        deflection, motor_speed, load_speed, offset = point[own : own + SEGMENT_UNKNOWNS]
        speed = scaling.angle * scaling.speed
        start = (
            deflection * scaling.angle,
            motor_speed * speed,
            0.0,
            0.0 if spectrum.locked else load_speed * speed * scaling.beta / scaling.alpha,
        )
        base = point if step_from is None else step_from
        fastest = math.exp(min(base[AXIS["resonance"]], 30)) * max(1, base[_DAMPINGS].sum())
        step, torque = time[-1] / len(time), spectrum.segment.torque + offset * scaling.torque
        if point[_LAG] < 0:
            torque[1:-1] += point[_LAG] / 2 * np.diff(torque, 2) / (scaling.speed * step) ** 2
        plant, longest = scaling.plant(point), max(STEP_ANGLE / fastest, step / MAX_STEPS)
        return roll_out(plant, time, torque, start, locked=spectrum.locked, longest_step=longest)

    def error(self, point: Floats, number: int, step_from: Floats | None = None) -> Floats:
        spectrum = self.spectra[number]
        return spectrum.residual(self.predict(point, number, step_from))[:, spectrum.lines]

    def log_error(self) -> float:
        """The mean logarithm of the errors, to compare two fits. It also updates the weights."""
        total = sum(map(SegmentSpectrum.update_weights, self.spectra, self.errors))
        return total / sum(errors.size for errors in self.errors)

    def solve(self, iterations: int = MAX_ITERATIONS) -> Self:
        """Levenberg-Marquardt, with new weights at every step."""
        # SciPy's least_squares must restart for new weights: as accurate, but 2.5 times as slow.
        damping, slow = 1e-5, 0
        for _ in range(iterations):
            if not math.isfinite(self.log_error()):
                break
            self.update_jacobians()
            normal, gradient = self.normal_equations()
            cost = self._cost(self.errors)
            for _ in range(8):
                point = self.next_point(normal, gradient, damping)
                errors = [self.error(point, number) for number in range(len(self.spectra))]
                if (gain := cost - self._cost(errors)) > 0:
                    self.point, self.errors, damping = point, errors, max(damping / 30, 1e-12)
                    break
                damping *= 20
            # The cost is in units of the variance, so 1 is a step of a standard deviation.
            slow = slow + 1 if gain < 1e-3 * cost else 0
            if not gain > 0.1 or slow == 3:
                break
        return self

    def normal_equations(self, kept: list[Mask] | None = None) -> tuple[Floats, Floats]:
        """Over all lines, or over those that `kept` selects in each segment."""
        size = len(self.point)
        normal, gradient = np.zeros((size, size)), np.zeros(size)
        for number, spectrum in enumerate(self.spectra):
            lines = slice(None) if kept is None else kept[number]
            columns = self.columns(number)
            jacobian = self.jacobians[number][..., lines].reshape(len(columns), -1)
            normal[np.ix_(columns, columns)] += jacobian @ jacobian.T
            gradient[columns] += jacobian @ spectrum.whiten(self.errors[number])[:, lines].ravel()
        return normal, gradient

    def next_point(self, normal: Floats, gradient: Floats, damping: float = 1e-12) -> Floats:
        """The point after one step, in which a coordinate that reaches a bound stays there."""
        # The speed of a stuck motor has a zero derivative but still matters, so damp it too.
        own = np.diag(normal)
        scale = np.maximum(own, 1e-2 * np.median(own[self.axes]))
        # The small constant keeps a coordinate that is not identifiable from diverging.
        normal = normal + np.diag(damping * scale + 1e-2)
        step, moving = np.zeros(len(gradient)), np.ones(len(gradient), dtype=bool)
        while True:
            target = gradient[moving] - normal[np.ix_(moving, ~moving)] @ step[~moving]
            step[moving] = inverse(normal[np.ix_(moving, moving)]) @ target
            point = np.clip(self.point + step, self._lowest, self._highest)
            stopped = moving & (point != self.point + step) & np.isfinite(step)
            if not stopped.any():
                return point
            step[stopped], moving = (point - self.point)[stopped], moving & ~stopped

    def update_jacobians(self) -> None:
        self.jacobians = []
        for number, spectrum in enumerate(self.spectra):
            jacobian = np.empty((len(self.columns(number)), *self.errors[number].shape))
            for place, column in enumerate(self.columns(number)):
                point = self.point.copy()
                point[column] += (delta := DIFFERENCE_STEP * (100 if column == _LAG else 1))
                change = self.errors[number] - self.error(point, number, self.point)
                jacobian[place] = spectrum.whiten(change) / delta
            self.jacobians.append(jacobian)

    def _cost(self, errors: list[Floats]) -> float:
        pairs = zip(self.spectra, errors, strict=True)
        return float(sum(np.sum(spectrum.whiten(error) ** 2) for spectrum, error in pairs))

    def _first_guess(self, spectrum: SegmentSpectrum) -> Floats:
        segment, scaling = spectrum.segment, self.scaling
        speed = np.polynomial.polynomial.polyfit(segment.time[:5], spectrum.angles[0, :5], 1)[1]
        speed /= scaling.angle * scaling.speed
        return np.array([segment.torque[0] / scaling.torque * spectrum.locked, speed, speed, 0])


def inverse(normal: Floats) -> Floats:
    scale = 1 / np.sqrt(np.outer(np.diag(normal), np.diag(normal)))
    return np.asarray(np.linalg.inv(normal * scale + 1e-14 * np.eye(len(normal))) * scale)
