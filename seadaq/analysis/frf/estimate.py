"""The frequency response from one signal to another, with its uncertainty."""

import math
from dataclasses import replace

import numpy as np
import scipy.fft
from numpy.typing import ArrayLike

from seadaq.analysis.frf.even_grid import EvenGrid, even_grid, is_constant
from seadaq.analysis.frf.gaps import fill_gaps
from seadaq.analysis.frf.lines import Projection
from seadaq.analysis.frf.local import local_rational
from seadaq.analysis.frf.peaks import is_made_of_steps, start_of_lobes
from seadaq.analysis.frf.periodic import periodic
from seadaq.analysis.frf.periods import find_period, roles
from seadaq.analysis.frf.result import Frf
from seadaq.analysis.frf.welch import welch
from seadaq.analysis.screening.flaw import repair_error
from seadaq.arrays import Complexes
from seadaq.errors import AnalysisError, InputError

METHODS = ("local", "welch", "periodic")
# The default band ends where the excitation's power falls below this share of its peak.
BAND_EDGE = 1e-3
# It also ends where the power falls to the first share, within the second ratio of frequencies.
_CLIFF, _CLIFF_WIDTH = 0.1, 1.1
# Every real joint has some, so only more than this share of the response gets a warning.
_STRONG_HARMONICS = 0.1
_SPLINE_ERROR = 0.003  # of a slow signal, at the highest frequency that is kept
# A longer record loses up to 0.3% at its end, for a length that transforms quickly.
LONGEST_EXACT_TRANSFORM = 2**19
# Each transient at a gap widens the local estimator's narrowest window by 6 lines, and slows it.
MAX_TRANSIENTS, LINES_PER_TRANSIENT = 12, 14


def estimate_frf(
    input: ArrayLike,
    output: ArrayLike,
    *,
    rate: float | None = None,
    time: ArrayLike | None = None,
    reference: ArrayLike | None = None,
    period: float | None = None,
    band: tuple[float, float] | None = None,
    method: str | None = None,
) -> Frf:
    """The response of two arrays. `seadaq.estimate_frf` describes the arguments."""
    method = checked_method(method)
    signals = {"input": input, "output": output}
    if reference is not None:
        signals["reference"] = reference
    return frf_of_grid(even_grid(signals, rate=rate, time=time), period, band, method)


def frf_of_grid(
    grid: EvenGrid, period: float | None, band: tuple[float, float] | None, method: str | None
) -> Frf:
    """`estimate_frf` of a grid with the signals `input`, `output` and optionally `reference`."""
    for name, signal in grid.signals.items():
        if is_constant(signal):
            remedy = "check the sensor" if name == "output" else "excite it with a chirp"
            raise AnalysisError(
                f"the {name} is constant at {signal[0]:g}, so there is no response to measure: "
                f"check the column, or {remedy}"
            )
    warnings = [*grid.warnings, *check_band(band, grid.rate)]
    if period is None and method != "welch" and (samples := find_period(roles(grid)[0])):
        period = samples / grid.rate
        if method is None:
            warnings.append(f"the excitation repeats every {period:g} s: its periods were averaged")

    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        if method == "periodic" or (method is None and period is not None):
            if period is None:
                raise AnalysisError(
                    "the excitation does not repeat: give --period, or use --method local"
                )
            frf = periodic(grid, period)
            band = band or (0, math.inf)
        else:
            frf, band = _from_whole_record(grid, band, period, method)
    frf = _checked(frf, band, grid, warnings)
    if is_made_of_steps(roles(grid)[0][: round(period * grid.rate) if period else None]):
        frf = replace(frf, modes_below=start_of_lobes(frf.frequency, frf.response, frf.std))
    return frf


def check_band(band: tuple[float, float] | None, rate: float) -> list[str]:
    """Refuse a band that is above the Nyquist frequency, and warn if only a part of it is."""
    if band is None:
        return []
    if not 0 <= band[0] < band[1]:
        raise InputError(f"the band {band[0]:g} to {band[1]:g} Hz should rise from 0 Hz or more")
    if band[0] >= rate / 2:
        raise InputError(
            f"the band starts at {band[0]:g} Hz, and samples at {rate:g} Hz reach only "
            f"{rate / 2:g} Hz: lower the band, or check the unit of time"
        )
    if band[1] > 0.505 * rate:
        return [f"the band ends at {rate / 2:g} Hz, half the sample rate, not {band[1]:g} Hz"]
    return []


def checked_method(method: str | None) -> str | None:
    if method is not None and method.lower() not in METHODS:
        raise InputError(f"'{method}' is not a method: use {', '.join(METHODS)}")
    return method and method.lower()


