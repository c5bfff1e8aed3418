"""The window: its layout, its frames, and pause and zoom."""

import copy
import time
from collections.abc import Sequence
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLayout, QPushButton, QSplitter, QVBoxLayout, QWidget

from seadaq.analysis.online import Estimate
from seadaq.views.live.indicators import Indicators
from seadaq.views.live.result_panels import BodePanel, EfficiencyPanel, SpringPanel
from seadaq.views.live.signal_panel import SignalGroup, SignalPanel
from seadaq.views.live.source import DataSource
from seadaq.views.live.stop_button import StopButton
from seadaq.views.live.traces import Traces

TEXT_INTERVAL = 0.2
"""Seconds between updates of the numbers, which would be unreadable at the frame rate."""
_MARGIN = 0.008


class Window(QWidget):
    """Call `draw_frame` at the frame rate."""

    def __init__(self, source: DataSource, groups: Sequence[SignalGroup], span: float) -> None:
        super().__init__()
        self.source, self._span = source, span
        self.signal_panels = [SignalPanel(group) for group in groups]
        self.spring, self.bode, self.efficiency = SpringPanel(), BodePanel(), EfficiencyPanel()
        self.stop = StopButton()
        self.pause = QPushButton("Pause" if source.is_live else "Show all")
        self.indicators = Indicators(self.pause, self.stop)
        self._frozen: Traces | None = None
        self._range = (0.0, 1.0)
        self._drawn: dict[str, Any] = {}
        self._text_time = 0.0
        self._columns: list[QVBoxLayout] = []
        self._lay_out()
        self.pause.setShortcut("Space")
        self.pause.setToolTip("Space. The wheel zooms in time, and dragging moves along it.")
        self.pause.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.pause.clicked.connect(self._toggle_pause)
        self.stop.setVisible(source.is_live)
        for panel in self.signal_panels:
            view = panel.plot.getViewBox()
            view.sigRangeChangedManually.connect(lambda _, view=view: self._zoom(view))
        self._show_all()

    @property
    def is_paused(self) -> bool:
        return self._frozen is not None

    def draw_frame(self, *, with_text: bool = False) -> None:
        self.source.update()
        traces = self._frozen or self.source.traces
        origin = traces.extent[1] if self.source.is_live else 0.0
        picture = (id(traces), traces.rows, self._range, self.signal_panels[0].width())
        with_text = with_text or time.monotonic() - self._text_time >= TEXT_INTERVAL
        if with_text:
            self._text_time = time.monotonic()
            self._update_text(traces)
            if self._has_changed("spring", picture):
                start, end = (origin + edge for edge in self._range)
                self.spring.draw(traces, start, end, self.source.bench, self.source.units)
        if self._has_changed("signals", picture):
            for panel in self.signal_panels:
                panel.draw(traces, origin, *self._range)
        if not self.is_paused:
            self._draw_estimate(self.bode, self.source.frf)
            self._draw_estimate(self.efficiency, self.source.efficiency)

    def _lay_out(self) -> None:
        self.setWindowTitle(f"seadaq: {self.source.name}")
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

    def _has_changed(self, part: str, content: object) -> bool:
        is_new = self._drawn.get(part) != content
        self._drawn[part] = content
        return is_new

    def _update_text(self, traces: Traces) -> None:
        source = self.source
        self.stop.update_status({} if source.state == "no daemon" else source.status)
        self.indicators.show_state(source, self.stop.failure)
        panels = self.signal_panels
        shown = [panel for panel in panels if traces.seen.intersection(panel.group.signals)]
        shown = shown or panels[:1]
        if self._has_changed("panels", shown):
            for panel in panels:
                panel.setVisible(panel in shown)
                axis = panel.plot.getAxis("bottom")
                axis.setLabel("time from the latest sample (s)" if source.is_live else "time (s)")
                axis.showLabel(panel is shown[-1])
                axis.setStyle(showValues=panel is shown[-1])
                # The time axis takes room from the last panel.
                self._columns[0].setStretchFactor(panel, 15 + len(shown) * (panel is shown[-1]))
        for panel in shown:
            unit = source.units.get(panel.group.signals[0], "")
            panel.update_header(traces, source.bench, unit, live=source.is_live)

    def _draw_estimate(self, panel: BodePanel | EfficiencyPanel, latest: Estimate | None) -> None:
        if latest and self._has_changed(type(panel).__name__, latest):
            panel.draw(latest)
            panel.show()

    def _toggle_pause(self) -> None:
        if self.source.is_live:
            self._frozen = None if self.is_paused else copy.deepcopy(self.source.traces)
            self.pause.setText("Resume" if self.is_paused else "Pause")
            self.pause.setShortcut("Space")  # setText clears the shortcut
        if not self.is_paused:
            self._show_all()

    def _show_all(self) -> None:
        if self.source.is_live:
            self._set_range(-self._span, _MARGIN * self._span)
        else:
            first, last = self.source.traces.extent
            margin = _MARGIN * (last - first or 1)
            self._set_range(first - margin, last + margin)

    def _zoom(self, view: Any) -> None:
        if self.source.is_live and not self.is_paused:
            self._toggle_pause()
        self._set_range(*view.viewRange()[0])

    def _set_range(self, start: float, end: float) -> None:
        self._range = (start, end)
        for panel in self.signal_panels:
            panel.plot.setXRange(start, end, padding=0)
