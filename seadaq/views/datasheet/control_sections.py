"""The sections on the performance of the controllers."""

import math
from collections.abc import Iterator

from seadaq.analysis.findings import Findings
from seadaq.files.recording.load import Recording, Recordings
from seadaq.views.datasheet.blocks import Block, HtmlTable, Paragraph, Plot
from seadaq.views.datasheet.plots import plot_renderings, plot_transparencies
from seadaq.views.plots.overlay import bode_curve, plot_overlay
from seadaq.views.plots.static import plot_step
from seadaq.views.text.findings import (
    WITHOUT_LOAD_CELL,
    amplitude_of,
    bandwidth_text,
    comparison_rows,
    output_stiffness_unit,
)
from seadaq.views.text.static import percentage, quantity, static_error_rows, step_rows
from seadaq.views.text.user_text import LABEL_WIDTH, are_distinct, one_line


def controller_of(recording: Recording) -> str:
    name = recording.experiment.controller if recording.experiment else None
    if name is None:
        return "none"
    return f"{name}, with the torque loop" if recording.bench.torque_loop else name


def _signal_label(signal: str, findings: Findings) -> str:
    words = signal.replace("_", " ")
    if findings.bench.actuator.output == "linear":
        return words.replace("torque", "force").replace("angle", "position")
    return words


def verification(findings: Findings, recordings: Recordings) -> Iterator[Block]:
    if rows := comparison_rows(findings):
        yield HtmlTable(rows, ("With the load locked", "Predicted", "Measured"))
    if not all(each.has_load_cell for each in findings.comparisons):
        yield Paragraph(WITHOUT_LOAD_CELL)


def bandwidth(findings: Findings, recordings: Recordings) -> Iterator[Block]:
    if not findings.trackings:
        return
    rows = [
        {
            "Experiment": _with_note(name, recordings[name]),
            "Controller": controller_of(recordings[name]),
            "Amplitude": amplitude_of(recordings[name]),
            "Sensor": _signal_label(each.signal, findings),
            "−3 dB": bandwidth_text(each),
            "−90°": "beyond the sweep" if math.isnan(lag) else f"{lag:.3g} Hz",
            "Peak": f"{each.bandwidth.peak_db:.1f} dB",
            "At the limit": percentage(each.saturated),
        }
        for name, each in findings.trackings.items()
        for lag in [each.bandwidth.phase_bandwidth_hz]
    ]
    yield HtmlTable.from_dicts(rows)
    labels = _legend({name: recordings[name] for name in findings.trackings})
    curves = {labels[name]: bode_curve(each.frf) for name, each in findings.trackings.items()}
    figure = plot_overlay(curves, side_by_side=True)
    yield Plot(figure, "Measured divided by requested, with 95% bands; dots mark −3 dB")


def _with_note(name: str, recording: Recording) -> str:
    return ": ".join(filter(None, [name, one_line(recording.note, LABEL_WIDTH)]))


def _legend(sweeps: Recordings) -> dict[str, str]:
    """The first of these that tells the sweeps apart: notes, amplitudes, or names."""
    notes = {name: one_line(each.note, LABEL_WIDTH) for name, each in sweeps.items()}
    amplitudes = {name: f"±{amplitude_of(each)}" for name, each in sweeps.items()}
    for labels in (notes, amplitudes):
        if are_distinct(labels.values()):
            return labels
    return {name: name for name in sweeps}


def steps(findings: Findings, recordings: Recordings) -> Iterator[Block]:
    for name, step in findings.steps.items():
        recording = recordings[name]
        experiment, unit = recording.experiment, recording.units[step.signal]
        label = f"{_signal_label(step.signal, findings)} ({unit})"
        stepped = _signal_label(experiment.excite, findings) if experiment else ""
        caption = f"{name}: a step of {amplitude_of(recording)} in the {stepped}"
        yield Plot(plot_step(step.metrics, label, step.requested), caption, name)
        rows = [("controller", controller_of(recording)), *step_rows(step.metrics, unit)]
        rows += static_error_rows(step.metrics, step.requested, unit)
        yield HtmlTable(rows)


def transparency(findings: Findings, recordings: Recordings) -> Iterator[Block]:
    moves, units = findings.transparencies, findings.bench.units()
    if not moves:
        return
    position, effort = units["load_angle"], units["spring_torque"]
    unpowered = [each for name, each in moves.items() if controller_of(recordings[name]) == "none"]
    rows = []
    for name, each in moves.items():
        comparable = [
            other.rms
            for other in unpowered
            if math.isclose(other.amplitude, each.amplitude, rel_tol=0.2)
            and math.isclose(other.frequency, each.frequency, rel_tol=0.2)
        ]
        row = {
            "Experiment": name,
            "Controller": controller_of(recordings[name]),
            "Motion": f"±{each.amplitude:.2g} {position} at {each.frequency:.2g} Hz",
            "Sensor": _signal_label(each.signal, findings),
            "RMS": quantity(each.rms, effort, digits=3),
            "Peak": quantity(each.peak, effort, digits=3),
            "Of unpowered": percentage(each.rms / comparable[-1] if comparable else math.nan),
        }
        rows.append(row)
    yield HtmlTable.from_dicts(rows)
    caption = "The torque or force needed to move the load; an ideal actuator stays at 0"
    yield Plot(plot_transparencies(moves, position, effort), caption)
    yield Paragraph(
        "The curves are averaged over 1% of a cycle. RMS and peak include the sensor noise that "
        "remains after that, and any faster vibration that is distinguishable from the noise."
    )
    if not unpowered:
        yield Paragraph(
            "To compare with the unpowered actuator, add a backdrive with no controller."
        )


def rendered_stiffness(findings: Findings, recordings: Recordings) -> Iterator[Block]:
    if not findings.renderings:
        return
    unit, units = output_stiffness_unit(findings.bench), findings.bench.units()
    rows = [
        {
            "Experiment": name,
            "Controller": controller_of(recordings[name]),
            "Sensor": _signal_label(each.signal, findings),
            "Requested": quantity(each.requested, unit),
            "Rendered": quantity(each.rendered, unit),
            "Error": f"{each.rendered / each.requested - 1:+.1%}" if each.requested else "",
        }
        for name, each in findings.renderings.items()
    ]
    yield HtmlTable.from_dicts(rows)
    figure = plot_renderings(findings.renderings, units["load_angle"], units["spring_torque"])
    yield Plot(figure, "The output against the extension of the virtual spring")
    uncompensated = [
        name
        for name in findings.renderings
        if (bench := recordings[name].bench).torque_loop is None
        and (bench.efficiency is None or bench.efficiency.apply != "compensate")
    ]
    if uncompensated and findings.efficiency is not None:
        yield Paragraph(
            f"The efficiency was not compensated in {', '.join(uncompensated)}, so the spring is "
            "softer by that factor. Name this calibration in the bench file and run it again."
        )
