"""The window: its layout, its frames, and pause and zoom."""

import time
from collections.abc import Sequence
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtGui import QCloseEvent
from PySide6.QtWidgets import QLayout, QPushButton, QSplitter, QVBoxLayout, QWidget

from seadaq.analysis.online import Estimate
from seadaq.views.live.indicators import Indicators
from seadaq.views.live.result_panels import BodePanel, EfficiencyPanel, SpringPanel
from seadaq.views.live.signal_panel import Group, SignalPanel
from seadaq.views.live.stop_button import StopButton
from seadaq.views.live.traces import Traces
from seadaq.views.live.watch import Watch

TEXT_INTERVAL = 0.2
"""Seconds between updates of the numbers, which nobody could read at the frame rate."""
_MARGIN = 0.008


def signals_of(groups: Sequence[Group]) -> list[str]:
    """What a window with these groups needs of each row."""
    return sorted({*SpringPanel.SIGNALS, *(name for group in groups for name in group.signals)})


class Window(QWidget):
    """Call `draw_frame` at the frame rate."""

    def __init__(self, watch: Watch, groups: Sequence[Group], span: float) -> None:
        super().__init__()
        self.watch, self._span = watch, span
        self.signal_panels = [SignalPanel(group) for group in groups]
        self.spring, self.bode, self.efficiency = SpringPanel(), BodePanel(), EfficiencyPanel()
        self.stop = StopButton()
        self.pause = QPushButton("Pause" if watch.is_live else "Show all")
        self.indicators = Indicators(self.pause, self.stop)
        self._frozen: Traces | None = None
        self._range = (0.0, 1.0)
        self._drawn: dict[str, Any] = {}
        self._described = 0.0
        self._columns: list[QVBoxLayout] = []
        self._lay_out()
        self.pause.setShortcut("Space")
        self.pause.setToolTip("Space. The wheel zooms in time, and dragging moves along it.")
        self.pause.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.pause.clicked.connect(self._press_pause)
        self.stop.setVisible(watch.is_live)
        for panel in self.signal_panels:
            view = panel.plot.getViewBox()
            view.sigRangeChangedManually.connect(lambda _, view=view: self._zoom(view))
        self._show_all()

    @property
    def is_paused(self) -> bool:
        return self._frozen is not None

    def draw_frame(self, *, in_full: bool = False) -> None:
        self.watch.update()
        traces = self._frozen or self.watch.traces
        origin = traces.extent[1] if self.watch.is_live else 0.0
        picture = (id(traces), traces.rows, self._range, self.signal_panels[0].width())
        in_full = in_full or time.monotonic() - self._described >= TEXT_INTERVAL
        if in_full:
            self._described = time.monotonic()
            self._describe(traces)
            if self._is_new("spring", picture):
                start, end = (origin + edge for edge in self._range)
                self.spring.draw(traces, start, end, self.watch.bench, self.watch.units)
        if self._is_new("signals", picture):
            for panel in self.signal_panels:
                panel.draw(traces, origin, *self._range)
        if not self.is_paused:
            self._draw_estimate(self.bode, self.watch.frf)
            self._draw_estimate(self.efficiency, self.watch.efficiency)

    def closeEvent(self, event: QCloseEvent) -> None:
        self.stop.shut_down()
        super().closeEvent(event)

    def _lay_out(self) -> None:
        self.setWindowTitle(f"seadaq: {self.watch.source}")
        self.resize(1280, 800)
        self.setMinimumSize(760, 520)
        sides = QSplitter()
        results = {self.bode: 3, self.efficiency: 2, self.spring: 2}
        for panels in (dict.fromkeys(self.signal_panels, 0), results):
            sides.addWidget(side := QWidget())
            self._columns.append(column := QVBoxLayout(side))
            column.setContentsMargins(0, 0, 0, 4)
            column.setSpacing(0)
            for panel, stretch in panels.items():
                column.addWidget(panel, stretch)
        sides.setSizes([580, 420])
        whole = QVBoxLayout(self)
        whole.setContentsMargins(0, 0, 0, 0)
        whole.setSpacing(0)
        whole.setSizeConstraint(QLayout.SizeConstraint.SetNoConstraint)
        whole.addWidget(self.indicators)
        whole.addWidget(sides, 1)
        self.bode.hide()
        self.efficiency.hide()

    def _is_new(self, part: str, content: object) -> bool:
        is_new = self._drawn.get(part) != content
        self._drawn[part] = content
        return is_new

    def _describe(self, traces: Traces) -> None:
        watch = self.watch
        self.stop.follow({} if watch.state == "no daemon" else watch.status)
        self.indicators.show_state(watch, self.stop.failure)
        panels = self.signal_panels
        shown = [panel for panel in panels if traces.seen.intersection(panel.group.signals)]
        shown = shown or panels[:1]
        if self._is_new("panels", shown):
            for panel in panels:
                panel.setVisible(panel in shown)
                axis = panel.plot.getAxis("bottom")
                axis.setLabel("time from the latest sample (s)" if watch.is_live else "time (s)")
                axis.showLabel(panel is shown[-1])
                axis.setStyle(showValues=panel is shown[-1])
                # The time axis takes room from the last panel.
                self._columns[0].setStretchFactor(panel, 15 + len(shown) * (panel is shown[-1]))
        for panel in shown:
            unit = watch.units.get(panel.group.signals[0], "")
            panel.describe(traces, watch.bench, unit, live=watch.is_live)

    def _draw_estimate(self, panel: BodePanel | EfficiencyPanel, latest: Estimate | None) -> None:
        if latest and self._is_new(type(panel).__name__, latest):
            panel.draw(latest)
            panel.show()

    def _press_pause(self) -> None:
        if self.watch.is_live and not self.is_paused:
            self._freeze()
        else:
            self._show_all()

    def _freeze(self) -> None:
        if self.watch.is_live and not self.is_paused:
            self._frozen = self.watch.traces.frozen()
            self._name_button("Resume")

    def _show_all(self) -> None:
        self._frozen = None
        if self.watch.is_live:
            self._name_button("Pause")
            self._set_range(-self._span, _MARGIN * self._span)
        else:
            first, last = self.watch.traces.extent
            margin = _MARGIN * (last - first or 1)
            self._set_range(first - margin, last + margin)

    def _name_button(self, name: str) -> None:
        self.pause.setText(name)
        self.pause.setShortcut("Space")  # which a new text clears

    def _zoom(self, view: Any) -> None:
        self._freeze()
        self._set_range(*view.viewRange()[0])

    def _set_range(self, start: float, end: float) -> None:
        self._range = (start, end)
        for panel in self.signal_panels:
            panel.plot.setXRange(start, end, padding=0)
