"""The `[experiments]` tables. Each kind is one subclass of `Experiment`."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import AfterValidator, Field, model_validator

from seadaq.arrays import Floats
from seadaq.bench.tables.section import (
    Integer,
    Name,
    NonNegative,
    Number,
    Positive,
    Section,
    by_kind,
)
from seadaq.model.multisine import design_multisine

MAX_DURATION = 7 * 24 * 3600.0
MAX_TABLE_DURATION, MAX_ENVELOPE_POINTS = 600.0, 256
RING_DOWN_TIME = 0.5
MAX_MOTION_HZ = 500.0

Fixture = Literal["free", "locked", "moved"]
Excite = Literal["motor_torque", "output_torque", "rest_angle"]
Shape = Literal["none", "linear_chirp", "log_chirp", "step", "staircase", "table"]
Duration = Annotated[Positive, Field(le=MAX_DURATION)]
_Share = Annotated[NonNegative, Field(le=1)]


def _check_rising(band: tuple[float, float]) -> tuple[float, float]:
    if band[0] >= band[1]:
        raise ValueError("should be [lowest, highest] in Hz")
    return band


Band = Annotated[tuple[NonNegative, Positive], AfterValidator(_check_rising)]


class LoadMotion(Section):
    """How the simulator moves the load: in a sine, in a sweep, or along a file."""

    amplitude: Number | None = None
    """For a file, the factor on its angles."""
    frequency: Positive | None = None
    band: Band | None = None
    file: str | None = None
    column: str | None = None
    time: str | None = None

    @model_validator(mode="after")
    def _check_one_path(self) -> Self:
        if [self.frequency, self.band, self.file].count(None) != 2:
            raise ValueError("needs one of frequency, band and file")
        if self.file is None and self.amplitude is None:
            raise ValueError("needs an amplitude")
        if self.band and self.band[0] == 0:
            raise ValueError("the band cannot start at 0 Hz")
        if max(self.frequency or 0, *self.band or (0,)) > MAX_MOTION_HZ:
            raise ValueError(f"the load can be moved at up to {MAX_MOTION_HZ:g} Hz")
        return self


@dataclass(frozen=True)
class Wave:
    """One cycle of unit amplitude, in the terms of the tick's signal generator."""

    shape: Shape
    cycle: float  # in seconds
    fade: float = 0.0  # seconds at each end of the cycle, or of each ramp of a staircase
    band: tuple[float, float] = (0.0, 0.0)  # a chirp's first and last frequency, in Hz
    levels: int = 0
    ring_down: float = 0.0  # seconds for which the recording goes on afterwards


