"""The bandwidth of a torque response."""

import math
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from seadaq.analysis.numerics import whole_rows
from seadaq.arrays import Floats
from seadaq.errors import AnalysisError

_HALF_POWER_DB = 10 * math.log10(2)


@dataclass(frozen=True)
class Bandwidth:
    """A frequency that lies outside the measured band is NaN."""

    bandwidth_hz: float
    """Where the gain falls 3 dB below `gain`."""
    bandwidth_interval: tuple[float, float]
    """Where the lower and upper 95% limits of the gain fall 3 dB."""
    phase_bandwidth_hz: float
    """Where the phase lags by 90°."""
    gain: float
    peak_db: float
    """The highest gain, relative to `gain`."""
    outside: str  # if `bandwidth_hz` is NaN, where it lies, such as "above 50 Hz"
    warnings: tuple[str, ...]

    @property
    def level_db(self) -> float:
        """The magnitude at `bandwidth_hz`."""
        return 20 * math.log10(self.gain) - _HALF_POWER_DB

    def as_json(self) -> dict[str, Any]:
        return {key: value for key, value in asdict(self).items() if key != "warnings"}


def torque_bandwidth(
    frequency: ArrayLike,
    response: ArrayLike,
    std: ArrayLike | None = None,
    *,
    gain: float | None = None,
) -> Bandwidth:
    """The bandwidth of a complex response from requested to delivered torque, at `frequency` Hz.

    `gain` is the static gain, which defaults to that of the lowest frequencies.
    """
    values = np.asarray(response, dtype=np.complex128)
    spread = np.zeros(values.shape) if std is None else np.nan_to_num(std)
    (hertz, real, imaginary, spread), warnings = whole_rows(
        frequency=frequency, real=values.real, imaginary=values.imag, std=spread
    )
    if len(hertz) < 5:
        raise AnalysisError(f"{len(hertz)} frequencies are too few for a bandwidth: sweep longer")
    order = np.argsort(hertz)
    hertz, values, spread = hertz[order], (real + 1j * imaginary)[order], spread[order]
    lowest = slice(0, max(1, min(len(hertz) // 20, int(np.sum(hertz <= 2 * hertz[0])))))
    first_gain = float(np.median(np.abs(values[lowest])))
    lag, least = -np.degrees(np.unwrap(np.angle(values))), np.abs(values) - 2 * spread
    if gain and first_gain + 2 * np.median(spread[lowest]) < gain / math.sqrt(2):
        outside, nothing = f"below {hertz[0]:.3g} Hz", (math.nan, math.nan)
        warnings.append(f"the bandwidth lies {outside}, outside the sweep")
        at_90 = _first_above(hertz, lag, 90)
        at_90 = at_90 if at_90 > hertz[0] and values[0].real > 0 else math.nan
        peak = _peak_db(least, gain)
        return Bandwidth(math.nan, nothing, at_90, gain, peak, outside, tuple(warnings))
    if first_gain <= 2 * np.median(spread[lowest]):
        raise AnalysisError(
            "the torque does not follow the request: excite harder, or check the columns"
        )
    if abs(first_lag := float(np.median(lag[lowest]))) > 135:
        raise AnalysisError(
            f"the torque has the opposite sign to the request at {hertz[0]:.3g} Hz: start the "
            "sweep lower, or check the sensor's sign"
        )
    if abs(first_lag) > 25 and gain is None:
        warnings.append(
            f"the phase is already {-first_lag:.0f}° at {hertz[0]:.3g} Hz, so the gain there is "
            "not the static one and the bandwidth is uncertain: start the sweep lower"
        )
    gain = gain or _static_gain(hertz, np.abs(values), spread, lag)
    losses = [_loss_db(np.abs(values) + k * spread, gain) for k in (-2, 0, 2)]
    found = [_first_above(hertz, loss, _HALF_POWER_DB) for loss in losses]
    found.append(_first_above(hertz, lag, 90))
    low, middle, high, at_90 = (each if each > hertz[0] else math.nan for each in found)
    outside = ""
    if math.isnan(middle):
        is_below = found[1] == hertz[0]
        outside = f"below {hertz[0]:.3g} Hz" if is_below else f"above {hertz[-1]:.3g} Hz"
        warnings.append(f"the bandwidth lies {outside}, outside the sweep")
    peak = _peak_db(least, gain)
    return Bandwidth(middle, (low, high), at_90, gain, peak, outside, tuple(warnings))


def _static_gain(hertz: Floats, size: Floats, spread: Floats, lag: Floats) -> float:
    """Fits a + b f² to 1 / gain², which is exact for a first-order lag.

    Low lines are noisy, and high ones are off by the next term, in f⁴.
    """
    corner = np.fmin(_first_above(hertz, lag, 45), hertz[-1])
    low = hertz <= corner
    usual, square = np.median(size[low]), (hertz[low] / corner) ** 2
    errors = np.hypot(2 * spread[low] / usual, square**2) + 1e-15
    terms = np.column_stack([np.ones(len(square)), square]) / errors[:, None]
    values = np.clip(size[low] / usual, 0.5, 2) ** -2 / errors
    # The last row says that b is not much larger than a.
    intercept = np.linalg.lstsq(np.vstack([terms, [0, 1]]), np.append(values, 0))[0][0]
    return float(usual / np.sqrt(np.clip(intercept, 0.25, 4)))


def _loss_db(size: Floats, gain: float) -> Floats:
    return np.asarray(-20 * np.log10(np.maximum(size / gain, 1e-12)))


def _peak_db(size: Floats, gain: float) -> float:
    return max(0.0, float(-_loss_db(size, gain).min()))


def _first_above(hertz: Floats, values: Floats, level: float) -> float:
    """Where `values` first exceeds `level` on three lines in a row, which ignores outliers."""
    above = np.pad(values > level, (0, 2), mode="edge")
    lasting = np.flatnonzero(above[:-2] & above[1:-1] & above[2:])
    if not len(lasting):
        return math.nan
    around = slice(max(lasting[0] - 1, 0), lasting[0] + 1)
    return float(np.interp(level, values[around], hertz[around]))
