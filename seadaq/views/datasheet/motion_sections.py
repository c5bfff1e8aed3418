"""The sections on the joint in motion."""

from collections.abc import Iterator

import numpy as np

from seadaq.analysis.design.impedance import output_impedance, region_of
from seadaq.analysis.findings import Findings
from seadaq.bench.signals import Flag
from seadaq.bench.tables.controllers import Controller
from seadaq.files.recording.load import Recordings
from seadaq.views.datasheet.blocks import Block, HtmlTable, Paragraph, Plot
from seadaq.views.plots.motion import plot_cycles, plot_impedances, plot_regions
from seadaq.views.text.motion import (
    FIGURE_HEADER,
    cycle_facts,
    figure_rows,
    impedance_units,
    region_rows,
)


def cycles(findings: Findings, recordings: Recordings) -> Iterator[Block]:
    units = findings.bench.units()
    for name, found in findings.cycles.items():
        yield Plot(plot_cycles(found, units), f"{name}: {found.count} cycles", name)
        yield HtmlTable(cycle_facts(found, units))
        yield HtmlTable(figure_rows(found, units), FIGURE_HEADER)


def impedance(findings: Findings, recordings: Recordings) -> Iterator[Block]:
    if not findings.impedances:
        return
    predicted = {}
    for name, found in findings.impedances.items():
        bench, experiment = recordings[name].bench, recordings[name].experiment
        bench = bench.tracking_in_motion() if experiment and experiment.tracks_in_motion else bench
        controller = bench.controllers.get(experiment.controller or "") if experiment else None
        is_scripted = (recordings[name]["flags"] & Flag.SCRIPTED).any()
        if controller and bench.actuator.has_model and not is_scripted:
            highest = min(2 * found.frequency[-1], bench.device.rate / 4)
            frequency = np.geomspace(found.frequency[0] / 2, highest, 200)
            predicted[name] = frequency, output_impedance(bench, controller, frequency)
    figure = plot_impedances(findings.impedances, predicted, findings.bench.units())
    yield Plot(figure, "Dots are measured. Lines are the linear model, which has no friction")


def stable_region(findings: Findings, recordings: Recordings) -> Iterator[Block]:
    """Of the torque loop of the last recording that has used one."""
    controlled = (
        each for each in recordings.values() if each.experiment and each.experiment.controller
    )
    benches = [each.bench for each in controlled if each.bench.torque_loop]
    if not (benches and (region := region_of(benches[-1], Controller()))):
        return
    units = benches[-1].units()
    stiffness, damping = impedance_units(units)
    yield Plot(plot_regions({"stable": region}, units), "What set_impedance renders unchanged")
    header = (f"Stiffness, {stiffness}", f"Least damping, {damping}", f"Most damping, {damping}")
    yield HtmlTable(region_rows(region), header)
    yield Paragraph(
        "This is predicted for the torque loop alone, with margins, over the calibration's "
        "uncertainty and for a load of up to 100 times its inertia."
    )
