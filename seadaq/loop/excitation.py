"""An experiment's waveform with its preload and release, for cext/control/excitation.pxd."""

import math
from itertools import accumulate

import numpy as np
from numpy.typing import ArrayLike

from seadaq._cext.core import SHAPES, TARGETS
from seadaq.bench.tables.experiments import Experiment

PRELOAD_TIME, LEAD_TIME, RELEASE_TIME = 1.0, 0.1, 0.5


class Excitation:
    """A wave of the shape "table" needs its `table`, which is sampled at `rate` Hz."""

    def __init__(
        self,
        experiment: Experiment,
        rate: float,
        table: ArrayLike | None = None,
        *,
        has_law: bool = False,
    ) -> None:
        self._table = np.ascontiguousarray([0.0] if table is None else table, dtype=np.float64)
        wave = experiment.wave(len(self._table) / rate)
        self.cycle = wave.cycle
        low, high = wave.band
        is_step, is_preloaded = wave.shape == "step", experiment.offset != 0
        phases = (
            0.0,
            PRELOAD_TIME * is_preloaded,
            LEAD_TIME * (wave.shape != "none"),
            wave.cycle * experiment.repeat - wave.cycle / 2 * is_step,
            wave.ring_down,
            RELEASE_TIME * (is_preloaded or is_step or has_law),
        )
        ends = [*accumulate(phases)]
        _, preloaded_at, self.starts_at, _, recorded_until, self.total_duration = ends
        self.duration = recorded_until - preloaded_at
        """Seconds that are recorded. `total_duration` adds the preload and the release."""
        self.wave = {
            "shape": SHAPES[wave.shape],
            "target": TARGETS[experiment.excite],
            "is_previewed": experiment.preview and experiment.excite == "output_torque",
            "tracks_in_motion": experiment.tracks_in_motion,
            "amplitude": experiment.size,
            "offset": experiment.offset,
            "cycle": wave.cycle,
            "fade": wave.fade,
            "start_hz": low,
            "sweep": (math.log(high / low) if wave.shape == "log_chirp" else high - low)
            / wave.cycle,
            "release_time": RELEASE_TIME,
            "levels": wave.levels,
            "table": self._table.ctypes.data,
            "table_length": len(self._table),
            "table_rate": rate,
            "ends": ends,
            "epsilon": 1e-7,
        }
