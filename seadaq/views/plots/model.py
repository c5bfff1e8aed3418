"""What the linear model predicts: the three criteria of designs, and a closed loop."""

from collections.abc import Mapping

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from seadaq.model.closed_loop import PlantCases
from seadaq.model.control_law import ControlLaw
from seadaq.model.plant import Plant
from seadaq.model.sampled import state_response
from seadaq.model.stability import linear_bandwidth, tracking_matrices
from seadaq.model.transfer import criteria, resonances
from seadaq.views.colours import COLOURS
from seadaq.views.plots.figure import add_legend, new_figure
from seadaq.views.plots.overlay import Curve, plot_overlay
from seadaq.views.text.frf import decibels

_MAX_LABELS = 8


def plot_criteria(designs: Mapping[str, Plant], units: Mapping[str, str]) -> Figure:
    """Magnitude above phase, with one line per design; `units` are those of the signals."""
    figure, axes = new_figure(2, 3, size=(12, 6.2), sharex=True)
    corners = [hz for plant in designs.values() for hz in resonances(plant)]
    frequency = np.geomspace(min(corners) / 300, max(corners) * 30, 2000)
    ordered = matplotlib.colormaps["viridis"](np.linspace(0, 0.9, len(designs)))
    colours = COLOURS if len(designs) <= 3 else ordered
    labelled = np.linspace(0, len(designs) - 1, _MAX_LABELS).round()
    for index, (name, plant) in enumerate(designs.items()):
        style = {"color": colours[index], "label": name if index in labelled else None, "gid": name}
        for (magnitude, phase), function in zip(axes.T, criteria(plant), strict=True):
            response = function.response(frequency)
            magnitude.loglog(frequency, np.abs(response), **style)
            phase.semilogx(frequency, np.degrees(np.unwrap(np.angle(response))), **style)
    effort = units["spring_torque"]
    labels = {
        "Force sensitivity": f"deflection / outside torque, {units['deflection']}/{effort}",
        "Compliance": f"load speed / outside torque, {units['load_velocity']}/{effort}",
        "Transmissibility": f"output / motor torque, {effort}/Nm",
    }
    for (magnitude, phase), (title, label) in zip(axes.T, labels.items(), strict=True):
        magnitude.set_title(title, loc="left")
        magnitude.set_ylabel(label)
        phase.set(xlabel="frequency, Hz", ylabel="phase, degrees")
    add_legend(axes[0, 0])
    return figure


def plot_closed_loop(cases: PlantCases, law: ControlLaw) -> Figure:
    """The linear loop, from the requested torque to the spring's."""
    bandwidth, (a, b, c) = linear_bandwidth(cases, law), tracking_matrices(cases, law)
    frequency = np.geomspace(bandwidth / 30, min(5 * bandwidth, cases.rate / 2), 300)
    response = state_response(a, b, frequency / cases.rate) @ c
    panels = {"magnitude (dB)": decibels(response)}
    panels["phase (°)"] = np.degrees(np.unwrap(np.angle(response)))
    curve = Curve("frequency (Hz)", frequency, panels, mark=("−3 dB", bandwidth, -10 * np.log10(2)))
    return plot_overlay({"predicted, load locked": curve})
