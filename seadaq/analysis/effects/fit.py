"""Weighted least squares of the equations of motion, over all records together."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from seadaq.analysis.effects.equations import Equations
from seadaq.analysis.effects.record import Rig
from seadaq.analysis.effects.scatter import Scatter, scatter_of
from seadaq.analysis.effects.unknowns import Unknown
from seadaq.arrays import Floats, Indices, Mask

FOLDS = 12
_DAMPINGS = (0, 1e-5, 1e-3, 0.03, 1, 30)
# The motor's equation says nothing while friction holds it for this share of the window.
_STUCK_SHARE = 0.3


@dataclass(frozen=True)
class Linearised:
    """The cost near a point. Each fold leaves out one stretch of every record."""

    normals: Floats  # for each fold's stretches
    gradients: Floats
    costs: Floats
    offsets: Floats  # of the point from each unknown's start. Like steps, in units of its size

    def damped(self, share: float) -> "Linearised":
        diagonals = np.einsum("faa->fa", self.normals)[..., None] * np.eye(len(self.offsets))
        return replace(self, normals=self.normals + share * diagonals)

    def steps(self, free: Mask, fixed_step: Floats, *, held_out: bool = False) -> Floats:
        """The best step from all the data, or a row for each fold without that fold's data."""
        normal, gradient = self.normals.sum(axis=0)[None], self.gradients.sum(axis=0)[None]
        if held_out:
            normal, gradient = normal - self.normals, gradient - self.gradients
        steps = np.tile(np.where(free, 0, fixed_step), (len(normal), 1))
        target = -(gradient + normal @ steps[0] + self.offsets)[:, free]
        reduced = normal[:, free][:, :, free] + np.eye(int(free.sum()))
        steps[:, free] = _solve(reduced, target[..., None])[..., 0]
        return steps if held_out else np.asarray(steps[0])

    def held_out_costs(self, free: Mask, fixed_step: Floats) -> Floats:
        steps = self.steps(free, fixed_step, held_out=True)
        slopes = 2 * self.gradients + np.einsum("fab,fb->fa", self.normals, steps)
        return np.asarray(self.costs + np.sum(slopes * steps, axis=1))

    def covariance(self, free: Mask) -> Floats:
        """From the weights, and from how much the stretches of the records disagree."""
        covariance, unit = np.zeros(self.normals.shape[1:]), np.eye(int(free.sum()))
        normal = self.normals.sum(axis=0)[np.ix_(free, free)] + unit
        covariance[np.ix_(free, free)] = _solve(normal, unit)
        steps = self.steps(free, np.zeros(len(free)), held_out=True)
        return np.asarray(covariance + np.cov(steps.T, ddof=0) * (FOLDS - 1))


def _solve(normal: Floats, target: Floats) -> Floats:
    scale = 1 / np.sqrt(np.einsum("...aa->...a", normal))[..., None]
    scaled = normal * scale * np.swapaxes(scale, -1, -2) + 1e-13 * np.eye(normal.shape[-1])
    return np.asarray(scale * np.linalg.solve(scaled, scale * target))


