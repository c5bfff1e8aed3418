"""The sections on the actuator itself."""

import math
from collections.abc import Callable, Iterator, Mapping

import numpy as np

from seadaq.analysis.findings import Findings
from seadaq.analysis.frf.even_grid import Floats
from seadaq.analysis.frf.result import Complexes
from seadaq.analysis.identify.result import Parameter
from seadaq.analysis.static.recordings import spring_units
from seadaq.files.recording.load import Recording
from seadaq.model.efficiency import delivered_torque
from seadaq.model.sampled import sampled_model
from seadaq.model.transfer import criteria, resonances
from seadaq.views.datasheet.blocks import Block, Table, Text, plot
from seadaq.views.datasheet.plots import plot_bode, plot_criteria
from seadaq.views.plots.static import plot_efficiency, plot_spring
from seadaq.views.text.findings import accepted_model, parameter_units
from seadaq.views.text.static import efficiency_figures, polynomial_text, quantity, spring_figures

Recordings = Mapping[str, Recording]

_FREQUENCIES = {
    "resonance_hz": "resonance, load free",
    "compliance_antiresonance_hz": "resonance, load locked",
    "motor_antiresonance_hz": "antiresonance of the motor",
}


def parameters(findings: Findings, recordings: Recordings) -> Iterator[Block]:
    calibration, model = findings.calibration, accepted_model(findings)
    rows = []
    for key, unit in parameter_units(findings.bench).items():
        value, std = calibration.actuator.get(key), calibration.uncertainty.get(key)
        found = model.parameters.get(key) if model else None
        if value is None and found is None:
            continue
        margin = 1.96 * std if isinstance(std, float) else math.nan
        origin = _origin(findings, key)
        if origin == "load cell" and findings.spring is not None:
            margin = findings.spring.stiffness_interval[1] - findings.spring.stiffness
        before = getattr(findings.before.actuator, key)
        shown = quantity(math.nan if value is None else value, "", margin)
        rows.append(
            (key.replace("_", " "), shown, unit, quantity(before) if before else "", origin)
        )
    for key, found in model.frequencies.items() if model else ():
        shown = quantity(found.value, "", found.interval[1] - found.value)
        origin = "identified, undamped" if found.determined else _doubt(found)
        rows.append((_FREQUENCIES[key], shown, "Hz", "", origin))
    if not rows:
        return
    yield Table(rows, ("Parameter", "Value, 95%", "Unit", "Before", "Origin"))
    yield Text(
        "No interval includes an error in the scale of a sensor or in the gear ratio. The delay "
        "comes on top of the hold and of the ticks that a command takes."
    )
    if findings.bench.actuator.torque_reference == "commanded":
        yield Text("The values refer to commanded torque, so they already contain the efficiency.")
    if model is not None:
        yield Text(
            f"The model leaves {model.fit_error:.2%} of the deflection unexplained, and "
            f"{model.validation_error:.2%} on data left out of the fit. That is "
            f"{model.residual_ratio:.1f} times the encoders' noise, and a perfect model gives 1."
        )


def _doubt(found: Parameter) -> str:
    state = "not seen" if math.isnan(found.value) else "not told from 0"
    return f"{state}: try {found.remedy}"


def _origin(findings: Findings, key: str) -> str:
    actuator, spring = findings.bench.actuator, findings.spring
    model = accepted_model(findings)
    found = model.parameters.get(key) if model else None
    if key == "stiffness" and actuator.stiffness_source == "measured":
        by_load_cell = spring and math.isclose(spring.stiffness, actuator.stiffness, rel_tol=1e-6)
        return "load cell" if by_load_cell else "measured earlier"
    if found is not None:
        return "identified" if found.determined else _doubt(found)
    unchanged = getattr(actuator, key) == getattr(findings.before.actuator, key)
    return "earlier calibration" if unchanged else "staircase"