def _from_whole_record(
    grid: EvenGrid, band: tuple[float, float] | None, period: float | None, method: str | None
) -> tuple[Frf, tuple[float, float]]:
    size = grid.size
    if size > LONGEST_EXACT_TRANSFORM:
        size = next(n for n in range(size, 0, -1) if scipy.fft.next_fast_len(n) == n)
    filled = fill_gaps(grid)
    excitation = scipy.fft.rfft(roles(filled.grid)[0][:size])
    excited = excited_band(excitation, grid.rate / size)
    if band is not None and (band[0] > excited[1] or band[1] < excited[0]):
        raise AnalysisError(
            f"the excitation has power from {excited[0]:.3g} to {excited[1]:.3g} Hz, and none in "
            f"the band of {band[0]:g} to {band[1]:g} Hz: change --band, or check the unit of time"
        )
    band = (band[0], min(band[1], grid.rate / 2)) if band else excited
    # An excitation that repeats n times has power only in every nth bin.
    repeats = max(1, min(round(size / grid.rate / period), size // 64)) if period else 1
    projection = Projection(excitation, size, grid.rate, band, repeats)
    affordable = min(MAX_TRANSIENTS, len(projection.frequency) // LINES_PER_TRANSIENT - 2)
    modelled = filled.with_transients(affordable, longest_single=0.5 * grid.rate / band[1])
    if modelled.transients:
        excitation = scipy.fft.rfft(roles(modelled.grid)[0][:size])
        projection = Projection(excitation, size, grid.rate, band, repeats)
    local = local_rational(modelled, projection)
    return (welch(filled.grid, local) if method == "welch" else local), band


def excited_band(spectrum: Complexes, spacing: float) -> tuple[float, float]:
    edges = np.unique(np.geomspace(1, len(spectrum), 400).astype(np.intp))
    density = np.add.reduceat(np.abs(spectrum) ** 2, edges[:-1]) / np.diff(edges)
    # A logarithmic sweep has constant power per octave, and white noise has it per hertz.
    per_octave = density * edges[:-1]
    strong = density > BAND_EDGE * density.max()
    strong |= per_octave > 10 * BAND_EDGE * per_octave.max()
    first, last = np.flatnonzero(strong)[[0, -1]]
    # Past the end of a sweep, there is only the leakage of its last moment.
    ahead = np.maximum.accumulate(density[::-1])[::-1]
    below = ahead[np.searchsorted(edges, edges[:-1] / _CLIFF_WIDTH)]
    is_past = (ahead < _CLIFF * below) & (edges[:-1] > edges[last] / 2) & (edges[:-1] > 50)
    last = min(last, int(np.argmax(is_past)) - 1) if is_past.any() else last
    return float(edges[first] * spacing), float((edges[last + 1] - 1) * spacing)


def _checked(frf: Frf, band: tuple[float, float], grid: EvenGrid, warnings: list[str]) -> Frf:
    """The lines in the band. Refuses a record that is too short, and warns of low coherence."""
    duration = grid.size / grid.rate
    is_valid = np.isfinite(frf.response) & np.isfinite(frf.std)
    frf = frf.select(is_valid & (frf.frequency <= grid.highest_hz)).within(band)
    left = np.hypot(
        repair_error(grid.flaws), _SPLINE_ERROR * (frf.frequency / grid.highest_hz) ** 4
    )
    frf = replace(frf, std=np.hypot(frf.std, left * np.abs(frf.response)))
    if len(frf.frequency) == 0:
        raise AnalysisError(
            f"no excited frequency lies between {band[0]:g} and {band[1]:g} Hz: the band is too "
            f"narrow, or the record of {duration:.3g} s is too short"
        )
    if frf.method != "periodic" and band[1] * duration < 8:
        raise AnalysisError(
            f"the record is too short: its {duration:.3g} s hold {band[1] * duration:.2g} cycles "
            f"at {band[1]:.3g} Hz, the top of the band, and 8 are needed. Record for longer"
        )
    if 0 < band[0] * duration < 0.999:
        warnings.append(
            f"the record of {duration:.3g} s is too short for {band[0]:g} Hz: the response "
            f"starts at {frf.frequency[0]:.3g} Hz"
        )
    if frf.harmonics_removed > _STRONG_HARMONICS:
        warnings.append(
            f"harmonic distortion or knocks of {frf.harmonics_removed:.0%} of the response were "
            "removed, so the response depends on the amplitude"
        )
    clear = float(np.mean(np.abs(frf.response) > 3 * frf.std))
    if clear < 0.5:
        warnings.append(
            f"the response is lost in noise at {1 - clear:.0%} of the frequencies (low coherence): "
            "check the columns, excite harder or for longer, or narrow --band"
        )
    if frf.method != "welch":
        # An error that repeats, such as distortion, must lower the coherence as noise does.
        power = np.abs(frf.response) ** 2
        frf = replace(frf, coherence=np.fmin(frf.coherence, power / (power + frf.std**2 + 1e-300)))
    return replace(frf, flaws=grid.flaws, warnings=(*warnings, *frf.warnings))
