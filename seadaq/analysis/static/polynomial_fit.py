"""Least squares of delivered torque on the powers of each motor's command, with friction."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag

from seadaq.analysis.numerics import correlation_factor
from seadaq.analysis.static.holds import Holds
from seadaq.arrays import Floats, Mask

_STICKING_PASSES = 8
_MANY_HOLDS = 30  # of so many, neighbours may share an error


@dataclass(frozen=True)
class Terms:
    """Which unknowns a fit has."""

    powers: tuple[int, ...]
    shared: bool
    friction: Mask  # whether each motor's friction is fitted
    offset: bool
    gear_friction: bool = False  # friction in proportion to the torque, for a single motor
    drift: bool = False  # of the sensor's zero, for a single motor
    warming: bool = False  # a gain that changes in time, for a single motor


@dataclass(frozen=True)
class Solution:
    """`values` has the powers, the frictions, the gear's, drift, warming, and the offsets."""

    terms: Terms
    values: Floats
    covariance: Floats
    residual: Floats
    """For every hold and sensor, whether used or not."""
    fitted: Floats
    """For the holds that were used."""
    squares: float
    prediction_error: float
    """The root mean square of each hold's error when it is left out of the fit."""
    freedom: int

    @property
    def polynomials(self) -> Floats:
        """A row of c1, c2, ... for each motor."""
        return self.by_power(self.values)

    @property
    def gear_friction(self) -> float:
        return float(self.values[self._single_terms])

    @property
    def drift(self) -> float:
        return float(self.values[self._single_terms + 1])

    @property
    def warming(self) -> float:
        """As a share of the gain."""
        change = self.values[self._single_terms + 2]
        return float(change and change / self.values[0])

    @property
    def _single_terms(self) -> int:
        return len(self.terms.friction) * (len(self.terms.powers) + 1)

    def by_power(self, values: Floats) -> Floats:
        motors, powers = len(self.terms.friction), np.array(self.terms.powers)
        rows = np.zeros((motors, powers.max()))
        rows[:, powers - 1] = values[: motors * len(powers)].reshape(motors, -1)
        return rows

    def friction(self, values: Floats) -> Floats:
        motors = len(self.terms.friction)
        start = motors * len(self.terms.powers)
        return np.where(self.terms.friction, values[start : start + motors], np.nan)


def solve(holds: Holds, used: Mask, terms: Terms) -> Solution | None:
    """Fit `terms`. Returns None unless the holds determine them with a degree of freedom left."""
    best = _solve_linear(holds, holds.command, holds.direction, used, terms)
    for _ in range(_STICKING_PASSES if terms.friction.any() else 0):
        if best is None:
            break
        better = _solve_linear(holds, *_last_slip(holds, best), used, terms)
        if better is None or better.squares >= best.squares:
            break
        best = better
    return best


def _last_slip(holds: Holds, fit: Solution) -> tuple[Floats, Floats]:
    """A step too small to overcome friction leaves the motor where an earlier hold put it."""
    command, direction = holds.command.copy(), holds.direction.copy()
    frictions = fit.friction(fit.values)
    for motor in np.flatnonzero(frictions > 0):
        driven = np.polyval([*fit.polynomials[motor][::-1], 0.0], command[:, motor])
        limits = frictions[motor] + fit.gear_friction * np.abs(driven)
        torques = driven - limits * direction[:, motor]
        steps = np.diff(command[:, motor], prepend=0)
        for k in np.flatnonzero(~holds.first & (np.sign(steps) == direction[:, motor])):
            if abs(driven[k] - torques[k - 1]) < limits[k]:
                torques[k] = torques[k - 1]
                command[k, motor] = command[k - 1, motor]
                direction[k, motor] = direction[k - 1, motor]
    return command, direction


def _solve_linear(
    holds: Holds, command: Floats, direction: Floats, used: Mask, terms: Terms
) -> Solution | None:
    count, motors = command.shape
    sensors = holds.measured.shape[1]
    # The factor from each motor to each sensor: holds × sensors × motors.
    seen = holds.weights[:, None, :] * (np.eye(motors) if sensors == motors else 1.0)
    powers = seen[..., None] * (command[:, None, :, None] ** np.array(terms.powers))
    offsets = np.broadcast_to(np.eye(sensors), (count, sensors, sensors))
    carried = np.abs(holds.measured - _at_no_command(holds, used)) * direction[:, :1]
    every_term = np.concatenate(
        [
            powers.reshape(count, sensors, -1),
            -seen * direction[:, None, :],
            -carried[..., None],
            np.broadcast_to(holds.elapsed[:, None, None], (count, sensors, 1)),
            (seen[..., :1] * command[:, None, :1]) * holds.elapsed[:, None, None],
            offsets,
        ],
        axis=2,
    )
    spread = _unknowns_to_parameters(terms, sensors)
    design = (every_term[used] @ spread).reshape(-1, spread.shape[1])
    scale = np.linalg.norm(design, axis=0)
    if len(design) <= design.shape[1] or not scale.all():
        return None
    left, singular, right = np.linalg.svd(design / scale, full_matrices=False)
    if singular[-1] < 1e-9 * singular[0]:
        return None
    inverse = spread @ ((right.T / singular / scale[:, None]) @ left.T)
    values = inverse @ holds.measured[used].ravel()
    residual = holds.measured - every_term @ values
    slack = np.maximum(1 - np.sum(left**2, axis=1), 1e-12).reshape(-1, sensors)
    variance = np.sum(residual[used] ** 2, axis=0) / slack.sum(axis=0)
    # A hold that alone determines a parameter cannot be predicted from the others.
    unknown = np.abs(holds.measured).max() * command[used].any(axis=1, keepdims=True)
    left_out = np.where(slack > 1e-9, residual[used] / slack, unknown)
    if used.sum() >= _MANY_HOLDS:
        variance *= [correlation_factor(each) for each in residual[used].T]
    shift = inverse @ holds.common_error[used].ravel()
    return Solution(
        terms,
        values,
        covariance=(inverse * np.tile(variance, used.sum())) @ inverse.T + np.outer(shift, shift),
        residual=residual,
        fitted=(holds.measured - residual)[used],
        squares=float(np.sum(residual[used] ** 2)),
        prediction_error=float(np.sqrt(np.mean(left_out**2))),
        freedom=max(1, round(slack.sum(axis=0).min())),
    )


def _at_no_command(holds: Holds, used: Mask) -> Floats:
    """Roughly each sensor's offset."""
    line = np.column_stack([np.ones(len(holds)), holds.command])
    return np.asarray(np.linalg.lstsq(line[used], holds.measured[used])[0][0])


def _unknowns_to_parameters(terms: Terms, sensors: int) -> Floats:
    """Ties shared polynomials together, and holds absent terms at 0."""
    motors, powers = len(terms.friction), len(terms.powers)
    single = [terms.gear_friction, terms.drift, terms.warming]
    free = np.concatenate([terms.friction, single, [terms.offset] * sensors])
    tie = np.tile(np.eye(powers), (motors, 1)) if terms.shared else np.eye(motors * powers)
    return np.asarray(block_diag(tie, np.eye(len(free))[:, free]))
