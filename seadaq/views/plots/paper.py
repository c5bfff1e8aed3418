"""A figure at the width of a journal's column, and the data that it shows."""

import math
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from seadaq.files.spreadsheet import write_csv
from seadaq.views.plots.figure import plain_label, plain_log_ticks, save_figure

COLUMN_WIDTH = 3.5  # in inches, as in IEEE's journals
_DPI, _FONT, _SMALL_FONT = 600, 8, 7
_MARGIN, _PANEL_HEIGHT, _LEAST_HEIGHT, _LEGEND_ROW = 0.5, 1.25, 2.2, 0.14  # in inches
# How many characters fit across the figure, in one entry of its legend, and up one inch.
_LINE_LENGTH, _HANDLE_LENGTH, _PER_INCH = 58, 7, 15
DATA_HEADER = ("series", "x_label", "y_label", "x", "y")


def save_for_paper(figure: Figure, path: Path, data_path: Path) -> list[Path]:
    """Returns the new names of the files that it replaced."""
    for axes in figure.axes:
        if axes.get_subplotspec() is None:  # the panels that show a log's flaws
            axes.remove()
    data = list(_data_rows(figure))
    _fit_to_column(figure)
    kept = save_figure(figure, path, "keep", dpi=_DPI), write_csv(data_path, DATA_HEADER, data)
    return [each for each in kept if each]


def _data_rows(figure: Figure) -> Iterator[tuple[str, str, str, float, float]]:
    """A line's name is its id or its label, or else the label of a line in the same colour."""
    lines = [line for axes in figure.axes for line in axes.get_lines()]
    labelled = [line for line in lines if not str(line.get_label()).startswith("_")]
    by_colour = {str(line.get_color()): str(line.get_label()) for line in reversed(labelled)}
    for axes in figure.axes:
        shared = axes.get_shared_x_axes().get_siblings(axes)
        x_label = axes.get_xlabel() or max((each.get_xlabel() for each in shared), key=len)
        y_label = ": ".join(filter(None, [axes.get_title("left"), axes.get_ylabel()]))
        for line in axes.get_lines():
            if line.get_transform() is axes.transData:  # not a rule across the panel
                label = str(line.get_label()) if line in labelled else None
                name = line.get_gid() or label or by_colour.get(str(line.get_color()), "measured")
                texts = [plain_label(text) for text in (name, x_label, y_label)]
                for x, y in np.asarray(line.get_xydata()).tolist():
                    yield texts[0], texts[1], texts[2], x, y


def _fit_to_column(figure: Figure) -> None:
    """Panels that stood side by side go below each other, and all legends above them."""
    places = {axes: place for axes in figure.axes if (place := axes.get_subplotspec())}
    panels = sorted(places, key=lambda axes: (places[axes].colspan[0], places[axes].rowspan[0]))
    ratios: Any = places[panels[0]].get_gridspec().get_height_ratios()
    shares = np.array([ratios[places[axes].rowspan[0]] for axes in panels]) ** 0.7
    height = max(_MARGIN + _PANEL_HEIGHT * len(panels), _LEAST_HEIGHT)
    grid = figure.add_gridspec(len(panels), height_ratios=shares)
    entries: dict[str, Any] = {}
    for row, (axes, share) in enumerate(zip(panels, shares / shares.sum(), strict=True)):
        axes.set_subplotspec(grid[row])
        if legend := axes.get_legend():
            labels = [text.get_text() for text in legend.get_texts()]
            entries |= {
                k: v for k, v in zip(labels, legend.legend_handles, strict=True) if k not in entries
            }
            legend.remove()
        _shrink_text(axes, max(12, int(_PER_INCH * share * (height - _MARGIN))))
    if entries:
        columns = _LINE_LENGTH // (max(map(len, entries)) + _HANDLE_LENGTH)
        columns = max(1, min(columns, len(entries)))
        rows = math.ceil(len(entries) / columns)
        columns, height = math.ceil(len(entries) / rows), height + _LEGEND_ROW * rows
        style = {"frameon": False, "fontsize": _SMALL_FONT, "columnspacing": 1.0, "borderpad": 0}
        figure.legend(entries.values(), entries, loc="outside upper center", ncols=columns, **style)
    figure.set_size_inches(COLUMN_WIDTH, height)
    figure.set_layout_engine("constrained", w_pad=0.03, h_pad=0.03)
    figure.align_ylabels()


def _shrink_text(axes: Axes, label_length: int) -> None:
    plain_log_ticks(axes)
    axes.tick_params(which="both", labelsize=_SMALL_FONT)
    axes.set_title(axes.get_title("left"), loc="left", fontsize=_FONT)
    # Ticks that depend on the panel's size would change after the margins are solved.
    for axis, bins in ((axes.xaxis, 6), (axes.yaxis, max(3, label_length // 4))):
        if isinstance(locator := axis.get_major_locator(), MaxNLocator):
            locator.set_params(nbins=bins)
    if len(label := axes.get_ylabel()) > label_length:
        parts = label.replace(" (", "\n(").splitlines()
        label = "\n".join(textwrap.fill(part, label_length + 4) for part in parts)
    axes.set_ylabel(label, fontsize=_FONT)
    axes.xaxis.label.set_fontsize(_FONT)
    for axis in (axes.xaxis, axes.yaxis):
        axis.get_offset_text().set_fontsize(_SMALL_FONT)
    for line in axes.get_lines():
        line.set(linewidth=0.8 * line.get_linewidth(), markersize=0.7 * line.get_markersize())