class Experiment(Section):
    """The keys that all kinds share, and all that other code asks about a kind."""

    if TYPE_CHECKING:
        kind: str
    fixture: Fixture = "free"
    controller: Name | None = None
    excite: Excite = "motor_torque"
    offset: Number = 0.0
    repeat: Annotated[Integer, Field(ge=1, le=10_000)] = 1
    preview: Annotated[bool, Field(strict=True)] = False
    """Whether the torque loop feeds the derivatives of an `output_torque` forward."""
    motion: LoadMotion | None = None
    note: Annotated[str, Field(max_length=10_000)] = ""

    source: ClassVar[Literal["motor", "load", "none"]] = "motor"
    """What excites the joint. With "none" the motor stays disarmed."""
    spectrum: ClassVar[Literal["broadband", "narrow", "static"]] = "static"
    """Identification needs one broadband recording, and also uses the narrow ones."""
    is_step: ClassVar[bool] = False
    may_be_cyclic: ClassVar[bool] = False
    """Whether its datasheet shows the results by cycle, if it has any."""
    amplitude_is_factor: ClassVar[bool] = False
    keeps_controller: ClassVar[bool] = False
    """Whether it runs under the engaged controller if it names none, and not in open loop."""

    @model_validator(mode="before")
    @classmethod
    def _take_fixture_from_motion(cls, table: Any) -> Any:
        keys = {str(key).lower(): table[key] for key in table} if isinstance(table, dict) else {}
        is_implied = keys.get("motion") is not None and "fixture" not in keys
        return table | {"fixture": "moved"} if is_implied else table

    @model_validator(mode="after")
    def _check_motion(self) -> Self:
        if self.motion and self.fixture != "moved":
            raise ValueError(f'a {self.fixture} load has no motion: write fixture = "moved"')
        return self

    def wave(self, table_duration: float) -> Wave:
        """What the tick plays. `table_duration` is in seconds, if it plays a table."""
        raise NotImplementedError

    def table(self, rate: float) -> Floats | None:
        """For the shape "table": one cycle, sampled at `rate` Hz."""
        return None

    def shortened(self, seconds: float) -> Self:
        """A version of at most about `seconds` that reaches the same peaks, for the precheck."""
        return self

    def frequency_at(self, elapsed: float) -> float | None:
        """For a chirp: the frequency in Hz that it has reached after `elapsed` seconds."""
        return None

    def unfaded_band(self, rate: float) -> tuple[float, float] | None:
        """A chirp's band without its fade-out, where friction and harmonics hide the response."""
        return None

    def period_at(self, rate: float) -> float | None:
        """For a periodic excitation: its period in seconds, when it is played at `rate` Hz."""
        return None

    def band_at(self, rate: float) -> tuple[float, float] | None:
        """The band in Hz in which a frequency response is estimated, if the keys state one."""
        band: tuple[float, float] | None = getattr(self, "band", None)
        return band and (band[0], min(band[1], rate / 2))

    @property
    def moves_load(self) -> bool:
        """Whether the joint's own load turns while the motor's torque is known."""
        return self.source != "none" and self.fixture != "locked"

    @property
    def states_band(self) -> bool:
        return hasattr(self, "band")

    @property
    def highest_frequency(self) -> tuple[str, float] | None:
        """The key and the value that must stay below half the sample rate."""
        return ("band", band[1]) if (band := self.band_at(np.inf)) else None

    @property
    def size(self) -> float:
        """The amplitude, or 0 for a kind that has none."""
        return float(getattr(self, "amplitude", 0.0))

    @property
    def hold_time(self) -> float | None:
        """Seconds of each settled hold, for a kind whose holds give the efficiency."""
        return None

    @property
    def load_motion(self) -> LoadMotion | None:
        return self.motion

    @property
    def tracks_in_motion(self) -> bool:
        """Whether the torque loop also feeds the load's motion forward."""
        return self.preview and self.fixture == "moved"

    @property
    def needs_standstill(self) -> bool:
        """Whether the joint must be at rest before it starts."""
        return self.source == "motor" and self.fixture != "moved"


def _fade(given: float | None, duration: float) -> float:
    return min(given or min(duration / 40, 0.5), duration / 2)


