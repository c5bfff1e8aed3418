"""The table of angles along which the simulator moves the load, from a sweep or a file."""

import math
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from seadaq.arrays import Floats
from seadaq.bench.schema import Bench
from seadaq.bench.tables.experiments import MAX_TABLE_DURATION, LoadMotion
from seadaq.child import call_in_child
from seadaq.errors import InputError

RATE = 1000.0
_CLOSED = 0.05  # a file is one cycle if it ends so near its start, or lasts so nearly the period
_FADE_CYCLES = 3


def motion_keys(
    motion: LoadMotion, bench: Bench, duration: float, period: float, folder: Path
) -> dict[str, Any]:
    """The keys of a `fixture` injection. A table goes into `folder`, since a request is short."""
    amplitude = 1.0 if motion.amplitude is None else motion.amplitude
    if motion.band is not None:
        angles, repeats = amplitude * _sweep(motion.band, duration), False
    else:
        angles, repeats = _from_file(motion, bench, amplitude, period)
    with tempfile.NamedTemporaryFile(dir=folder, suffix=".npy", delete=False) as file:
        np.save(file, angles)
    return {"table": file.name, "repeats": repeats, "is_absolute": motion.band is None}


def _sweep(band: tuple[float, float], duration: float) -> Floats:
    """Logarithmic, at a constant speed: the amplitude falls from 1 as the frequency rises."""
    if not 0 < duration <= MAX_TABLE_DURATION:
        raise InputError(f"a sweep of the load needs a duration of up to {MAX_TABLE_DURATION:g} s")
    (low, high), time = band, np.arange(math.ceil(duration * RATE) + 1) / RATE
    growth = math.log(high / low) / duration
    turns = low * np.expm1(growth * time) / growth
    ends = np.minimum(4 * turns, (turns[-1] - turns) / _FADE_CYCLES).clip(0, 1)
    return np.asarray(np.sin(math.tau * turns) * np.exp(-growth * time) * ends**2 * (3 - 2 * ends))


def _from_file(
    motion: LoadMotion, bench: Bench, amplitude: float, period: float
) -> tuple[Floats, bool]:
    from seadaq.files.waveform import read_motion

    unit = bench.units()["load_angle"]
    # Parsing holds the GIL, and in a daemon the thread that answers `stop` needs it.
    angles = amplitude * call_in_child(read_motion, motion, RATE, unit)
    low, high = bench.limits.travel or (-math.inf, math.inf)
    if not low <= angles.min() <= angles.max() <= high:
        raise InputError(
            f"{motion.file} moves the load from {angles.min():.3g} to {angles.max():.3g} {unit}, "
            f"and limits.travel is {low:g} to {high:g}",
            'lower the motion\'s amplitude, or give the unit, as in column = "NAME:deg"',
        )
    mismatch = angles[-1] - angles[0]
    if abs(len(angles) - period * RATE) < _CLOSED * period * RATE:
        places = np.linspace(0, len(angles) - 1, round(period * RATE) + 1)
        angles = np.interp(places, np.arange(len(angles)), angles)
    elif abs(mismatch) > _CLOSED * np.ptp(angles):
        return angles, False
    return (angles - np.linspace(0, mismatch, len(angles)))[:-1], True
