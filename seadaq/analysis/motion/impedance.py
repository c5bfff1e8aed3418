"""The output impedance against frequency, from a recording in which the load is moved."""

from dataclasses import dataclass

import numpy as np

from seadaq.analysis.measurement import Measurement
from seadaq.analysis.motion.signals import is_moving, load_angle, output_torque
from seadaq.analysis.static.recordings import driven
from seadaq.arrays import Complexes, Floats, Rows
from seadaq.bench.schema import Bench
from seadaq.errors import AnalysisError

_BANDS_PER_OCTAVE = 4
_FEWEST_CYCLES = 2
_LEAST_POWER = 0.1  # of the speed, as a share of the strongest band's
_TAPER = 0.3
_LOBE = 5  # lines over which the window spreads a sine, and so the narrowest band
_SWEPT = 5  # the ratio of the highest frequency to the lowest


@dataclass(frozen=True)
class Impedance:
    """One point for each band in which the load has moved."""

    signal: str
    frequency: Floats
    impedance: Complexes
    """The torque that resists the motion, over the load's speed."""
    coherence: Floats
    std: Floats
    """The rms of the complex error, from the torque that the motion does not explain."""

    @property
    def stiffness(self) -> Floats:
        """Negative where the joint feels like an inertia."""
        return np.asarray(-2 * np.pi * self.frequency * self.impedance.imag)

    @property
    def usual_line(self) -> int:
        """The one nearest to 1 Hz, at which a table states the impedance."""
        return int(np.argmin(np.abs(np.log(self.frequency))))

    def magnitude_at(self, line: int, unit: str) -> Measurement:
        margin = 1.96 / np.sqrt(2) * self.std[line]
        return Measurement.with_margin(abs(self.impedance[line]), unit, margin)

    @property
    def is_swept(self) -> bool:
        return bool(self.frequency[-1] > _SWEPT * self.frequency[0])


def impedance_of_run(rows: Rows, bench: Bench) -> Impedance:
    from scipy.signal.windows import tukey

    rows, rate = driven(rows), bench.device.rate
    if len(rows) < 20 or not is_moving(rows, bench):
        raise AnalysisError("the load hardly moved: swing it back and forth during a backdrive")
    signal, torque = output_torque(rows)
    time = np.arange(rows["time"][0], rows["time"][-1], 1 / rate)
    window = tukey(len(time), _TAPER)
    even = (np.interp(time, rows["time"], each) for each in (load_angle(rows, bench), -torque))
    angle, resisting = (
        np.fft.rfft(window * (each - np.average(each, weights=window)))[_FEWEST_CYCLES:]
        for each in even
    )
    frequency = np.fft.rfftfreq(len(time), 1 / rate)[_FEWEST_CYCLES:]
    power = np.abs(angle) ** 2
    # The bands are centred on the strongest line, so that a single sine gives one point.
    band = np.cumsum(np.minimum(_BANDS_PER_OCTAVE * np.gradient(np.log2(frequency)), 1 / _LOBE))
    starts = np.unique(np.rint(band - band[power.argmax()]), return_index=True)[1]
    moved, felt, shared, moment = (
        np.add.reduceat(each, starts)
        for each in (power, np.abs(resisting) ** 2, resisting * angle.conj(), power * frequency)
    )
    centre, widths = moment / moved, np.diff(starts, append=len(power))
    speed, noise = moved * centre**2, np.median(power[len(power) // 2 :])
    speed[moved < 100 * noise * widths] = 0
    if not speed.any():
        raise AnalysisError("the load's motion is lost in the encoder's noise: move it further")
    kept = speed > _LEAST_POWER * speed.max()
    impedance = shared / moved / (2j * np.pi * centre)
    coherence = np.abs(shared) ** 2 / np.maximum(moved * felt, 1e-300)
    unexplained = np.maximum(1 - coherence, 0) * felt / np.maximum(widths - 1, 1)
    std = np.sqrt(unexplained / moved) / (2 * np.pi * centre)
    return Impedance(signal, centre[kept], impedance[kept], coherence[kept], std[kept])
