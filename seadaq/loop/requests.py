"""What Python can ask of the tick."""

from dataclasses import dataclass
from typing import Self

from seadaq.bench.schema import Bench
from seadaq.bench.tables.experiments import Excite, Experiment, Fixture
from seadaq.loop.excitation import Excitation
from seadaq.loop.settings import tick_settings
from seadaq.loop.thresholds import Struct
from seadaq.model.stable_region import StableRegion


@dataclass(frozen=True)
class LoopRequest:
    """`Tick.submit` copies it whole, so the tick never sees half of a change."""

    job: str
    settings: Struct | None = None
    excitation: Excitation | None = None
    fixture: Fixture = "moved"
    disarmed: bool = False
    force: bool = False
    excite: Excite = "motor_torque"
    value: float = 0.0
    lease: float = 0.0

    @classmethod
    def zero(cls, force: bool = False) -> Self:
        """Wait for standstill and take the mean readings as zero, unless the spring is loaded."""
        return cls("zero", force=force)

    @classmethod
    def arm(cls, bench: Bench, controller: str | None, region: StableRegion | None = None) -> Self:
        """Enable the motor and fade in the named controller, or none."""
        return cls("arm", tick_settings(bench, controller, region))

    @classmethod
    def engage(
        cls, bench: Bench, controller: str | None, region: StableRegion | None = None
    ) -> Self:
        """While armed, fade to another controller, anchored where the actuator is."""
        return cls("engage", tick_settings(bench, controller, region))

    @classmethod
    def change(
        cls, bench: Bench, controller: str | None, region: StableRegion | None = None
    ) -> Self:
        """Fade to new values of the same controller, keeping its anchor."""
        return cls("change", tick_settings(bench, controller, region))

    @classmethod
    def settle(cls) -> Self:
        """Wait for standstill."""
        return cls("settle")

    @classmethod
    def wait(cls) -> Self:
        """Let a moment of the device's time pass."""
        return cls("wait")

    @classmethod
    def play(cls, excitation: Excitation, experiment: Experiment, law_lease: float = 0.0) -> Self:
        """With a `law_lease`, a script's law must answer a row within so many seconds."""
        disarmed = experiment.source == "none"
        return cls("play", None, excitation, experiment.fixture, disarmed, lease=law_lease)

    @classmethod
    def set_point(cls, excite: Excite, value: float, lease: float) -> Self:
        """Hold `value` as the excitation, and stop unless another comes within `lease` seconds."""
        return cls("set_point", excite=excite, value=value, lease=lease)

    @classmethod
    def reset(cls) -> Self:
        """Clear a latched fault, on the device too."""
        return cls("reset")
