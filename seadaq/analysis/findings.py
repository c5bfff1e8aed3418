"""All that a set of recordings shows of an actuator."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, TypeVar

from seadaq.analysis.control_runs import Rendering, StepResponse, Tracking, Transparency
from seadaq.analysis.frf.estimate import Frf
from seadaq.analysis.identify.result import Identification
from seadaq.analysis.static.efficiency import EfficiencyFit
from seadaq.analysis.static.spring import SpringFit
from seadaq.bench.calibration import Calibration
from seadaq.bench.schema import Bench
from seadaq.errors import SeadaqError

Topic = Literal[
    "recordings",
    "efficiency",
    "spring",
    "parameters",
    "calibration",
    "response",
    "bandwidth",
    "step",
    "transparency",
    "rendering",
]
Found = TypeVar("Found")
_CALIBRATED: dict[Topic, str] = {
    "efficiency": "the efficiency",
    "spring": "the load cell's stiffness",
    "parameters": "the identified model",
}


@dataclass(frozen=True)
class Note:
    topic: Topic
    source: str
    """The recordings that it is about."""
    text: str
    failed: bool = False

    def __str__(self) -> str:
        subject = f"no {self.topic} from {self.source}" if self.failed else self.source
        return f"{subject}: {self.text}" if self.source else self.text


@dataclass(frozen=True)
class PlantResponse:
    """From the applied torque."""

    deflection: Frf
    motor_speed: Frf

    @property
    def warnings(self) -> tuple[str, ...]:
        return self.deflection.warnings


@dataclass
class Findings:
    """The dictionaries go by the name of a recording."""

    written: Bench
    """The bench as its file has it, with no calibration."""
    before: Bench
    """The bench that the first experiment ran with."""
    bench: Bench
    """The same with `calibration` applied."""
    calibration: Calibration
    efficiency: EfficiencyFit | None = None
    spring: SpringFit | None = None
    spring_source: str = ""
    identification: Identification | None = None
    responses: dict[str, PlantResponse] = field(default_factory=dict)
    trackings: dict[str, Tracking] = field(default_factory=dict)
    steps: dict[str, StepResponse] = field(default_factory=dict)
    transparencies: dict[str, Transparency] = field(default_factory=dict)
    renderings: dict[str, Rendering] = field(default_factory=dict)
    notes: list[Note] = field(default_factory=list)
    left_out: dict[Topic, str] = field(default_factory=dict)
    """Why a result that is shown has failed the acceptance test."""

    @property
    def standing_stiffness(self) -> float | None:
        """What the user calls measured, which no load cell replaces."""
        calibrated = self.calibration.actuator.get("stiffness_source") == "measured"
        source = (self.written if calibrated else self.before).actuator.stiffness_source
        return self.before.actuator.stiffness if source == "measured" else None

    def show_spring(self, source: str, fit: SpringFit) -> SpringFit:
        self.spring, self.spring_source = fit, source
        self.left_out.pop("spring", None)
        return fit

    def judge(self, topic: Topic, source: str, objection: str | None) -> bool:
        """Whether the result that is shown is accepted. If it is not, the reason is noted."""
        if objection is None:
            self.left_out.pop(topic, None)
            return True
        self.left_out[topic] = objection
        text = f"{_CALIBRATED[topic]} was left out of the calibration: {objection}"
        self.notes.append(Note(topic, source, text))
        return False

    def leave_out_all(self, objection: str) -> None:
        shown = (self.efficiency, self.spring, self.identification)
        self.left_out |= {
            topic: objection for topic, found in zip(_CALIBRATED, shown, strict=True) if found
        }
        self.notes.append(Note("calibration", "", f"nothing entered the calibration: {objection}"))

    def attempt(self, topic: Topic, source: str, analyse: Callable[[], Found]) -> Found | None:
        """The result, with its warnings noted, or None. No failure may cost the other analyses."""
        try:
            found = analyse()
        except Exception as error:
            self.notes.append(Note(topic, source, reason_for(error), failed=True))
            return None
        self.notes += [Note(topic, source, text) for text in getattr(found, "warnings", ())]
        return found


def reason_for(error: Exception) -> str:
    if isinstance(error, SeadaqError):
        return str(error)
    return f"a fault in seadaq, which is worth reporting ({type(error).__name__}: {error})"
