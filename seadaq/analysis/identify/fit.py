"""Fits the model, friction included, by playing the recorded command through it.

The errors of the angles are taken apart by frequency, and each band is weighed by its own scatter.
So drift, a disturbance or a mode that the model lacks counts for little, with nothing to tune.
"""

import math
from typing import Self

import numpy as np
from numpy.typing import NDArray

from seadaq._cext.plant import roll_out
from seadaq.analysis.frf.even_grid import Floats
from seadaq.analysis.identify.coordinates import HIGHEST, LOWEST, Axis, Frame
from seadaq.analysis.identify.spectrum import Piece

MAX_ITERATIONS = 60
NUDGE = 1e-6
# Radians of the fastest mode in one step of the integration, and the most steps in a sample.
STEP_ANGLE, MAX_STEPS = 0.15, 64
# The deflection and the two speeds at a stretch's start, and an offset of the torque.
UNKNOWNS = 4


class Fit:
    """`point` holds the shape, and then the unknowns of each piece."""

    def __init__(self, pieces: list[Piece], frame: Frame, point: Floats, axes: list[Axis]) -> None:
        """`point` may be a shape alone."""
        self.pieces, self.frame, self.axes, self.point = pieces, frame, axes, point
        if len(point) == len(Axis):
            self.point = np.concatenate([point, *(self._first_guess(piece) for piece in pieces)])
        unbounded = np.full(UNKNOWNS * len(pieces), np.inf)
        self._lowest, self._highest = np.append(LOWEST, -unbounded), np.append(HIGHEST, unbounded)
        self.errors = [self.error(self.point, number) for number in range(len(pieces))]
        self.slopes: list[Floats] = []
        """For each piece, whitened: its `columns` by channels by lines."""

    @property
    def shape(self) -> Floats:
        return self.point[: len(Axis)]

    def columns(self, number: int) -> list[int]:
        """The places in `point` on which a piece depends."""
        own = len(Axis) + UNKNOWNS * number
        return [*self.axes, *range(own, own + (2 if self.pieces[number].locked else UNKNOWNS))]

    def predict(self, point: Floats, number: int, paced_by: Floats | None = None) -> Floats:
        """Motor angle and deflection. `paced_by` sets the step, which a slope must not change."""
        piece, frame = self.pieces[number], self.frame
        time, own = piece.stretch.time, len(Axis) + UNKNOWNS * number
        wound, motor_speed, load_speed, offset = point[own : own + UNKNOWNS]
        speed = frame.angle * frame.speed
        start = (
            wound * frame.angle,
            motor_speed * speed,
            0.0,
            0.0 if piece.locked else load_speed * speed * frame.beta / frame.alpha,
        )
        pace = point if paced_by is None else paced_by
        damping = pace[Axis.MOTOR_DAMPING : Axis.SPRING_DAMPING + 1].sum()
        fastest = math.exp(min(pace[Axis.RESONANCE], 30)) * max(1, damping)
        step, torque = time[-1] / len(time), piece.stretch.torque + offset * frame.torque
        if point[Axis.LAG] < 0:
            torque[1:-1] += point[Axis.LAG] / 2 * np.diff(torque, 2) / (frame.speed * step) ** 2
        return roll_out(
            frame.plant(point),
            time,
            torque,
            start,
            locked=piece.locked,
            lag=frame.lag(point),
            dead_time=frame.delay(point) - frame.lag(point),
            longest_step=max(STEP_ANGLE / fastest, step / MAX_STEPS),
            twist=frame.twist,
            **frame.extras(point),
        )

    def error(self, point: Floats, number: int, paced_by: Floats | None = None) -> Floats:
        piece = self.pieces[number]
        return piece.residual(self.predict(point, number, paced_by))[:, piece.lines]

    def size(self) -> float:
        """The mean logarithm of the errors, by which two fits compare. It renews the weights."""
        total = sum(p.reweigh(errors) for p, errors in zip(self.pieces, self.errors, strict=True))
        return total / sum(errors.size for errors in self.errors)

    def solve(self, iterations: int = MAX_ITERATIONS) -> Self:
        """Levenberg and Marquardt's method, with new weights at every step."""
        damping, slow = 1e-5, 0
        for _ in range(iterations):
            if not math.isfinite(self.size()):
                break
            self.linearise()
            normal, gradient = self.normal_equations()
            cost = self._cost(self.errors)
            for _ in range(8):
                point = self.stepped(normal, gradient, damping)
                errors = [self.error(point, number) for number in range(len(self.pieces))]
                if (gain := cost - self._cost(errors)) > 0:
                    self.point, self.errors, damping = point, errors, max(damping / 30, 1e-12)
                    break
                damping *= 20
            # The cost is in units of the variance, so 1 is a step of a standard deviation.
            slow = slow + 1 if gain < 1e-3 * cost else 0
            if not gain > 0.1 or slow == 3:
                break
        return self

    def normal_equations(
        self, kept: list[NDArray[np.bool_]] | None = None
    ) -> tuple[Floats, Floats]:
        """Over all lines, or those that are `kept` of each piece."""
        size = len(self.point)
        normal, gradient = np.zeros((size, size)), np.zeros(size)
        for number, piece in enumerate(self.pieces):
            lines = slice(None) if kept is None else kept[number]
            columns = self.columns(number)
            slopes = self.slopes[number][..., lines].reshape(len(columns), -1)
            normal[np.ix_(columns, columns)] += slopes @ slopes.T
            gradient[columns] += slopes @ piece.whiten(self.errors[number])[:, lines].ravel()
        return normal, gradient

    def stepped(self, normal: Floats, gradient: Floats, damping: float = 1e-12) -> Floats:
        """The point after one step, in which what would leave its bounds stops on them."""
        # A stuck motor's speed has no slope and yet matters, so it is damped like the rest.
        own = np.diag(normal)
        scale = np.maximum(own, 1e-2 * np.median(own[self.axes]))
        # The small constant keeps what the data cannot see from running away.
        normal = normal + np.diag(damping * scale + 1e-2)
        step, moving = np.zeros(len(gradient)), np.ones(len(gradient), dtype=bool)
        while True:
            pull = gradient[moving] - normal[np.ix_(moving, ~moving)] @ step[~moving]
            step[moving] = inverse(normal[np.ix_(moving, moving)]) @ pull
            point = np.clip(self.point + step, self._lowest, self._highest)
            stopped = moving & (point != self.point + step) & np.isfinite(step)
            if not stopped.any():
                return point
            step[stopped], moving = (point - self.point)[stopped], moving & ~stopped

    def linearise(self) -> None:
        self.slopes = []
        for number, piece in enumerate(self.pieces):
            slopes = np.empty((len(self.columns(number)), *self.errors[number].shape))
            for place, column in enumerate(self.columns(number)):
                point = self.point.copy()
                point[column] += (nudge := 100 * NUDGE if column == Axis.LAG else NUDGE)
                change = self.errors[number] - self.error(point, number, self.point)
                slopes[place] = piece.whiten(change) / nudge
            self.slopes.append(slopes)

    def _cost(self, errors: list[Floats]) -> float:
        pairs = zip(self.pieces, errors, strict=True)
        return float(sum(np.sum(piece.whiten(error) ** 2) for piece, error in pairs))

    def _first_guess(self, piece: Piece) -> Floats:
        stretch, frame = piece.stretch, self.frame
        speed = np.polynomial.polynomial.polyfit(stretch.time[:5], piece.angles[0, :5], 1)[1]
        speed /= frame.angle * frame.speed
        return np.array([stretch.torque[0] / frame.torque * piece.locked, speed, speed, 0])


def inverse(normal: Floats) -> Floats:
    scale = 1 / np.sqrt(np.outer(np.diag(normal), np.diag(normal)))
    return np.asarray(np.linalg.inv(normal * scale + 1e-14 * np.eye(len(normal))) * scale)
