"""The base of every panel: plots under a header line."""

import html
from typing import Any

import pyqtgraph as pg
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QGraphicsItem, QLabel, QSizePolicy, QVBoxLayout, QWidget

from seadaq.views.colours import CAUTION, FAINT, TEXT

_AXIS_WIDTH = 58


def pen(colour: str, *, dashed: bool = False, width: float = 1) -> Any:
    """Qt draws a pen that is one pixel wide many times faster than any other."""
    style = Qt.PenStyle.DashLine if dashed else Qt.PenStyle.SolidLine
    return pg.mkPen(colour, width=width, style=style)


def coloured(text: str, colour: str = FAINT) -> str:
    return f'<span style="color:{colour}">{html.escape(text)}</span>'


class Panel(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.header = QLabel(textFormat=Qt.TextFormat.RichText, indent=8)
        # Changing numbers must not resize the panel.
        self.header.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self._column = QVBoxLayout(self)
        self._column.setContentsMargins(4, 6, 0, 0)
        self._column.setSpacing(1)
        self._column.addWidget(self.header)
        self.footer = QLabel(wordWrap=True, indent=8, textFormat=Qt.TextFormat.PlainText)
        self.footer.setStyleSheet(f"color: {CAUTION}")
        self._column.addWidget(self.footer)
        self.footer.hide()

    def add_plot(self, *, left: str = "", bottom: str = "", stretch: int = 1) -> Any:
        plot = pg.PlotWidget(background="white", enableMenu=False)
        plot.setMinimumSize(160, 40)
        plot.getPlotItem().layout.setContentsMargins(1, 5, 8, 3)
        plot.showGrid(x=True, y=True, alpha=0.18)
        for side, label in (("left", left), ("bottom", bottom)):
            axis = plot.getAxis(side)
            axis.enableAutoSIPrefix(False)
            axis.setZValue(-1000)  # Its grid goes behind the data.
            axis.setPen(FAINT)
            axis.setTextPen(TEXT)
            axis.setStyle(maxTickLevel=1)
            axis.setCacheMode(QGraphicsItem.CacheMode.DeviceCoordinateCache)
            if label:
                axis.setLabel(label)
        plot.getAxis("left").setWidth(_AXIS_WIDTH)
        self._column.insertWidget(self._column.count() - 1, plot, stretch)
        return plot

    def set_header(self, title: str, *labels: str) -> None:
        """`title` is plain text, and each of `labels` comes from `coloured`."""
        self.header.setText(" &nbsp; ".join([f"<b>{html.escape(title)}</b>", *labels]))
