"""What the equations of motion are fitted to: the joint's layout, and evenly sampled records."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from seadaq.analysis.frf.even_grid import LONGEST_INTERPOLATED
from seadaq.arrays import Floats

Fixture = Literal["free", "locked", "moved"]
_FEWEST_SAMPLES = 64


@dataclass(frozen=True)
class Rig:
    alpha: float
    beta: float
    has_housing: bool
    places: tuple[str, ...]
    weights: Floats
    """For each encoder, what a unit of its angle adds to motor angle, load angle and deflection."""
    zero_readings: tuple[float, ...] = (0.0, 0.0)
    """Each encoder's reading in rad, where its angle in the records is 0."""
    is_rotary: bool = True
    known: Mapping[str, float] = field(default_factory=dict)
    """Unknowns that were measured before, and stay as they are."""
    working_deflection: float = math.inf
    """The largest that the joint's limits allow."""
    gain_std: float = 0.0
    """Of each record's torque, relative. It is 0 if that torque sets the scale."""

    @classmethod
    def with_motor_and_load(cls, alpha: float, beta: float, *, has_housing: bool) -> "Rig":
        weights = np.array([[1, 0, beta], [0, 1, -alpha]])
        return cls(alpha, beta, has_housing, ("motor", "load"), weights)


@dataclass(frozen=True)
class Record:
    name: str
    fixture: Fixture
    step: float
    angles: Floats  # a row for each encoder
    torque: Floats | None  # the mean over each step, if it is known
    load_cell: Floats | None = None  # NaN where it has no reading
    is_sweep: bool = True
    has_reference_zero: bool = False
    """Whether its angles count from the very zero of the rig, and not only from a like one."""


def even_records(
    name: str,
    fixture: Fixture,
    time: Floats,
    angles: Floats,
    torque: Floats | None,
    load_cell: Floats | None = None,
) -> Iterator[Record]:
    """A record for each stretch without a gap. Each torque holds until the next sample."""
    if len(time) < _FEWEST_SAMPLES:
        return
    step = float(np.median(np.diff(time)))
    edges = [0, *(np.flatnonzero(np.diff(time) > LONGEST_INTERPOLATED * step) + 1), len(time)]
    for part in map(slice, edges, edges[1:]):
        if len(times := time[part]) < _FEWEST_SAMPLES:
            continue
        some, cell = (None if each is None else each[part] for each in (torque, load_cell))
        record = Record(name, fixture, step, np.ascontiguousarray(angles[:, part]), some, cell)
        is_even = np.abs(np.diff(times) - step).max() < 1e-3 * step
        yield record if is_even else _resampled(record, times)


def _resampled(record: Record, time: Floats) -> Record:
    from scipy.interpolate import CubicSpline  # slow to import

    edges, torque, cell = np.arange(time[0], time[-1], record.step), record.torque, record.load_cell
    if torque is not None:
        impulse = np.append(0, np.cumsum(torque[:-1] * np.diff(time)))
        torque = np.diff(np.interp(edges, time, impulse)) / record.step
    if cell is not None:
        cell = np.interp(edges[:-1], time, cell)
    angles = np.ascontiguousarray(CubicSpline(time, record.angles, axis=1)(edges[:-1]))
    return replace(record, angles=angles, torque=torque, load_cell=cell)