class Chirp(Experiment):
    kind: Literal["chirp"]
    amplitude: Positive
    band: Band
    sweep: Literal["log", "linear"] = "log"
    duration: Duration
    fade: Positive | None = None
    """Seconds over which the amplitude rises at the start and falls at the end."""
    envelope: Annotated[list[tuple[Positive, _Share]], Field(max_length=MAX_ENVELOPE_POINTS)] = (
        Field(default=[])
    )
    """Pairs of a frequency in Hz and the share of `amplitude` there."""
    spectrum = "broadband"

    @model_validator(mode="after")
    def _check_log_start(self) -> Self:
        if self.sweep == "log" and self.band[0] == 0:
            raise ValueError('a log sweep cannot start at 0 Hz: raise band, or use "linear"')
        return self

    @model_validator(mode="after")
    def _check_envelope(self) -> Self:
        if any(before[0] >= after[0] for before, after in pairwise(self.envelope)):
            raise ValueError("the frequencies of the envelope must rise")
        if self.envelope and self.duration > MAX_TABLE_DURATION:
            raise ValueError(f"with an envelope, the duration is at most {MAX_TABLE_DURATION:g} s")
        return self

    def wave(self, table_duration: float) -> Wave:
        shape: Shape = "log_chirp" if self.sweep == "log" else "linear_chirp"
        if self.envelope:
            return Wave("table", table_duration, self._fade_time, ring_down=RING_DOWN_TIME)
        return Wave(shape, self.duration, self._fade_time, self.band, ring_down=RING_DOWN_TIME)

    def table(self, rate: float) -> Floats | None:
        if not self.envelope:
            return None
        time, (low, high) = np.arange(max(1, round(self.duration * rate))) / rate, self.band
        if self.sweep == "log":
            growth = math.log(high / low) / self.duration
            hertz, turns = low * np.exp(growth * time), low * np.expm1(growth * time) / growth
        else:
            hertz = low + (high - low) * time / self.duration
            turns = (low + hertz) / 2 * time
        return np.asarray(np.interp(hertz, *np.transpose(self.envelope)) * np.sin(math.tau * turns))

    @property
    def _fade_time(self) -> float:
        return _fade(self.fade, self.duration)

    def shortened(self, seconds: float) -> Self:
        if self.envelope:
            return self
        return self.model_copy(update={"duration": min(self.duration, seconds)})

    def frequency_at(self, elapsed: float) -> float:
        return self._frequency_at_share(min(elapsed / self.duration, 1))

    def unfaded_band(self, rate: float) -> tuple[float, float]:
        share = 1 - min(self.fade / self.duration if self.fade else 0.025, 0.25)
        return self.band[0], min(self._frequency_at_share(share), rate / 2)

    def _frequency_at_share(self, share: float) -> float:
        low, high = self.band
        return low * (high / low) ** share if self.sweep == "log" else low + (high - low) * share


class Sine(Experiment):
    kind: Literal["sine"]
    amplitude: Positive
    frequency: Positive
    duration: Duration
    fade: Positive | None = None
    preview: Annotated[bool, Field(strict=True)] = True
    spectrum = "narrow"
    may_be_cyclic = True

    def wave(self, table_duration: float) -> Wave:
        band = (self.frequency, self.frequency)
        return Wave("linear_chirp", self.duration, _fade(self.fade, self.duration), band)

    def period_at(self, rate: float) -> float:
        return 1 / self.frequency

    @property
    def highest_frequency(self) -> tuple[str, float]:
        return "frequency", self.frequency


class Step(Experiment):
    kind: Literal["step"]
    amplitude: Number
    duration: Duration
    spectrum = "narrow"
    is_step = True

    def wave(self, table_duration: float) -> Wave:
        return Wave("step", 2 * self.duration)


class Staircase(Experiment):
    kind: Literal["staircase"]
    fixture: Fixture = "locked"
    amplitude: Positive
    levels: Annotated[Integer, Field(ge=1, le=1000)] = 5
    hold: Duration = 2.0
    ramp: Annotated[Duration, Field(ge=0.25)] = 0.5

    def wave(self, table_duration: float) -> Wave:
        cycle = 4 * self.levels * (self.ramp + self.hold)
        return Wave("staircase", cycle, self.ramp, levels=self.levels)

    def shortened(self, seconds: float) -> Self:
        return self.model_copy(update={"hold": min(self.hold, seconds / (4 * self.levels))})

    @property
    def hold_time(self) -> float:
        return self.hold


class Multisine(Experiment):
    kind: Literal["multisine"]
    amplitude: Positive
    """The peak."""
    band: Band
    period: Annotated[Positive, Field(le=100.0)] = 2.0
    duration: Duration
    lines: Literal["odd", "all"] = "odd"
    """With "odd", the lines left empty show the actuator's nonlinear distortion."""
    seed: Annotated[Integer, Field(ge=0)] = 0
    spectrum = "broadband"

    def wave(self, table_duration: float) -> Wave:
        periods = max(1, round(self.duration / table_duration))
        return Wave("table", periods * table_duration, table_duration / 2)

    def table(self, rate: float) -> Floats:
        return design_multisine(self.band, self.period, rate, lines=self.lines, seed=self.seed)

    def period_at(self, rate: float) -> float:
        return round(self.period * rate) / rate


