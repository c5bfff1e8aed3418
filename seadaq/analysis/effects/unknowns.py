"""The unknowns of the equations of motion, in the groups that are admitted or left out together."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from seadaq.analysis.effects.record import Record, Rig
from seadaq.bench.tables.sensing import MAX_ENCODER_ERROR, MAX_SKEW
from seadaq.model.plant import Plant
from seadaq.model.spring import SLIDER_YIELDS

SLIDERS = tuple(f"slider_{number}" for number in range(len(SLIDER_YIELDS)))
# A sweep shakes out the set that earlier loads have left. These are its sizes at even times.
SETS = tuple(f"set_{number}" for number in range(8))
LONGEST_DELAY = 0.1
# Effects that may be fitted so that they mislead nothing, but that no result names.
UNNAMED = ("breakaway", "second_mode", "warming")
# Never fitted. How far they would move a value is added to that value's uncertainty.
PROBE = "probe"
_WIDE = 1e3


class Sizes(NamedTuple):
    """Typical sizes in the records."""

    speed: float  # in rad/s, of the resonance
    reach: float  # the largest deflection
    swing: float  # the RMS deflection of the smallest motion
    noise: float  # of the deflection
    command: float  # the largest torque at the motor


@dataclass(frozen=True)
class Unknown:
    name: str
    size: float
    """The standard deviation about `start` that is expected before any data."""
    group: str | None = None
    """With None it is always fitted."""
    start: float = 0.0
    bounds: tuple[float, float] = (-math.inf, math.inf)
    record: int | Literal["all"] = "all"
    step: float | None = None
    """Of a finite difference, if `size` is no guide to it."""


def harmonics_of(place: str) -> tuple[str, ...]:
    return tuple(f"{place}_harmonic_{number}" for number in range(4))


def list_unknowns(records: Sequence[Record], rig: Rig, start: Plant, sizes: Sizes) -> list[Unknown]:
    is_driven = any(record.torque is not None for record in records)
    is_free = any(record.fixture == "free" for record in records)
    found = [*_of_spring(rig, start, sizes)]
    found += _of_encoders(records, rig)
    found += _of_motor(start, sizes) if is_driven else ()
    found += _of_load(rig, start, sizes) if is_free else ()
    found += _centres(records, rig, start, sizes)
    for number, record in enumerate(records):
        found += _of_record(number, record, rig, start, sizes)
    return [unknown for unknown in found if unknown.name not in rig.known]


def _unbiased(
    name: str, scale: float, start: float = 0.0, lowest: float = 0.0, group: str | None = None
) -> Unknown:
    """An unknown of about this scale, which the data alone decides."""
    return Unknown(name, _WIDE * scale, group, start, (lowest, math.inf), step=1e-5 * scale)


def _of_spring(rig: Rig, start: Plant, sizes: Sizes) -> Iterator[Unknown]:
    stiffness = start.stiffness
    yield _unbiased("stiffness", stiffness, stiffness, 0.01 * stiffness)
    yield _unbiased("spring_damping", stiffness / sizes.speed)
    if rig.has_housing:
        size = max(start.spring_inertia, stiffness / sizes.speed**2)
        yield Unknown("spring_inertia", 3 * size, None, start.spring_inertia, (0, math.inf))
    yield _unbiased("play", sizes.swing, 0.1 * sizes.swing, group="backlash")
    yield Unknown("hardening", 1.0, "hardening", bounds=(-0.25, 10))
    yield Unknown("asymmetry", 0.5, "asymmetry", bounds=(-0.39, 0.39))
    for name, share in zip(SLIDERS, SLIDER_YIELDS, strict=True):
        # Noise would keep a shorter slider slipping.
        if share * sizes.reach > 4 * sizes.noise:
            yield Unknown(name, 0.3 * stiffness, "hysteresis", bounds=(0, math.inf))
    yield from (Unknown(name, 0.02 * stiffness, PROBE) for name in ("kink", "progression"))


def _of_encoders(records: Sequence[Record], rig: Rig) -> Iterator[Unknown]:
    load_moves = any(record.fixture != "locked" for record in records)
    # Within a turn, like errors at motor and load would change the scale of every angle unseen.
    least = 0 if "spring" in rig.places else math.tau
    motor_turns = any(np.ptp(record.angles[0]) > least for record in records)
    bounds = (-MAX_ENCODER_ERROR, MAX_ENCODER_ERROR)
    for place in rig.places:
        if (place == "motor" and motor_turns) or (place == "load" and load_moves and rig.is_rotary):
            for name, size in zip(harmonics_of(place), (0.01, 0.01, 0.005, 0.005), strict=True):
                yield Unknown(name, size, f"{place}_encoder_error", bounds=bounds)
    if load_moves:
        yield Unknown("encoder_skew", 0.003, "encoder_skew", bounds=(-MAX_SKEW, MAX_SKEW))


def _of_motor(start: Plant, sizes: Sizes) -> Iterator[Unknown]:
    inertia, command = start.motor_inertia, sizes.command
    yield _unbiased("motor_inertia", inertia, inertia, 0.01 * inertia)
    yield _unbiased("motor_damping", inertia * sizes.speed)
    yield _unbiased("motor_friction", command)
    limits = (-LONGEST_DELAY, LONGEST_DELAY)
    yield Unknown("delay", 1 / sizes.speed, None, start.delay, limits)
    yield Unknown("lag_squared", 0.3 / sizes.speed**2)
    yield Unknown("gear_friction", 0.3, "gear_friction", bounds=(0, 0.9))
    for name in ("slow_friction", "slower_friction"):
        yield Unknown(name, command, "breakaway")
    yield Unknown("warming", 0.05, "warming")
    yield Unknown("saturation", 0.05, PROBE)


def _of_load(rig: Rig, start: Plant, sizes: Sizes) -> Iterator[Unknown]:
    inertia, torque = start.load_inertia, rig.alpha * start.stiffness * sizes.reach
    yield _unbiased("load_inertia", inertia, inertia, 0.01 * inertia)
    yield _unbiased("load_damping", inertia * sizes.speed)
    yield _unbiased("load_friction", torque, group="load_friction")
    if rig.is_rotary:
        weight = inertia * sizes.speed**2
        yield from (Unknown(f"gravity_{part}", weight, "gravity") for part in ("sine", "cosine"))
    if not rig.has_housing:
        yield Unknown("flexing", 0.03 / sizes.speed**2, "second_mode", bounds=(0, math.inf))


def _centres(records: Sequence[Record], rig: Rig, start: Plant, sizes: Sizes) -> Iterator[Unknown]:
    """The deflections at which the spring is relaxed.

    A small motion cannot tell its centre from the set that a large one has left in the spring. So
    it shares the centre of a staircase with the same zero, up to about a count.
    """

    def guess(record: Record) -> float:
        if record.load_cell is not None:
            torque = float(np.nanmean(record.load_cell)) / rig.alpha
        else:
            torque = 0.0 if record.torque is None else float(record.torque.mean()) / rig.beta
        return float(np.mean(rig.weights[:, 2] @ record.angles)) - torque / start.stiffness

    wide, step = _WIDE * sizes.reach, 1e-5 * sizes.swing
    large = [each for each in records if each.has_reference_zero and each.load_cell is not None]
    if large:
        yield Unknown("common_centre", wide, start=guess(large[0]), step=step)
    for number, record in enumerate(records):
        if large and record.has_reference_zero:
            yield Unknown("centre", sizes.noise + step, record=number, step=step)
        else:
            yield Unknown("centre", wide, start=guess(record), record=number, step=step)


def _of_record(
    number: int, record: Record, rig: Rig, start: Plant, sizes: Sizes
) -> Iterator[Unknown]:
    torque = rig.alpha * start.stiffness * sizes.reach
    group = None if rig.known else "hysteresis"
    if record.is_sweep:
        yield from (Unknown(name, 0.02 * sizes.reach, group, record=number) for name in SETS)
    else:
        yield Unknown("history", 0.4 * sizes.reach, group, record=number)
    if record.torque is not None:
        yield Unknown("torque_offset", 0.01 * sizes.command, record=number)
        if rig.gain_std:
            # A load cell shows the gain well, even if the efficiency is wrong.
            size = rig.gain_std if record.load_cell is None else max(rig.gain_std, 0.2)
            yield Unknown("gain_error", size, record=number)
    if record.load_cell is not None:
        # The load cell alone decides the spring's curve, whatever the efficiency's is.
        yield Unknown("curved_gain", 0.2, record=number)
        yield Unknown("cell_offset", 10 * torque, record=number)
        yield Unknown("cell_drift", 0.1 * torque, record=number)
        yield Unknown("cell_delay", 0.01, record=number)