def responses(findings: Findings, recordings: Recordings) -> Iterator[Block]:
    if findings.responses and findings.identification:
        yield Text(
            "The curve of the identified model is linear, so it leaves out Coulomb friction."
        )
    for name, response in findings.responses.items():
        recording = recordings[name]
        assert recording.experiment is not None
        deflection = f"{recording.bench.units()['deflection']}/Nm"
        for frf, output, label, unit in (
            (response.deflection, "deflection", "deflection", deflection),
            (response.motor_speed, "motor_angle", "motor speed", "rad/s/Nm"),
        ):
            figure = plot_bode(frf, unit, _model(findings, recording, output))
            fixture = recording.experiment.fixture
            yield plot(figure, f"{name}: applied torque to {label}, load {fixture}")


def _model(
    findings: Findings, recording: Recording, output: str
) -> Callable[[Floats], Complexes] | None:
    found, efficiency = findings.identification, findings.bench.efficiency
    if found is None or recording.experiment is None:
        return None
    locked, gain = recording.experiment.fixture == "locked", 1.0
    model = sampled_model(
        found.plant, recording.bench.device.rate, locked=locked, delay=found.delay
    )
    if found.torque_reference == "delivered" and efficiency is not None:
        applied = recording["torque_applied"]
        gain = np.polyfit(applied, delivered_torque(efficiency.coefficients, applied), 1)[0]
    derivatives = int(output == "motor_angle")
    return lambda hertz: gain * (2j * np.pi * hertz) ** derivatives * model.response(hertz, output)


def efficiency(findings: Findings, recordings: Recordings) -> Iterator[Block]:
    if (fit := findings.efficiency) is None:
        return
    yield plot(plot_efficiency(fit), "The settled holds, at the motor, with the load locked")
    yield Table(
        [
            ("delivered torque", polynomial_text(fit.coefficients)),
            *efficiency_figures(fit, unit="Nm"),
            ("holds", str(fit.used.sum())),
            ("R²", f"{fit.r_squared:.6f}"),
        ]
    )
    if math.isfinite(fit.friction):
        yield Text(
            "A motor can stop anywhere within its friction, so the friction at rest may be less "
            "than the motor friction that a sweep identifies."
        )


def spring(findings: Findings, recordings: Recordings) -> Iterator[Block]:
    if (fit := findings.spring) is None:
        return
    units = spring_units(findings.bench)
    caption = f"{findings.spring_source}: the load cell, referred to the spring, against deflection"
    yield plot(plot_spring(fit, *units), caption)
    yield Table(spring_figures(fit, *units))


def three_criteria(findings: Findings, recordings: Recordings) -> Iterator[Block]:
    bench = findings.bench
    if not bench.actuator.has_model:
        return
    plant, units = bench.physical_actuator.plant(), bench.units()
    effort, found = units["spring_torque"], criteria(plant)
    meanings = (
        ("force sensitivity", "deflection for an outside load", f"{units['deflection']}/{effort}"),
        ("compliance", "load speed for an outside load", f"{units['load_velocity']}/{effort}"),
        ("transmissibility", "output for a motor torque", f"{effort}/Nm"),
    )
    peak = resonances(plant).resonance_hz
    hertz = np.geomspace(peak / 100, peak * 10, 500)
    curves = {
        f"{name} ({unit})": each.response(hertz)
        for (name, _, unit), each in zip(meanings, found, strict=True)
    }
    measured = "load_inertia" in findings.calibration.actuator
    origin = "the calibrated model" if measured else "the bench file's values, not from measurement"
    yield plot(plot_criteria(hertz, curves), f"With the load free, from {origin}")
    yield Table(
        [
            (name, meaning, quantity(each.dc_gain, unit) if math.isfinite(each.dc_gain) else "∞")
            for (name, meaning, unit), each in zip(meanings, found, strict=True)
        ],
        ("Criterion", "Meaning", "At 0 Hz"),
    )
    yield Text("The values at 0 Hz rest on the dampings, and are no more certain than those.")
