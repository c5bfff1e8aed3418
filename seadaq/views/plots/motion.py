"""The plots of cyclic work, of the output impedance and of the stable region."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from seadaq.analysis.motion.cycles import PHASES, Cycles
from seadaq.analysis.motion.impedance import Impedance
from seadaq.arrays import Complexes, Floats
from seadaq.model.stable_region import StableRegion
from seadaq.views.colours import MEASURED, MODEL, MUTED
from seadaq.views.plots.figure import (
    DOUBLE_WIDTH,
    WIDTH,
    add_legend,
    as_label,
    draw_band,
    new_figure,
    plain_log_ticks,
)
from seadaq.views.text.motion import FIGURES, impedance_units

Curve = tuple[Floats, Complexes]
_MAX_POINTS = 1000


def plot_cycles(cycles: Cycles, units: Mapping[str, str]) -> Figure:
    """The mean and one standard deviation by phase, the work loop, and each cycle's figures."""
    figure, ((torque, loop), (error, over_time)) = new_figure(2, 2, size=(DOUBLE_WIDTH, 7.2))
    by_phase, effort = cycles.by_phase, units["spring_torque"]
    phase = 100 * np.arange(PHASES) / PHASES
    lower = ("error", f"error ({effort})")
    if "error" not in by_phase:
        lower = ("angle", f"load position ({units['load_angle']})")
    for axes, (name, label) in ((torque, ("torque", f"output ({effort})")), (error, lower)):
        mean, std = by_phase[name]
        axes.plot(phase, mean, color=MEASURED, linewidth=1.4, label="mean ± standard deviation")
        band = mean - std, mean + std
        draw_band(axes, phase, band, "standard deviation", color=MEASURED, alpha=0.25)
        axes.set(xlabel="phase (% of the cycle)", ylabel=label, xlim=(0, 100))
    if request := by_phase.get("request"):
        torque.plot(phase, request.mean, "--", color=MODEL, linewidth=1.1, label="requested")
    add_legend(torque)
    closed = [np.append(by_phase[key].mean, by_phase[key].mean[0]) for key in ("angle", "torque")]
    loop.plot(*closed, color=MEASURED, linewidth=1.4)
    loop.plot(closed[0][0], closed[1][0], "s", color=MEASURED, label="phase 0")
    loop.set(xlabel=f"load position ({units['load_angle']})", ylabel=f"output ({effort})")
    add_legend(loop)
    shown = slice(None, None, cycles.count // _MAX_POINTS + 1)
    keys: list[str] = [key for key in ("rms_error", "mean_error") if key in cycles.per_cycle]
    for key in keys or ["output_work"]:
        values = cycles.per_cycle["start"][shown], cycles.per_cycle[key][shown]
        over_time.plot(*values, "o", markersize=3, label=FIGURES[key][0])
    over_time.set(xlabel="time (s)", ylabel=f"per cycle ({effort if keys else 'J'})")
    add_legend(over_time)
    return figure


def plot_impedances(
    measured: Mapping[str, Impedance], predicted: Mapping[str, Curve], units: Mapping[str, str]
) -> Figure:
    figure, (size, phase) = new_figure(1, 2, size=(DOUBLE_WIDTH, 3.6))
    _draw_impedances(size, phase, measured, predicted, units)
    return figure


def plot_regions(regions: Mapping[str, StableRegion], units: Mapping[str, str]) -> Figure:
    figure, axes = new_figure(size=(WIDTH, 3.6))
    _draw_regions(axes, regions, units)
    return figure


def plot_design(
    predicted: Mapping[str, Curve], regions: Mapping[str, StableRegion], units: Mapping[str, str]
) -> Figure:
    figure, (size, phase, region) = new_figure(1, 3, size=(2.3 * WIDTH, 4.0))
    _draw_impedances(size, phase, {}, predicted, units)
    _draw_regions(region, regions, units)
    return figure


def _draw_impedances(
    size: Any,
    phase: Any,
    measured: Mapping[str, Impedance],
    predicted: Mapping[str, Curve],
    units: Mapping[str, str],
) -> None:
    """A measurement is drawn as dots, and a model as a line of the same colour."""
    for name in dict.fromkeys([*measured, *predicted]):
        (entry,) = size.loglog([], [], "o" if name in measured else "-", label=as_label(name))
        curves = [(*predicted[name], "-")] if name in predicted else []
        curves += [(each.frequency, each.impedance, "o")] if (each := measured.get(name)) else []
        for frequency, impedance, style in curves:
            options = {"color": entry.get_color(), "markersize": 4, "linewidth": 1.2}
            options["gid"] = f"{entry.get_label()}, {'model' if style == '-' else 'measured'}"
            degrees = np.angle(impedance, deg=True)
            if style == "-":  # no line across the wrap at 180°
                degrees[1:][np.abs(np.diff(degrees)) > 180] = np.nan
            size.loglog(frequency, np.abs(impedance), style, **options)
            phase.semilogx(frequency, degrees, style, **options)
    if measured and predicted:
        size.plot([], [], color=MUTED, linewidth=1.2, label="linear model")
    phase.axhspan(-90, 90, color=MUTED, alpha=0.12, linewidth=0, label="passive")
    size.set(xlabel="frequency (Hz)", ylabel=f"impedance ({impedance_units(units)[1]})")
    phase.set(xlabel="frequency (Hz)", ylabel="phase (°)", ylim=(-185, 185))
    phase.set_yticks(range(-180, 181, 90))
    for axes in (size, phase):
        plain_log_ticks(axes)
        add_legend(axes)


def _draw_regions(axes: Any, regions: Mapping[str, StableRegion], units: Mapping[str, str]) -> None:
    for name, region in regions.items():
        stiffness, least, most = region.edges
        outline = np.append(stiffness, stiffness[::-1]), np.append(least, most[::-1])
        (line,) = axes.plot(*outline, linewidth=1.3, label=as_label(name))
        axes.fill(*outline, color=line.get_color(), alpha=0.12, linewidth=0)
    stiffness_unit, damping_unit = impedance_units(units)
    axes.set(xlabel=f"added stiffness ({stiffness_unit})", ylabel=f"added damping ({damping_unit})")
    axes.set_xlim(left=0)
    axes.set_ylim(bottom=0)
    if regions:
        add_legend(axes, loc="lower right")
