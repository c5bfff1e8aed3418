"""One signal's samples, with the measures of its smoothness that all the checks share."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from seadaq.arrays import Floats, Indices, Mask

FEWEST_SAMPLES = 24
# A fourth difference has this multiple of the noise, and next to none of a smooth motion.
NOISE_GAIN = 70**0.5
_BLOCK, _CHUNK = 32, 2**14  # a chunk fits the processor's cache
_ROUGH = 5  # standard deviations
_SAMPLED_STRETCHES, _STRETCH = 256, 16
_AROUND, _MOST_JUDGED = 300, 2000


@dataclass(frozen=True, eq=False)
class Trace:
    """Finite values in their order. A long record's statistics come from a sample of it."""

    values: Floats

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def stretches(self) -> Floats:
        """Short runs of samples from all over the record, one in each row."""
        stride = max(_STRETCH // 2, len(self) // _SAMPLED_STRETCHES) | 1
        return sliding_window_view(self.values, min(_STRETCH, len(self)))[::stride].copy()

    @cached_property
    def _sorted(self) -> Floats:
        return np.sort(self.stretches, axis=None)

    @cached_property
    def span(self) -> float:
        """The range of the values, without a few spikes."""
        middles = np.sort(self.stretches, axis=1)[:, self.stretches.shape[1] // 2]
        few = len(self._sorted) // 100
        return float(max(np.ptp(middles), self._sorted[-few - 1] - self._sorted[few]))

    @cached_property
    def count(self) -> float:
        """The sensor's resolution. It is almost 0 if the values are not rounded."""
        levels = np.unique(self._sorted)
        gaps = np.diff(
            levels[1:-1] if len(levels) > 5 else levels
        )  # a limit may lie between counts
        gaps = gaps[gaps > 1e-11 * np.abs(self._sorted[[0, -1]]).max()]
        return float(np.quantile(gaps, 0.1, method="lower")) if len(gaps) else 0.0

    @cached_property
    def noise(self) -> float:
        """The standard deviation of the noise, or 0 if the signal is smooth."""
        rough = np.diff(self.stretches, 4)
        if (varies := rough.any(axis=1)).mean() > 0.1:  # a clipped part has no noise
            rough = rough[varies]
        if not is_noise(rough):
            return 0.0
        return float(1.4826 * np.median(np.abs(rough)) / NOISE_GAIN)

    @cached_property
    def least_change(self) -> float:
        """A smaller fault would do no harm, or may be the rounding of the values."""
        return max(1e-3 * self.span, min(4.5 * self.count, 0.5 * self.span))

    @property
    def _least_jump(self) -> float:
        """In an exact staircase, one count is a whole step."""
        return min(self.least_change, 0.02 * self.span)

    @cached_property
    def crossings(self) -> Indices:
        """The samples that lie across most of the range from the one before."""
        is_fast = np.abs(np.diff(self.stretches)).max(initial=0) > self.span / 2
        if not (is_fast or len(self.jumps) or len(self) < FEWEST_SAMPLES):
            return self.jumps
        return np.flatnonzero(np.abs(np.diff(self.values)) > 0.4 * self.span) + 1

    @cached_property
    def rough(self) -> tuple[Indices, Floats]:
        """The samples that bend far more than those around them, and the noise near each."""
        if len(self) < FEWEST_SAMPLES:
            return np.empty(0, np.intp), np.empty(0)
        means, peaks = _block_roughness(self.values)
        padded = np.pad(means, 2, "reflect") if len(means) > 4 else None
        if padded is None:
            usual = np.full(len(means), 1.2 * np.median(np.abs(np.diff(self.values, 4))))
        else:
            # The quieter of two blocks, since one may hold a spike. The louder of the two sides.
            pairs = np.minimum(padded[:-1], padded[1:])
            usual = np.maximum(pairs[:-3], pairs[3:])
        deviations = np.maximum(1.4 * usual, NOISE_GAIN * self.noise)
        limits = np.maximum(_ROUGH * deviations, self._least_jump)
        blocks = np.flatnonzero(peaks > limits)
        rows = (_BLOCK * blocks[:, None] + np.arange(_BLOCK)).ravel()
        rows = rows[rows < len(self) - 4]
        bends = sliding_window_view(self.values, 5)[rows] @ [1.0, -4, 6, -4, 1]
        rows = rows[np.abs(bends) > limits[rows // _BLOCK]]
        return rows + 2, deviations[rows // _BLOCK] / NOISE_GAIN

    def near_rough(self, before: int, after: int) -> tuple[Indices, Floats]:
        """As `rough`, with the samples on either side."""
        rows, noise = self.rough
        offsets = np.arange(-before, after + 1)
        near, first = np.unique((rows[:, None] + offsets).clip(0, len(self) - 1), return_index=True)
        return near, noise[first // len(offsets)]

    @cached_property
    def jumps(self) -> Indices:
        """The samples that do not continue from the one before."""
        rows, noise = self.near_rough(1, 2)
        before, step, after = (self.step_into(rows + offset) for offset in (-1, 0, 1))
        before, after = np.where(rows > 1, before, after), np.where(rows < len(self) - 1, after, 0)
        excess = np.abs(step - np.clip(step, np.minimum(before, after), np.maximum(before, after)))
        pace = np.maximum(np.abs(before), np.abs(after))
        return rows[excess > np.maximum(np.maximum(8 * noise, 0.5 * pace), self._least_jump)]

    def stand_out(self, rows: Indices, heights: Floats) -> Mask:
        """Whether faults of these heights are large, or far beyond the vibration around them."""
        is_large = heights > 0.1 * self.span
        for k in np.flatnonzero(~is_large)[:_MOST_JUDGED]:
            around = self.values[max(0, rows[k] - _AROUND) : rows[k] + _AROUND]
            is_large[k] = heights[k] > 0.7 * np.quantile(np.abs(np.diff(around, 4)), 0.9)
        return np.asarray(is_large)

    def step_into(self, rows: Indices) -> Floats:
        """The change from the sample before, and 0 past the record's ends."""
        return self.values.take(rows, mode="clip") - self.values.take(rows - 1, mode="clip")

    @cached_property
    def flat_runs(self) -> tuple[Indices, Indices]:
        """The starts and stops of the runs of two or more equal values."""
        same = np.concatenate([[False], self.values[1:] == self.values[:-1], [False]])
        edges = np.flatnonzero(same[1:] != same[:-1])
        return edges[::2], edges[1::2] + 1


def is_noise(bends: Floats) -> bool:
    """Whether fourth differences, a stretch in each row, mostly alternate in sign."""
    products = bends[:, 1:] * bends[:, :-1]
    return bool(np.sum(products < 0) > np.sum(products > 0))


def _block_roughness(values: Floats) -> tuple[Floats, Floats]:
    """The mean and the largest size of the fourth differences in each block."""
    means, peaks = [], []
    for start in range(0, len(values) - 4, _CHUNK):
        chunk = values[start : start + _CHUNK + 4]
        starts = np.arange(0, len(chunk) - 4, _BLOCK)
        if chunk[0] == chunk[-1] and not np.ptp(chunk):  # as most of a command is
            means.append(np.zeros(len(starts)))
            peaks.append(np.zeros(len(starts)))
            continue
        bends = np.abs(np.correlate(chunk, [1.0, -4, 6, -4, 1]))
        means.append(np.add.reduceat(bends, starts) / np.diff(starts, append=len(bends)))
        peaks.append(np.maximum.reduceat(bends, starts))
    return np.concatenate(means), np.concatenate(peaks)


def is_near(rows: Indices, others: Indices, before: Indices | int, after: Indices | int) -> Mask:
    """For each row, whether one of the sorted `others` lies that close before or after it."""
    return np.searchsorted(others, rows + after, "right") > np.searchsorted(others, rows - before)


def typical(values: Floats | Indices) -> float:
    """The median of a sample. That of many equal values is slow to find."""
    sample = np.sort(values[:: (len(values) // 1000) | 1])
    return float(sample[(len(sample) - 1) // 2]) if len(sample) else 0.0
