"""An identification as text."""

import math
from collections.abc import Mapping

from seadaq.analysis.identify.result import Identification, Parameter
from seadaq.bench.signals import signal_units
from seadaq.model.parameters import actuator_units

_FREQUENCY_LABELS = {
    "resonance_hz": "resonance",
    "compliance_antiresonance_hz": "locked resonance",
    "motor_antiresonance_hz": "motor antiresonance",
}


def describe_identification(found: Identification, units: Mapping[str, str] | None = None) -> str:
    unit_of = actuator_units(units or signal_units())
    lines = [f"{'':20} {'value':>11} {'± (95%)':>9}"]
    lines += [_line(key, parameter, unit_of[key]) for key, parameter in found.parameters.items()]
    lines += [
        _line(_FREQUENCY_LABELS[key], frequency, "Hz")
        for key, frequency in found.frequencies.items()
        if frequency.determined
    ]
    scale = {
        "delivered": "the values are physical",
        "commanded": "the values are in the command's unit, and contain the efficiency",
    }
    lines += [
        f"torque reference: {found.torque_reference} ({scale[found.torque_reference]})",
        f"residual: {found.residual_ratio:.3g} times the encoders' noise; {found.fit_error:.2%} of "
        f"the deflection, and {found.validation_error:.2%} on data left out of the fit",
    ]
    return "\n".join(lines)


def _line(label: str, parameter: Parameter, unit: str) -> str:
    if math.isnan(parameter.value):
        return f"{label:20} {'not seen':>11} {'':9}  needs {parameter.remedy}"
    half_width = parameter.interval[1] - parameter.value
    line = f"{label:20} {parameter.value:11.5g} {half_width:9.2g}  {unit}"
    return line if parameter.determined else f"{line}, not determined: needs {parameter.remedy}"
