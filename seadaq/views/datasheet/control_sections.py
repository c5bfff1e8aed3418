"""The sections on how well the controllers did."""

import math
from collections.abc import Iterator

from seadaq.analysis.findings import Findings
from seadaq.files.recording.load import Recording
from seadaq.views.datasheet.actuator_sections import Recordings
from seadaq.views.datasheet.blocks import Block, Table, Text, plot
from seadaq.views.datasheet.plots import plot_renderings, plot_trackings, plot_transparencies
from seadaq.views.plots.static import plot_step
from seadaq.views.text.findings import amplitude_of, bandwidth_text, output_stiffness_unit
from seadaq.views.text.static import percentage, quantity, step_figures


def controller_of(recording: Recording) -> str:
    name = recording.experiment.controller if recording.experiment else None
    if name is None:
        return "none"
    return f"{name}, with the torque loop" if recording.bench.torque_loop else name


def _words(signal: str, findings: Findings) -> str:
    words = signal.replace("_", " ")
    if findings.bench.actuator.output == "linear":
        return words.replace("torque", "force").replace("angle", "position")
    return words


def bandwidth(findings: Findings, recordings: Recordings) -> Iterator[Block]:
    if not findings.trackings:
        return
    rows = [
        (
            name,
            controller_of(recordings[name]),
            amplitude_of(recordings[name]),
            _words(each.signal, findings),
            bandwidth_text(each),
            "beyond the sweep" if math.isnan(lag) else f"{lag:.3g} Hz",
            f"{each.bandwidth.peak_db:.1f} dB",
            percentage(each.saturated),
        )
        for name, each in findings.trackings.items()
        for lag in [each.bandwidth.phase_bandwidth_hz]
    ]
    labels = ("Experiment", "Controller", "Amplitude", "Sensor", "−3 dB", "−90°", "Peak")
    yield Table(rows, (*labels, "At the limit"))
    yield plot(plot_trackings(findings.trackings), "Measured over requested; dots mark −3 dB")


def steps(findings: Findings, recordings: Recordings) -> Iterator[Block]:
    for name, step in findings.steps.items():
        recording = recordings[name]
        unit = recording.units[step.signal]
        label = f"{_words(step.signal, findings)} ({unit})"
        stepped = _words(recording.experiment.excite, findings) if recording.experiment else ""
        caption = f"{name}: a step of {amplitude_of(recording)} in the {stepped}"
        yield plot(plot_step(step.metrics, label, step.requested), caption)
        rows = [("controller", controller_of(recording)), *step_figures(step.metrics, unit)]
        if math.isfinite(step.static_error):
            rows.append(("requested", quantity(step.requested, unit)))
            margin = step.metrics.final_margin / abs(step.requested - step.metrics.initial)
            rows.append(("static error", f"{step.static_error:+.2%} ± {margin:.2%}"))
        yield Table(rows)


def transparency(findings: Findings, recordings: Recordings) -> Iterator[Block]:
    moves, units = findings.transparencies, findings.bench.units()
    if not moves:
        return
    position, effort = units["load_angle"], units["spring_torque"]
    unpowered = [each for name, each in moves.items() if controller_of(recordings[name]) == "none"]
    rows = []
    for name, each in moves.items():
        alike = [
            other.rms
            for other in unpowered
            if math.isclose(other.amplitude, each.amplitude, rel_tol=0.2)
            and math.isclose(other.frequency, each.frequency, rel_tol=0.2)
        ]
        rows.append(
            (
                name,
                controller_of(recordings[name]),
                f"±{each.amplitude:.2g} {position} at {each.frequency:.2g} Hz",
                _words(each.signal, findings),
                quantity(each.rms, effort, digits=3),
                quantity(each.peak, effort, digits=3),
                percentage(each.rms / alike[-1] if alike else math.nan),
            )
        )
    labels = ("Experiment", "Controller", "Motion", "Sensor", "RMS", "Peak", "Of unpowered")
    yield Table(rows, labels)
    caption = "What it takes to move the load; an ideal actuator stays at 0"
    yield plot(plot_transparencies(moves, position, effort), caption)
    yield Text(
        "The curves are averaged over a hundredth of a swing. The figures include what is then "
        "left of the sensor's noise, and any faster buzz that can be told from that noise."
    )
    if not unpowered:
        yield Text("To compare with the unpowered actuator, add a backdrive with no controller.")


def rendered_stiffness(findings: Findings, recordings: Recordings) -> Iterator[Block]:
    if not findings.renderings:
        return
    unit, units = output_stiffness_unit(findings.bench), findings.bench.units()
    rows = [
        (
            name,
            controller_of(recordings[name]),
            _words(each.signal, findings),
            quantity(each.requested, unit),
            quantity(each.rendered, unit),
            f"{each.rendered / each.requested - 1:+.1%}" if each.requested else "",
        )
        for name, each in findings.renderings.items()
    ]
    yield Table(rows, ("Experiment", "Controller", "Sensor", "Requested", "Rendered", "Error"))
    figure = plot_renderings(findings.renderings, units["load_angle"], units["spring_torque"])
    yield plot(figure, "The output against the stretch of the virtual spring")
    raw = [
        name
        for name in findings.renderings
        if (bench := recordings[name].bench).torque_loop is None
        and (bench.efficiency is None or bench.efficiency.apply != "compensate")
    ]
    if raw and findings.efficiency is not None:
        yield Text(
            f"The efficiency was not compensated in {', '.join(raw)}, so the spring is softer by "
            "that factor. Name this calibration in the bench file and run it again."
        )
