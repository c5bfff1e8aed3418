"""A log after screening, and its signals on common rows."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from seadaq.analysis.screening.flaw import Flaw, Kind
from seadaq.arrays import Floats, Indices, Mask

# In a slow signal's own steps. It is not interpolated over a longer hole.
_LONGEST_HOLE = 3.5


@dataclass(frozen=True, eq=False)
class Screened:
    time: Floats | None
    signals: dict[str, Floats]
    """NaN where a value is missing or was left out."""
    rows: Indices | None
    """The file's row of each sample, unless they are the same."""
    commands: frozenset[str]
    slow: frozenset[str]
    """The signals that have a rate of their own, and so no value in many samples."""
    breaks: Indices
    """The samples that were left out or follow a cut. Nothing may be interpolated across them."""
    flaws: tuple[Flaw, ...]

    def __len__(self) -> int:
        return len(next(iter(self.signals.values())))

    @property
    def warnings(self) -> list[str]:
        return [str(flaw) for flaw in self.flaws]

    @property
    def file_rows(self) -> Indices:
        return np.arange(len(self)) if self.rows is None else self.rows

    @property
    def whole(self) -> Mask:
        """Whether each sample has a value of every signal."""
        return np.asarray(np.logical_and.reduce([np.isfinite(v) for v in self.signals.values()]))

    @property
    def sparsest(self) -> str:
        return min(self.signals, key=lambda name: np.count_nonzero(np.isfinite(self.signals[name])))

    def rows_with(self, kind: Kind) -> Mask:
        """Whether each sample has a flaw of that kind."""
        flawed = [flaw.rows for flaw in self.flaws if flaw.kind == kind]
        return (
            np.isin(self.file_rows, np.concatenate(flawed)) if flawed else np.zeros(len(self), bool)
        )

    def own_step(self, name: str) -> float:
        """The usual time between the values of a signal, or the number of rows if there is none."""
        return float(np.quantile(np.diff(self._axis()[np.isfinite(self.signals[name])]), 0.8))

    def aligned_to(self, base: str, *, smooth: bool = False) -> "Screened":
        """At the samples of `base`. A slow command holds its value, and the rest is interpolated.

        `smooth` takes a spline, which is right for an oscillation but rings after a step.
        """
        if not self.slow:
            return self
        is_kept = np.isfinite(self.signals[base]) | (base not in self.slow)
        is_kept[self.breaks] |= not smooth
        kept = np.flatnonzero(is_kept)
        axis, signals = self._axis(), {}
        for name, values in self.signals.items():
            own = np.flatnonzero(np.isfinite(values))
            own = own[np.diff(axis[own], prepend=-np.inf) > 0]
            if name == base or name not in self.slow or len(own) < 2:
                signals[name] = values[kept]
            elif name in self.commands and not smooth:
                latest = np.searchsorted(axis[own], axis[kept], "right") - 1
                signals[name] = np.where(latest >= 0, values[own[latest]], np.nan)
            else:
                signals[name] = _interpolated(axis[own], values[own], axis[kept], smooth)
        return replace(
            self,
            time=None if self.time is None else self.time[kept],
            signals=signals,
            rows=self.file_rows[kept],
            slow=frozenset(),
            breaks=np.unique(np.searchsorted(kept, self.breaks).clip(max=len(kept) - 1)),
        )

    def _axis(self) -> Floats:
        return np.arange(len(self), dtype=np.float64) if self.time is None else self.time


def _interpolated(times: Floats, values: Floats, wanted: Floats, smooth: bool) -> Floats:
    spans = np.diff(times)
    step = np.median(spans)
    edges = [
        0,
        *(np.flatnonzero(spans > max(_LONGEST_HOLE * step, 2 * np.quantile(spans, 0.9))) + 1),
        len(times),
    ]
    result = np.full(len(wanted), np.nan)
    for start, stop in pairwise(edges):
        own, known = times[start:stop] - times[0], values[start:stop]
        inside = slice(
            *np.searchsorted(wanted, [times[start], np.nextafter(times[stop - 1], np.inf)])
        )
        # A spline through samples that nearly coincide would multiply their noise.
        if smooth and stop - start > 6 and spans[start : stop - 1].min() > 0.15 * step:
            from scipy.interpolate import make_interp_spline  # slow to import

            result[inside] = make_interp_spline(
                own, known, k=5 if np.ptp(spans[start : stop - 1]) < step else 3
            )(wanted[inside] - times[0])
        else:
            result[inside] = np.interp(wanted[inside] - times[0], own, known)
    return result
