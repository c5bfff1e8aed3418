"""The `[sensing]` table: the corrections of the two encoders, which a calibration finds."""

import math
from typing import Annotated, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field, model_validator

from seadaq.arrays import Floats
from seadaq.bench.tables.section import Number, Section

MAX_SKEW = 0.01
MAX_ENCODER_ERROR = 0.1
# Of 0.8° once a turn together with 0.3° twice a turn.
_LARGEST_USUAL_ERROR, _STEEPEST_ERROR = math.radians(1.1), 0.025

Skew = Annotated[Number, Field(ge=-MAX_SKEW, le=MAX_SKEW)]
_Harmonic = Annotated[Number, Field(ge=-MAX_ENCODER_ERROR, le=MAX_ENCODER_ERROR)]


def largest_slope_error(travel: float) -> float:
    """By which share an ordinary encoder can misjudge a motion of `travel` rad."""
    return min(_STEEPEST_ERROR, 2 * _LARGEST_USUAL_ERROR / max(travel, 1e-9))


def harmonic_terms(reading: ArrayLike) -> Floats:
    """A row for each of `EncoderError.harmonics`."""
    sine, cosine = np.sin(reading), np.cos(reading)
    return np.array([sine, cosine, 2 * sine * cosine, 1 - 2 * sine**2])


class EncoderError(Section):
    """By how much an encoder reads too high, against its reading: `sign` × its count, in rad."""

    harmonics: Annotated[tuple[_Harmonic, ...], Field(min_length=4, max_length=4)]
    """In rad: the sine and the cosine once a turn, and then twice a turn."""
    range: tuple[Number, Number] = (0.0, math.tau)
    """The readings over which it was measured."""

    @model_validator(mode="after")
    def _check_range(self) -> Self:
        if self.range[0] >= self.range[1]:
            raise ValueError("range should be [lowest, highest] in rad")
        return self

    @property
    def span(self) -> float:
        return min(self.range[1] - self.range[0], math.tau)

    def trend(self) -> tuple[float, float]:
        """The slope of a line through the error, and the share of its variance in that line."""
        readings = self.range[0] + np.linspace(0, self.span, 65)
        covariance = np.cov(readings, self.at(readings))
        slope = covariance[0, 1] / covariance[0, 0]
        return float(slope), float(slope * covariance[0, 1] / (covariance[1, 1] + 1e-300))

    def at(self, reading: ArrayLike) -> Floats:
        """Outside `range`, a straight line joins its two ends: harmonics extrapolate badly."""
        past_start = (np.asarray(reading, dtype=np.float64) - self.range[0]) % math.tau
        inside = self.harmonics @ harmonic_terms(self.range[0] + past_start)
        ends = self.harmonics @ harmonic_terms([self.range[0] + self.span, self.range[0]])
        outside = np.interp(past_start, [self.span, math.tau], ends)
        return np.asarray(np.where(past_start <= self.span, inside, outside))


class Sensing(Section):
    encoder_skew: Skew = 0.0
    """Seconds by which the second encoder's reading is older than the first one's."""
    motor_encoder_error: EncoderError | None = None
    load_encoder_error: EncoderError | None = None
    relaxed_counts: Annotated[tuple[Number, ...], Field(min_length=2, max_length=2)] | None = None
    """The two counts with the spring relaxed, in the centre of its backlash."""

    def error_of(self, place: str) -> EncoderError | None:
        return {"motor": self.motor_encoder_error, "load": self.load_encoder_error}.get(place)
