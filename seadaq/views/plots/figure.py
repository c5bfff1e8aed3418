"""Figures in one common style, made without pyplot so that they need no display."""

import io
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, NullLocator

from seadaq.arrays import Floats
from seadaq.atomic_write import IfExists, write_file
from seadaq.errors import InputError
from seadaq.views.colours import COLOURS, MUTED, TEXT
from seadaq.views.text.user_text import one_line

WIDTH = 6.0  # in inches, at which the text stays legible in half a page
DOUBLE_WIDTH = 2.05 * WIDTH  # of two panels side by side
FORMATS = ("pdf", "svg", "png")
# The dashes tell the curves apart in black and white.
DASHES = (
    "-",
    (0, (5, 1.5)),
    (0, (1, 1)),
    (0, (5, 1, 1, 1)),
    (0, (2.5, 1)),
    (0, (4, 1, 1, 1, 1, 1)),
)
_LONGEST_LABEL, _NO_WIDTH = 50, "\N{ZERO WIDTH SPACE}"


class ShowableFigure(Figure):
    """It shows in a notebook and in a window, although pyplot did not make it."""

    def _repr_png_(self) -> bytes:
        render(self, image := io.BytesIO(), "png")
        return image.getvalue()

    def save_for_paper(self, path: str | os.PathLike[str]) -> Path:
        """Lay it out for a journal's column, and write it. Returns the file with its data."""
        from seadaq.views.plots.paper import save_for_paper

        # NAME.csv may well be the table, or the log itself.
        data_path = Path(path).with_suffix(".points.csv")
        save_for_paper(self, Path(path), data_path)
        return data_path

    def show(self, warn: bool = True) -> None:
        """Open it in a window, as `pyplot.show` does."""
        from matplotlib import pyplot

        def itself(**_: object) -> Figure:
            return self

        pyplot.figure(FigureClass=itself)  # type: ignore[arg-type]
        pyplot.show()


def new_figure(
    rows: int = 1, columns: int = 1, *, size: tuple[float, float] | None = None, **options: Any
) -> tuple[Figure, Any]:
    """A figure of `size` inches and its axes; `options` go to `Figure.subplots`."""
    figure = ShowableFigure(figsize=size or (8.0, 2.0 + 1.8 * rows), dpi=130, layout="constrained")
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


def draw_band(axes: Axes, x: Floats, band: Sequence[Floats], name: str, **style: Any) -> None:
    """Hidden lines along the two edges put them into the figure's data, with `name`."""
    axes.fill_between(x, band[0], band[1], linewidth=0, **style)
    for edge, values in zip(("lower", "upper"), band, strict=True):
        axes.add_artist(Line2D(x, values, visible=False, gid=f"{name}, {edge}"))


def plain_log_ticks(axes: Axes) -> None:
    """1, 2, 5, 10 in place of powers of ten, which leave a narrow band with a single label."""
    for axis, widest in ((axes.xaxis, 3e3), (axes.yaxis, 2e2)):
        low, high = axis.get_view_interval()
        if axis.get_scale() == "log" and high < 2.5 * low:  # it might have no tick at all
            low, high = low / 2, high * 2
            axes.set(**{"xlim" if axis is axes.xaxis else "ylim": (low, high)})
        if axis.get_scale() == "log" and (axis is axes.xaxis or high < widest * low):
            axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < widest * low else (1,)))
            axis.set_major_formatter("{x:g}")
            axis.set_minor_locator(NullLocator())


def as_label(text: str) -> str:
    """A user's text. Matplotlib reads $ as mathematics, and hides a label that starts with _."""
    line = one_line(text, _LONGEST_LABEL).replace("$", r"\$")
    return _NO_WIDTH * line.startswith("_") + line


def plain_label(label: str) -> str:
    """The text that `as_label` was given."""
    return one_line(label.removeprefix(_NO_WIDTH).replace(r"\$", "$"))


def save_figure(
    figure: Figure, path: Path, if_exists: IfExists = "replace", **options: Any
) -> Path | None:
    """In the format that the file's extension names. Returns the new name of a file it kept."""
    if (kind := path.suffix.lower().removeprefix(".")) not in (*FORMATS, "jpg", "jpeg", "eps"):
        raise InputError(f"cannot draw to {path}: its name should end in .png, .svg or .pdf")
    return write_file(path, lambda file: render(figure, file, kind, **options), if_exists=if_exists)


def render(figure: Figure, file: BinaryIO, kind: str, **options: Any) -> None:
    """Text stays text, in fonts that journals accept, and equal figures give equal files."""
    undated = {"svg": {"Date": None, "Creator": None}, "pdf": {"CreationDate": None}}
    options |= {"metadata": undated[kind]} if kind in undated else {}
    fonts: Any = {"svg.fonttype": "none", "svg.hashsalt": "seadaq", "pdf.fonttype": 42}
    with matplotlib.rc_context(fonts):
        figure.savefig(file, format=kind, **options)
