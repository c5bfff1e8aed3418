"""The effects of a real joint, in words."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from seadaq.analysis.findings import Findings
from seadaq.analysis.parameter import Parameter
from seadaq.model.parameters import PARAMETERS, actuator_units
from seadaq.views.text.static import quantity

# The label of each effect, and the key of its size.
_EFFECTS = {
    "gravity": ("gravity", "gravity_torque"),
    "backlash": ("backlash", "backlash"),
    "hardening": ("spring hardening", "hardening"),
    "asymmetry": ("spring asymmetry", "asymmetry"),
    "hysteresis": ("spring hysteresis", "hysteresis"),
    "load_encoder_error": ("load encoder error", "load_encoder_error"),
    "motor_encoder_error": ("motor encoder error", "motor_encoder_error"),
    "encoder_skew": ("encoder skew", "encoder_skew"),
    "gear_friction": ("friction that grows with load", "gear_friction"),
    "load_friction": ("friction at the load", "load_friction"),
}


class DescribedEffect(NamedTuple):
    effect: str
    label: str
    found: Parameter
    unit: str
    torque: float  # the most that it adds at the output, in the recordings

    @property
    def size(self) -> str:
        scale, unit = {"": (100, "%"), "s": (1000, "ms")}.get(self.unit, (1, self.unit))
        margin = self.found.interval[1] - self.found.value
        return quantity(scale * self.found.value, unit, scale * margin)

    def as_json(self) -> dict[str, Any]:
        found = {"value": self.found.value, "std": self.found.std, "unit": self.unit}
        return found | {"interval": self.found.interval, "torque": self.torque}


def effect_of(key: str) -> str:
    return PARAMETERS[key].effect if key in PARAMETERS else key


def unit_of_effect(key: str, signal_units: Mapping[str, str]) -> str:
    return actuator_units(signal_units).get(key, "s" if key == "encoder_skew" else "rad")


def described_effects(findings: Findings) -> Iterator[DescribedEffect]:
    """Those that entered the calibration, with the values that it has."""
    if (effects := findings.effects) is None:
        return
    calibration, units = findings.calibration, findings.bench.units()
    # A measured stiffness may have changed the scale of the torque since the fit.
    scale = findings.bench.actuator.stiffness / effects.plant.stiffness
    for effect, (label, key) in _EFFECTS.items():
        if effect in effects.evidence:
            found = effects.parameters[key]
            if isinstance(std := calibration.uncertainty.get(key), float):
                found = Parameter(calibration.actuator[key], std)
            unit = unit_of_effect(key, units)
            if effect == "load_encoder_error":
                label += f" over {effects.encoder_errors['load'].span:.2g} rad"
            yield DescribedEffect(effect, label, found, unit, scale * effects.costs[effect])
