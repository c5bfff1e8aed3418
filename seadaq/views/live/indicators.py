"""The bar at the top of the window: state, experiment, losses, and a fault's message."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QHBoxLayout, QLabel, QProgressBar, QSizePolicy, QVBoxLayout, QWidget

from seadaq.views.colours import ALARM, CAUTION, FAINT, MEASURED
from seadaq.views.live.panel import coloured
from seadaq.views.live.source import DataSource

_STATE_COLOURS = {
    "armed": CAUTION,
    "disarmed": "#007a59",
    "fault": ALARM,
    "no signal": ALARM,
    "recording": MEASURED,
}
_BADGE = "color: white; font-weight: bold; padding: 4px; border-radius: 4px"
_PROGRESS_STEPS = 1000


class Indicators(QWidget):
    def __init__(self, *buttons: QWidget) -> None:
        super().__init__()
        self.state, self.counts = QLabel(alignment=Qt.AlignmentFlag.AlignCenter), QLabel()
        self.state.setMinimumWidth(110)
        self.activity = QLabel(textFormat=Qt.TextFormat.PlainText)
        self.activity.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.banner = QLabel(textFormat=Qt.TextFormat.PlainText, wordWrap=True)
        self.banner.setStyleSheet(f"background: #fdecea; color: {ALARM}; padding: 6px")
        self.progress = QProgressBar(maximum=_PROGRESS_STEPS)
        self.progress.setFixedWidth(150)
        row = QHBoxLayout()
        row.setSpacing(12)
        for widget in (self.state, self.activity, self.progress, self.counts, *buttons):
            row.addWidget(widget, widget is self.activity)
        column = QVBoxLayout(self)
        column.setContentsMargins(8, 6, 8, 2)
        column.addLayout(row)
        column.addWidget(self.banner)

    def show_state(self, source: DataSource, problem: str | None) -> None:
        state, status = source.state, source.status
        if self.state.text() != state.upper():
            self.state.setText(state.upper())
            self.state.setStyleSheet(f"background: {_STATE_COLOURS.get(state, FAINT)}; {_BADGE}")
        self.activity.setText(_activity(source))
        progress = status.get("progress") if state in ("armed", "disarmed") else None
        self.progress.setVisible(bool(status.get("experiment")) and progress is not None)
        self.progress.setValue(round(_PROGRESS_STEPS * (progress or 0)))
        lost, late = source.lost, status.get("late") or 0
        parts = [
            coloured(f"{status.get('rate') or 0:,.0f} Hz"),
            coloured(f"{lost:,} lost", ALARM if lost else FAINT),
            coloured(f"{late:,} late", CAUTION if late else FAINT),
        ]
        self.counts.setText(" &nbsp; ".join(parts) if status else "")
        message = "\n".join(filter(None, [source.fault, problem]))
        self.banner.setText(message)
        self.banner.setVisible(bool(message))


def _activity(source: DataSource) -> str:
    status = source.status
    if source.state == "no daemon":
        return f"waiting for a daemon at {source.name}"
    if source.state == "no signal":
        return "the daemon has stopped sending, so its state is not known"
    name = f"{status.get('name', '')}{' (simulated)' * bool(status.get('simulated'))}"
    parts = [name, "no zero yet" if status.get("zeroed") is False else None]
    parts += [f"{key} {status[key]}" for key in ("controller", "experiment") if status.get(key)]
    return "  ·  ".join(str(part) for part in [*parts, status.get("outcome")] if part)
