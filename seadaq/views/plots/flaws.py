"""Panels under a figure that show which rows were repaired or left out."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from seadaq.analysis.screening.flaw import Flaw, name_rows
from seadaq.views.colours import COLOURS, MUTED
from seadaq.views.plots.figure import add_legend, style_axes

_MOST_PANELS, _MOST_POINTS = 4, 4000
# In inches: the height of a panel, and the margins left of it, right of it, under it and over it.
_HEIGHT, _LEFT, _RIGHT, _UNDER, _OVER = 1.9, 0.8, 0.15, 0.45, 0.2
_LEGEND_LINE = 0.2


def add_flaw_panels(figure: Figure, flaws: Sequence[Flaw]) -> None:
    """A panel for each flawed signal, as it was given, against the row's number."""
    by_signal: dict[tuple[str, int], list[Flaw]] = {}
    for flaw in flaws:
        by_signal.setdefault((flaw.signal, len(flaw.values)), []).append(flaw)
    groups = list(by_signal.values())[:_MOST_PANELS]
    if not groups:
        return
    heights = [_HEIGHT + _LEGEND_LINE * len(group) for group in groups]
    width, own = figure.get_size_inches()
    total, bottom = own + sum(heights), sum(heights)
    figure.set_size_inches(width, total)
    figure.set_layout_engine(ConstrainedLayoutEngine(rect=(0, bottom / total, 1, own / total)))
    for group, height in zip(groups, heights, strict=True):
        bottom -= height
        size = (width - _LEFT - _RIGHT) / width, (_HEIGHT - _UNDER - _OVER) / total
        axes = figure.add_axes((_LEFT / width, (bottom + _UNDER) / total, *size))
        style_axes(axes)
        values = group[0].values
        shown = np.flatnonzero(np.isfinite(values))
        shown = shown[:: len(shown) // _MOST_POINTS + 1]
        axes.plot(shown + 1, values[shown], color=MUTED, linewidth=0.6)
        for flaw, colour in zip(group, COLOURS[1:] * len(group), strict=False):
            rows = flaw.rows[:: len(flaw.rows) // _MOST_POINTS + 1]
            # A missing value has no height, so it is marked at the bottom.
            marked = np.where(np.isfinite(values[rows]), values[rows], values[shown].min())
            label = f"{flaw.kind}, {flaw.action}: {name_rows(flaw.rows, 3)}"
            dot = 5 if len(rows) < 50 else 1.5
            axes.plot(rows + 1, marked, "o", ms=dot, mew=0, color=colour, label=label)
        axes.set(xlabel="row", ylabel=group[0].signal)
        add_legend(axes, loc="lower left", bbox_to_anchor=(0, 1), borderaxespad=0)
