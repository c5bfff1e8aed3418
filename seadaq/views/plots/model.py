"""The three criteria of one or several designs."""

from collections.abc import Mapping

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from seadaq.model.plant import Plant
from seadaq.model.transfer import criteria, resonances
from seadaq.views.colours import COLOURS
from seadaq.views.plots.figure import add_legend, new_figure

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
        style = {"color": colours[index], "label": name if index in labelled else None}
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
        magnitude.set(title=title, ylabel=label)
        phase.set(xlabel="frequency, Hz", ylabel="phase, degrees")
    add_legend(axes[0, 0])
    return figure
