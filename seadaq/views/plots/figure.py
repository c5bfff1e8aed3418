"""Figures in one common style, made without pyplot so that they need no display."""

from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from seadaq.atomic_write import write_file
from seadaq.errors import InputError
from seadaq.views.colours import COLOURS, MUTED, TEXT

WIDTH = 6.0  # in inches, at which the text stays legible in half a page


def new_figure(
    rows: int = 1, columns: int = 1, *, size: tuple[float, float] | None = None, **options: Any
) -> tuple[Figure, Any]:
    """A figure of `size` inches and its axes; `options` go to `Figure.subplots`."""
    figure = Figure(figsize=size or (8.0, 2.0 + 1.8 * rows), dpi=130, layout="constrained")
    axes = figure.subplots(rows, columns, **options)
    for panel in figure.axes:
        style_axes(panel)
    return figure, axes


def style_axes(panel: Axes) -> None:
    panel.set_prop_cycle(color=COLOURS)
    panel.set_axisbelow(True)
    panel.grid(True, color="#e3e6ea", linewidth=0.7)
    panel.spines[["top", "right"]].set_visible(False)
    panel.spines[["left", "bottom"]].set_color(MUTED)
    panel.tick_params(which="both", color=MUTED, labelcolor=TEXT, labelsize=9)


def add_legend(axes: Any, **options: Any) -> None:
    axes.legend(frameon=False, fontsize=9, **options)


def escape_math(text: str) -> str:
    """A user's text for a label, where matplotlib would read dollar signs as mathematics."""
    return text.replace("$", r"\$")


def save_figure(figure: Figure, path: Path) -> None:
    """Write the figure in the format that the file's extension names."""
    if path.suffix.lower() not in (".png", ".svg", ".pdf", ".jpg", ".jpeg", ".eps"):
        raise InputError(f"cannot draw to {path}: its name should end in .png, .svg or .pdf")
    kind = path.suffix.lower().removeprefix(".")
    write_file(path, lambda file: figure.savefig(file, format=kind), if_exists="replace")
