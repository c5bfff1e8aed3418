"""What the equations of motion give."""

from dataclasses import dataclass

from seadaq.analysis.parameter import Parameter
from seadaq.arrays import Floats
from seadaq.bench.tables.sensing import EncoderError
from seadaq.model.plant import Plant


@dataclass(frozen=True)
class Evidence:
    """The torque at the output that is left unexplained without one effect, and that effect's."""

    against: str  # the signal in `position`
    position: Floats
    unexplained: Floats
    modelled: Floats
    cost: float
    """The largest torque that the effect adds in the records."""


@dataclass(frozen=True)
class Effects:
    parameters: dict[str, Parameter]
    """The model's values and frequencies, and the size of each effect that was admitted."""
    plant: Plant
    examined: frozenset[str]
    """The effects that the records could have shown."""
    evidence: dict[str, Evidence]
    """For each effect that was admitted."""
    encoder_errors: dict[str, EncoderError]
    """By the encoder's place."""
    relaxed_angles: tuple[float, float]
    """The encoders' angles at which the spring is relaxed, with the load at its zero."""
    reading_ranges: dict[str, tuple[float, float]]
    sliding: Floats
    """See `sliding_torques`."""
    has_load_cell: bool
    shows_whole_loop: bool
    gain_error: float
    """The largest share by which a record's torque had to differ from the expected one."""
    residual_ratio: float
    fit_error: float
    validation_error: float

    @property
    def load_travel(self) -> float:
        low, high = self.reading_ranges.get("load", (0.0, 0.0))
        return high - low

    @property
    def ratio_like_error(self) -> float:
        """The slope of the load encoder's error, if it is as straight as a wrong gear ratio's."""
        error = self.encoder_errors.get("load")
        slope, straightness = error.trend() if error else (0.0, 0.0)
        return slope if straightness > 0.99 else 0.0

    @property
    def costs(self) -> dict[str, float]:
        return {effect: evidence.cost for effect, evidence in self.evidence.items()}
