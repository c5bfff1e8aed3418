"""The latest rows, in fixed memory, and their decimation to the screen's resolution."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from seadaq.arrays import Floats, Mask, Rows

# In ticks. A longer step in time is a gap, and no line is drawn across it.
_MAX_JOINED_TICKS = 8.5


class Line(NamedTuple):
    time: Floats
    values: NDArray[np.float32]
    joined: Mask  # whether a line runs from each point to the next


class Traces:
    """Keeps at least the last `capacity` rows of the signals `names`."""

    def __init__(self, names: Sequence[str], capacity: int, rate: float) -> None:
        self.seen: set[str] = set()  # the signals that have had a value
        self.rows = 0  # how many were ever added
        self._capacity, self._tick = capacity, 1 / rate
        # With the spare eighth, the rows seldom have to be moved to the front.
        self._time = np.full(capacity + capacity // 8 + 1, np.nan)
        self._values = {name: np.full(len(self._time), np.nan, np.float32) for name in names}
        self._size = 0
        self._device_time, self._offset = -np.inf, 0.0

    @property
    def extent(self) -> tuple[float, float]:
        """The first and last time. It is device time, made monotonic across a restart."""
        return (self._time[0], self._time[self._size - 1]) if self._size else (0.0, 0.0)

    def add(self, rows: Rows) -> None:
        self.rows += len(rows)
        rows = rows[-self._capacity :]
        if not len(rows):
            return
        if self._size + len(rows) > len(self._time):
            kept = self._capacity - len(rows)
            for column in (self._time, *self._values.values()):
                column[:kept] = column[self._size - kept : self._size]
            self._size = kept
        place = slice(self._size, self._size + len(rows))
        steps = np.diff(rows["time"], prepend=self._device_time)
        pause = 2 * _MAX_JOINED_TICKS * self._tick
        offsets = self._offset + np.cumsum(np.where(steps < 0, pause - steps, 0))
        self._time[place] = rows["time"] + offsets
        self._device_time, self._offset, self._size = rows["time"][-1], offsets[-1], place.stop
        for name, column in self._values.items():
            column[place] = rows[name]
            if name not in self.seen and not np.isnan(column[place]).all():
                self.seen.add(name)

    def latest(self, name: str) -> float:
        return float(self._values[name][self._size - 1])

    def line(self, name: str, start: float, end: float, columns: int) -> Line:
        """The lowest and highest value in each of about `columns` steps, so no spike is lost."""
        shown, width = self._between(start, end, columns)
        time, values = self._time[shown], self._values[name][shown]
        is_decimated = width > 2
        if is_decimated:
            # Columns that keep their rows from frame to frame do not flicker as they scroll.
            first = -(self.rows - self._size + shown.start) % width
            starts = np.arange(first - width if first else 0, len(time), width).clip(0)
            lowest, highest = np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)
            ends = np.append(starts[1:], len(time)) - 1
            falling = values[ends] < values[starts]
            pairs = np.where(falling, [highest, lowest], [lowest, highest])
            time, values = np.column_stack([time[starts], time[ends]]).ravel(), pairs.T.ravel()
        known = np.isfinite(values)
        joined = np.zeros(len(time), bool)
        joined[:-1] = known[:-1] & known[1:]
        near = np.diff(time) < _MAX_JOINED_TICKS * self._tick
        if is_decimated:
            # Across a gap a column shows its two extremes as dots, and otherwise as a line.
            near[::2] = np.diff(time)[::2] < (2 * width + _MAX_JOINED_TICKS) * self._tick
        joined[:-1] &= near
        return Line(time, values, joined)

    def points(
        self, x: str, y: str, start: float, end: float, count: int
    ) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """About `count` rows, among them those at which either signal has an extreme."""
        shown, width = self._between(start, end, count // 5)
        both = np.array([self._values[x][shown], self._values[y][shown]])
        whole = both.shape[1] // width * width
        if width > 5:
            blocks = np.nan_to_num(both[:, :whole]).reshape(2, -1, width)
            starts = np.arange(0, whole, width)
            extremes = np.vstack([blocks.argmin(axis=2), blocks.argmax(axis=2)]) + starts
            rest = np.arange(whole, both.shape[1], width // 5)
            both = both[:, np.concatenate([extremes.ravel(), starts, rest])]
        both = both[:, np.isfinite(both).all(axis=0)]
        return both[0], both[1]

    def _between(self, start: float, end: float, steps: int) -> tuple[slice, int]:
        """The rows from just before `start` to just after `end`, and how many make one step."""
        first, last = map(int, np.searchsorted(self._time[: self._size], [start, end]))
        shown = slice(max(first - 1, 0), min(last + 1, self._size))
        rows = min((end - start) / self._tick, self._capacity)
        return shown, max(round(rows / max(steps, 1)), 1)
