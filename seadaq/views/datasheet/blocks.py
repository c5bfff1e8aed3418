"""What a section of the datasheet is made of. The template escapes every text."""

import base64
import io
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator

from seadaq.views.plots.figure import WIDTH, plain_log_ticks, render

# In inches: left, right, bottom and top. Fixed margins take half the time of a solved layout.
_MARGINS = (0.85, 0.15, 0.55, 0.12)
_X_LABEL_DISTANCE = 20 / 72


class Paragraph(NamedTuple):
    text: str


class HtmlTable(NamedTuple):
    """With no `header`, it is a list of labels and values."""

    rows: Sequence[Sequence[str]]
    header: Sequence[str] = ()

    @classmethod
    def from_dicts(cls, rows: Sequence[Mapping[str, str]]) -> Self:
        """The keys of each row are the header."""
        return cls([list(row.values()) for row in rows], list(rows[0]))


class Listing(NamedTuple):
    """A file's text, collapsed by default."""

    title: str
    text: str


class Plot(NamedTuple):
    figure: Figure
    caption: str
    name: str = ""
    """Tells its file from those of the section's other plots."""


class Image(NamedTuple):
    source: str
    caption: str
    wide: bool


Block = Paragraph | HtmlTable | Listing | Plot


def as_image(plot: Plot) -> Image:
    """This fixes the figure's layout, so it cannot be used again."""
    figure = plot.figure
    width, height = figure.get_size_inches()
    left, right, bottom, top = _MARGINS
    figure.set_layout_engine(None)
    figure.subplots_adjust(
        left / width, bottom / height, 1 - right / width, 1 - top / height, wspace=0.21, hspace=0.1
    )
    for axes in figure.axes:
        box = axes.get_position()
        axes.yaxis.set_label_coords(-0.68 / (width * box.width), 0.5)
        axes.xaxis.set_label_coords(0.5, -_X_LABEL_DISTANCE / (height * box.height))
        plain_log_ticks(axes)
        for axis in (axes.xaxis, axes.yaxis):
            # Ticks take most of the time, and Matplotlib also builds those that are out of view.
            low, high = sorted(axis.get_view_interval())
            ticks, slack = axis.get_majorticklocs(), 1e-10 * (high - low)
            axis.set_major_locator(FixedLocator(ticks[abs(ticks.clip(low, high) - ticks) <= slack]))
    render(figure, image := io.BytesIO(), "svg")
    encoded = base64.b64encode(image.getvalue()).decode()
    return Image(f"data:image/svg+xml;base64,{encoded}", plot.caption, wide=width > WIDTH)
