"""Resamples measured signals to an even time grid, without shifting any sample in time."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from seadaq.arrays import Floats, Indices
from seadaq.errors import AnalysisError, InputError

MIN_SAMPLES = 64
MAX_SAMPLES = 100_000_000
# In sample steps. A shorter run of missing samples is interpolated, and a longer one is a gap.
LONGEST_INTERPOLATED = 8.5
JITTER = 0.02
# In seconds. A longer sample step suggests that milliseconds were read as seconds.
SUSPECT_STEP = 0.099


@dataclass(frozen=True)
class EvenGrid:
    rate: float
    signals: dict[str, Floats]
    gaps: tuple[tuple[int, int], ...] = ()
    """Ranges of samples that were not measured. They are filled with a straight line."""
    warnings: tuple[str, ...] = ()
    uneven: tuple[Floats, dict[str, Floats]] | None = None
    """The times and signals as they were measured, if those times were not on a grid."""

    @property
    def size(self) -> int:
        return len(next(iter(self.signals.values())))

    @property
    def segments(self) -> list[tuple[int, int]]:
        """The ranges of samples between the gaps."""
        edges = [0, *(edge for gap in self.gaps for edge in gap), self.size]
        return list(zip(edges[::2], edges[1::2], strict=True))


def even_grid(
    signals: Mapping[str, ArrayLike], *, rate: float | None, time: ArrayLike | None
) -> EvenGrid:
    """Rows with a value that is not finite count as missing. `time` overrides `rate`."""
    columns = _columns(signals if time is None else {**signals, "time": time})
    times = columns.pop("time", None)
    if times is None and rate is None:
        raise InputError("the samples have no times: give --time COLUMN or --rate HZ")
    if rate is not None and not 0 < rate < math.inf:
        raise InputError(f"the rate must be above 0 Hz and finite, not {rate:g}")

    whole = np.logical_and.reduce([np.isfinite(column) for column in columns.values()])
    if times is None:
        assert rate is not None
        if whole.all():
            require_samples(len(whole))
            return EvenGrid(float(rate), columns)
        times = np.arange(len(whole)) / rate
    whole &= np.isfinite(times)
    warnings = []
    if not whole.all():
        warnings.append(f"{np.count_nonzero(~whole)} rows lack a value and count as missing")
        times, columns = times[whole], {name: data[whole] for name, data in columns.items()}
    require_samples(len(times))
    kept = _usable_rows(times, np.flatnonzero(whole), warnings)
    times, columns = times[kept], {name: data[kept] for name, data in columns.items()}
    require_samples(len(times))
    return _resample(times - times[0], columns, warnings)


def require_samples(count: int) -> None:
    if count < MIN_SAMPLES:
        raise AnalysisError(
            f"the record is too short: {count} usable samples, and at least {MIN_SAMPLES} are "
            "needed. Record for longer"
        )


def is_constant(signal: Floats) -> bool:
    low, high = float(signal.min()), float(signal.max())
    return high - low <= 1e-12 * max(abs(low), abs(high))


def _columns(signals: Mapping[str, ArrayLike]) -> dict[str, Floats]:
    columns = {}
    for name, values in signals.items():
        try:
            column = np.atleast_1d(np.squeeze(np.asarray(values, dtype=np.float64)))
        except (TypeError, ValueError) as error:
            raise InputError(f"the {name} is not a list of numbers: {error}") from error
        if column.ndim != 1:
            raise InputError(f"the {name} must be one column, not an array of {column.shape}")
        if len(column) > MAX_SAMPLES:
            raise InputError(
                f"the {name} has {len(column)} samples and the limit is {MAX_SAMPLES}: "
                "analyse it in parts"
            )
        if len(column) and not np.isfinite(column).any():
            raise AnalysisError(f"the {name} has no values, only NaN: choose another signal")
        columns[name] = column
    if len({len(column) for column in columns.values()}) > 1:
        lengths = ", ".join(f"{name} {len(column)}" for name, column in columns.items())
        raise InputError(f"the signals differ in length ({lengths}): they must all be equal")
    return columns


def _usable_rows(times: Floats, rows: Indices, warnings: list[str]) -> slice | Indices:
    """Drop repeated times. If the record is mostly gaps, keep only its longest segment."""
    steps = np.diff(times)
    if (steps < 0).any():
        at = int(np.argmax(steps < 0))
        raise InputError(
            f"time goes back from {times[at]:.9g} s to {times[at + 1]:.9g} s at data row "
            f"{rows[at + 1] + 1}: split the file there, or give --rate in place of --time"
        )
    repeats = np.count_nonzero(steps == 0)
    if repeats > len(steps) / 4:
        raise InputError(
            f"{repeats} of {len(times)} rows repeat the time before them, so the clock is too "
            "coarse: give --rate in place of --time"
        )
    step = float(np.median(steps))
    mostly_pause = times[-1] - times[0] > 4 * step * len(times)
    if not repeats and not mostly_pause:
        return slice(None)
    kept = np.flatnonzero(np.append(True, steps > 0))
    if repeats:
        warnings.append(f"{repeats} rows repeat the time before them and were left out")
    if mostly_pause:
        pauses = np.flatnonzero(np.diff(times[kept]) > LONGEST_INTERPOLATED * step) + 1
        edges = np.concatenate([[0], pauses, [len(kept)]])
        longest = int(np.argmax(np.diff(edges)))
        kept = kept[edges[longest] : edges[longest + 1]]
        warnings.append(
            "the record is mostly gaps: only its longest segment, from "
            f"{times[kept[0]]:.6g} s to {times[kept[-1]]:.6g} s, was used"
        )
    return kept


def _resample(times: Floats, columns: dict[str, Floats], warnings: list[str]) -> EvenGrid:
    steps = np.diff(times)
    step = float(np.median(steps))
    ticks = np.append(0.0, np.cumsum(np.rint(steps / step)))
    tick = times[-1] / ticks[-1]
    if step > SUSPECT_STEP:
        warnings.append(
            f"the samples are {step:.3g} s apart: if the times are not in seconds, give their "
            "unit, as in --time NAME:ms"
        )
    on_ticks = np.abs(times / tick - ticks).max() <= JITTER
    if on_ticks and ticks[-1] == len(steps):
        return EvenGrid(1 / tick, columns, (), tuple(warnings))
    if _is_rounded_clock(times, steps, columns):
        rate = len(steps) / times[-1]
        warnings.append(
            f"the timestamps are rounded to {np.ptp(steps) * 1e3:.3g} ms, but the signals look "
            f"evenly sampled, so a constant rate of {rate:.6g} Hz was assumed"
        )
        return EvenGrid(rate, columns, (), tuple(warnings))

    if on_ticks:
        step, positions = tick, ticks
    else:
        positions = times / step
        warnings.append(
            f"the timestamps are uneven (steps of {steps.min() * 1e3:.3g} to "
            f"{steps.max() * 1e3:.3g} ms): interpolated to {1 / step:.6g} Hz"
        )
    spans = np.diff(positions)
    gaps = tuple(
        (math.floor(positions[at]) + 1, math.ceil(positions[at + 1]))
        for at in np.flatnonzero(spans > LONGEST_INTERPOLATED)
    )
    if on_ticks and (missing := int((spans[spans < LONGEST_INTERPOLATED] - 1).sum())):
        warnings.append(f"{missing} missing samples in short gaps were interpolated")
    if gaps:
        longest = int(np.argmax(steps))
        warnings.append(
            f"{len(gaps)} gap{'s' * (len(gaps) > 1)} in the record, the longest of "
            f"{steps[longest]:.3g} s at {times[longest]:.4g} s from its start: "
            "the samples on both sides keep their times"
        )
    uneven = None if on_ticks else (times, columns)
    return EvenGrid(1 / step, interpolate(positions, columns), gaps, tuple(warnings), uneven)


def _is_rounded_clock(times: Floats, steps: Floats, columns: dict[str, Floats]) -> bool:
    """Whether even samples got their times from a coarse clock, such as one of milliseconds.

    Samples that are lost at regular intervals leave the same times, but a kink in the signals.
    """
    low, high = steps.min(), steps.max()
    if np.minimum(steps - low, high - steps).max() > JITTER * (high - low):
        return False
    # Twice the rounding step, because the line through the two end points is rounded too.
    if np.ptp(times - np.linspace(0, times[-1], len(times))) > 2 * (high - low):
        return False
    stamped = steps / steps.mean()
    roughness = [
        np.var(np.diff(rise, 4)) / (np.var(np.diff(rise / stamped, 4)) + 1e-300)
        for rise in map(np.diff, columns.values())
    ]
    return bool(min(roughness) < 0.5 and max(roughness) < 1.05)


def interpolate(positions: Floats, columns: dict[str, Floats]) -> dict[str, Floats]:
    """The values at whole positions: cubic where the neighbours are regular, else linear."""
    # SciPy's CubicSpline doubles the noise of uneven samples, and takes 3 times the memory.
    grid = np.arange(math.floor(positions[-1]) + 1, dtype=np.float64)
    result = {name: np.interp(grid, positions, column) for name, column in columns.items()}
    before = np.searchsorted(positions, grid, side="right") - 1
    between = np.flatnonzero(
        (positions[before] != grid) & (before >= 1) & (before < len(positions) - 2)
    )
    for part in np.array_split(between, len(between) // 100_000 + 1):
        stencil = before[part] + np.arange(-1, 3)[:, None]
        nodes = positions[stencil] - grid[part]
        spans = np.diff(nodes, axis=0)
        # A cubic through samples that nearly coincide would multiply their noise.
        regular = (spans.min(axis=0) > 0.4) & (spans.max(axis=0) < LONGEST_INTERPOLATED)
        stencil, nodes = stencil[:, regular], nodes[:, regular]
        weights = np.ones_like(nodes)
        for this in range(4):
            for other in {0, 1, 2, 3} - {this}:
                weights[this] *= nodes[other] / (nodes[other] - nodes[this])
        for name, column in columns.items():
            result[name][part[regular]] = (weights * column[stencil]).sum(axis=0)
    return result