class Traverse(Experiment):
    """Moves a virtual spring's rest smoothly to each end of `range`, and back to the start."""

    kind: Literal["traverse"]
    excite: Excite = "rest_angle"
    range: tuple[Annotated[Number, Field(le=0)], NonNegative]
    duration: Annotated[Positive, Field(le=MAX_TABLE_DURATION)]
    amplitude: Positive = 1.0  # the factor on `range`
    mass: NonNegative | None = None
    """In kg: a known weight on the load, from which the torque gets its scale."""
    arm: Positive | None = None
    """In m, from the axis to that weight. A linear output has none."""
    amplitude_is_factor = True

    def wave(self, table_duration: float) -> Wave:
        return Wave("table", table_duration)

    def table(self, rate: float) -> Floats:
        low, high = self.range
        points = np.array([0, high, low, 0])
        # With these times, each half cosine has the same peak acceleration.
        times = np.append(0, np.cumsum(np.sqrt(np.abs(np.diff(points)) + 1e-12)))
        shares = np.linspace(0, 1, max(2, round(self.duration * rate)), endpoint=False)
        leg, part = np.divmod(np.interp(shares, times / times[-1], range(4)), 1)
        start, end = points[leg.astype(int)], points[leg.astype(int) + 1]
        return np.asarray(start + (end - start) * (1 - np.cos(math.pi * part)) / 2)

    @property
    def moves_load(self) -> bool:
        return super().moves_load and self.mass is None


class Waveform(Experiment):
    """Plays a table from a file, which `files.waveform` reads."""

    kind: Literal["file"]
    file: str
    column: str | None = None
    time: str | None = None
    amplitude: Number = 1.0  # the factor on the file's values
    preview: Annotated[bool, Field(strict=True)] = True
    spectrum = "broadband"
    may_be_cyclic = True
    amplitude_is_factor = True

    def wave(self, table_duration: float) -> Wave:
        return Wave("table", table_duration, ring_down=RING_DOWN_TIME)

    @property
    def load_motion(self) -> LoadMotion | None:
        if self.motion and self.motion.file == self.file and self.motion.time is None:
            return self.motion.model_copy(update={"time": self.time})
        return self.motion


class Observe(Experiment):
    """Records with the motor disarmed."""

    kind: Literal["observe"]
    duration: Duration
    source = "none"

    def wave(self, table_duration: float) -> Wave:
        return Wave("none", self.duration)


class Backdrive(Experiment):
    """Records, armed and unexcited, while the operator or the simulator moves the load."""

    kind: Literal["backdrive"]
    fixture: Fixture = "moved"
    amplitude: Positive = 0.5  # of the load's motion
    frequency: Positive = 1.0
    duration: Duration
    source = "load"

    def wave(self, table_duration: float) -> Wave:
        return Wave("none", self.duration)

    @property
    def load_motion(self) -> LoadMotion:
        keys = {"amplitude": self.amplitude, "frequency": self.frequency}
        return self.motion or LoadMotion.model_construct(None, **keys)


class Hold(Experiment):
    """Records, armed and unexcited, what the controller or a script's law does."""

    kind: Literal["hold"]
    excite: Excite = "output_torque"
    duration: Duration
    keeps_controller = True

    def wave(self, table_duration: float) -> Wave:
        return Wave("none", self.duration)

    @property
    def needs_standstill(self) -> bool:
        return False


if TYPE_CHECKING:
    AnyExperiment = Experiment
else:
    AnyExperiment = by_kind(*Experiment.__subclasses__())
