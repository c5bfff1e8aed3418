"""The curves of several recordings in the same axes."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from seadaq.analysis.frf.result import Frf
from seadaq.arrays import Floats
from seadaq.views.colours import COLOURS
from seadaq.views.plots.figure import (
    DASHES,
    DOUBLE_WIDTH,
    add_legend,
    as_label,
    draw_band,
    new_figure,
    plain_log_ticks,
)
from seadaq.views.plots.frf import bode_curves, decimated

_MAX_LABELS = 12


@dataclass(frozen=True)
class Curve:
    x_label: str
    x: Floats
    panels: dict[str, Floats]
    """The values, by the label of their panel."""
    bands: dict[str, tuple[Floats, Floats]] = field(default_factory=dict)
    """The 95% limits, for those panels that have them."""
    mark: tuple[str, float, float] | None = None
    """The name and the place of a dot in the first panel."""
    has_dots: bool = False
    shown_until: float = 0.0
    """Where the axis may end, or 0 to show all."""

    @property
    def axis_labels(self) -> tuple[str, ...]:
        """Curves can share a figure if these are equal."""
        return self.x_label, *self.panels


def bode_curve(
    frf: Frf, magnitude: str = "magnitude (dB)", *, marks_bandwidth: bool = True
) -> Curve:
    found, shown, labels = frf.bandwidth, decimated(frf), (magnitude, "phase (°)")
    curves, limits = bode_curves(shown)
    values, bands = dict(zip(labels, curves, strict=True)), dict(zip(labels, limits, strict=True))
    mark = None
    if marks_bandwidth and found and not found.outside:
        mark = "−3 dB", found.bandwidth_hz, found.level_db
    has_dots = len(shown.frequency) < 20
    return Curve("frequency (Hz)", shown.frequency, values, bands, mark, has_dots)


def plot_overlay(curves: Mapping[str, Curve], *, side_by_side: bool = False) -> Figure:
    """All curves must have the same `axis_labels`."""
    count = len(next(iter(curves.values())).panels)
    if side_by_side:
        figure, grid = new_figure(1, count, size=(DOUBLE_WIDTH, 3.6), squeeze=False)
    else:
        figure, grid = new_figure(count, sharex=True, squeeze=False)
    panels = grid.ravel()
    ordered = matplotlib.colormaps["viridis"](np.linspace(0, 0.9, len(curves)))
    labelled = np.linspace(0, len(curves) - 1, _MAX_LABELS).round()
    bands = []
    for index, (name, curve) in enumerate(curves.items()):
        label = as_label(name)
        colour = COLOURS[index] if len(curves) <= len(COLOURS) else tuple(ordered[index])
        style = {"color": colour, "linestyle": DASHES[index % len(DASHES)], "linewidth": 1.4}
        style |= {"marker": "o", "markersize": 3.5} if curve.has_dots else {}
        for axes, (y_label, values) in zip(panels, curve.panels.items(), strict=True):
            axes.plot(curve.x, values, gid=label, label=label * (index in labelled), **style)
            axes.set_ylabel(y_label)
            if y_label in curve.bands:
                bands.append((axes, curve.x, curve.bands[y_label], label, colour))
        if curve.mark:
            panels[0].plot(*curve.mark[1:], "o", color=colour, gid=f"{label}, {curve.mark[0]}")
    for axes in panels:
        axes.set_xlabel(curve.x_label if axes is panels[-1] or side_by_side else "")
        axes.set_xscale("log" if curve.x_label.endswith("(Hz)") else "linear")
        if all(ends := [each.shown_until for each in curves.values()]):
            axes.set_xlim(-0.1 * max(ends), max(ends))
        axes.set_ylim(axes.get_ylim())  # a wide band must not flatten the curves
        plain_log_ticks(axes)
    for axes, x, band, label, colour in bands:
        draw_band(axes, x, band, f"{label}, 95% limit", color=colour, alpha=0.15)
    add_legend(panels[0])
    return figure