class Fit:
    def __init__(self, equations: Sequence[Equations], unknowns: list[Unknown], rig: Rig) -> None:
        self.equations, self.unknowns, self.rig = equations, unknowns, rig
        self.sizes = np.array([unknown.size for unknown in unknowns])
        self._starts = np.array([unknown.start for unknown in unknowns])
        self.lowest, self.highest = np.transpose([unknown.bounds for unknown in unknowns])
        self.point = self._starts.copy()
        self._columns = [
            np.flatnonzero([unknown.record in ("all", number) for unknown in unknowns])
            for number in range(len(equations))
        ]
        self.scatters: list[dict[str, Scatter]] = []
        """For each record, by the name of the equation."""

    def mask(self, groups: Collection[str | None]) -> Mask:
        return np.array([unknown.group in groups for unknown in self.unknowns])

    def values(self, number: int, point: Floats | None = None) -> defaultdict[str, float]:
        """What the record of that number depends on."""
        numbers = (self.point if point is None else point).tolist()
        own = {self.unknowns[index].name: numbers[index] for index in self._columns[number]}
        return defaultdict(float, {**self.rig.known, **own})

    def solve(self, free: Mask, iterations: int) -> Self:
        """Levenberg-Marquardt, with new weights at every step."""
        for _ in range(iterations):
            linearised = self.linearise(free)
            cost = self._cost(self.point)
            for damping in _DAMPINGS:
                step = self.bounded_step(linearised.damped(damping), free) * self.sizes
                point = np.clip(self.point + step, self.lowest, self.highest)
                if (gain := cost - self._cost(point)) > 0:
                    self.point = point
                    break
            if not gain > 0.5:
                break
        return self

    def linearise(self, free: Mask) -> Linearised:
        """It also updates the weights."""
        size = len(self.point)
        normals, gradients = np.zeros((FOLDS, size, size)), np.zeros((FOLDS, size))
        costs = np.zeros(FOLDS)
        self.scatters = [self._scatters(number) for number in range(len(self.equations))]
        for number, equations in enumerate(self.equations):
            columns = self._columns[number][free[self._columns[number]]]
            errors, slopes = self._errors(number, self.point), self._slopes(number, columns)
            edges = np.linspace(0, equations.count, FOLDS + 1).astype(int)
            for part, stretch in enumerate(map(slice, edges, edges[1:])):
                # Like stretches of like records fall into different folds.
                fold, error = (part + 5 * number) % FOLDS, errors[:, stretch].ravel()
                slope = slopes[..., stretch].reshape(len(columns), len(error))
                normals[fold][np.ix_(columns, columns)] += slope @ slope.T
                gradients[fold, columns] += slope @ error
                costs[fold] += error @ error
        return Linearised(normals, gradients, costs, (self.point - self._starts) / self.sizes)

    def bounded_step(self, linearised: Linearised, free: Mask) -> Floats:
        """An unknown that reaches a bound stays there."""
        lowest, highest = ((end - self.point) / self.sizes for end in (self.lowest, self.highest))
        step, free = np.zeros(len(free)), free.copy()
        while True:
            step = linearised.steps(free, step)
            excess = np.where(free, np.maximum(lowest - step, step - highest), 0)
            if not (excess > 0).any():
                return step
            worst = np.argmax(excess * np.sqrt(np.einsum("faa->a", linearised.normals) + 1))
            step[worst], free[worst] = np.clip(step[worst], lowest[worst], highest[worst]), False

    def _errors(self, number: int, point: Floats) -> Floats:
        values, equations, errors = self.values(number, point), self.equations[number], []
        for name, residual in equations.residuals(values).items():
            scatter = self.scatters[number][name]
            # Smaller values shrink the noise in the residual, and must not gain from that. The
            # load's equation has no scale of its own, so they shrink the rest of it too.
            scale = values["stiffness"] / scatter.stiffness if name == "load" else 1.0
            variance = scale**2 * scatter.misfit + equations.noise_variance(name, values)
            errors.append(residual * scatter.share / np.sqrt(variance))
        return np.array(errors)

    def _slopes(self, number: int, columns: Indices) -> Floats:
        errors = self._errors(number, self.point)
        slopes = np.empty((len(columns), *errors.shape))
        for place, column in enumerate(columns):
            unknown, point = self.unknowns[column], self.point.copy()
            point[column] += (step := unknown.step or 1e-5 * unknown.size)
            slopes[place] = (self._errors(number, point) - errors) * (unknown.size / step)
        return slopes

    def _cost(self, point: Floats) -> float:
        errors = (self._errors(number, point) for number in range(len(self.equations)))
        expected = np.sum(((point - self._starts) / self.sizes) ** 2)
        return float(expected + sum(np.sum(each**2) for each in errors))

    def _scatters(self, number: int) -> dict[str, Scatter]:
        equations, values, rig = self.equations[number], self.values(number), self.rig
        floor = 1e-4 * rig.alpha * np.std(equations.spring(values).torque[0]) + 1e-100
        scatters = {}
        for name, residual in equations.residuals(values).items():
            noise = equations.noise_variance(name, values)
            usable, least = np.ones(equations.count), np.full(equations.count, floor)
            if name == "motor":
                usable = np.clip(1 - equations.stuck / _STUCK_SHARE, 0, 1)
                least += rig.alpha / rig.beta * values["motor_friction"] * equations.stuck
            elif name == "cell":
                usable = equations.has_reading * 1.0
            scatters[name] = scatter_of(residual, usable, noise, least**2, values["stiffness"])
        return scatters
