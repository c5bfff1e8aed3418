"""Opening the window, and running it until it is closed or a screenshot is saved."""

import contextlib
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from PySide6.QtCore import QBuffer, QEventLoop, Qt, QTimer
from PySide6.QtGui import QColor, QPalette
from PySide6.QtWidgets import QApplication

from seadaq.atomic_write import write_file
from seadaq.bench.signals import ROW
from seadaq.errors import DaemonError, InputError
from seadaq.files.recording.load import Recording
from seadaq.stream.live import no_stream_message
from seadaq.views.colours import TEXT
from seadaq.views.live.result_panels import SpringPanel
from seadaq.views.live.signal_panel import DEFAULT_GROUPS, SignalGroup
from seadaq.views.live.source import DataSource, RecordingSource, StreamSource
from seadaq.views.live.window import Window

FRAME_INTERVAL_MS = 28
CONNECT_TIMEOUT = 5.0  # seconds for which a screenshot waits for a daemon


@contextlib.contextmanager
def open_window(
    source: str | Recording, *, signals: Sequence[str] = (), span: float = 10.0
) -> Iterator[Window]:
    """`source` is a stream's endpoint or a recording. Each of `signals` gets its own panel."""
    for name in signals:
        if name not in (known := ROW.names or ()):
            raise InputError(f"there is no signal '{name}': choose from {', '.join(known)}")
    groups = [SignalGroup(name, (name,)) for name in dict.fromkeys(signals)] or DEFAULT_GROUPS
    _start_qt()
    kept = sorted({*SpringPanel.SIGNALS, *(name for group in groups for name in group.signals)})
    if isinstance(source, str):
        data: DataSource = StreamSource(source, kept, span)
    else:
        data = RecordingSource(source, kept)
    with contextlib.closing(data), contextlib.closing(Window(data, groups, span)) as window:
        window.draw_frame()
        window.show()
        with window.stop.workers:  # on exit, waits for a stop request that is still being sent
            yield window


def run_window(window: Window, until: Callable[[], object]) -> None:
    """Draw frames until the window is closed or `until()` is true."""
    loop, timer = QEventLoop(), QTimer()
    failures: list[Exception] = []

    def frame() -> None:
        try:
            window.draw_frame()
            if until() or not window.isVisible():
                loop.quit()
        except Exception as error:
            # Qt would print it and continue, and the frozen window would look live.
            failures.append(error)
            loop.quit()

    timer.setTimerType(Qt.TimerType.PreciseTimer)
    timer.timeout.connect(frame)
    timer.start(FRAME_INTERVAL_MS)
    loop.exec()
    timer.stop()
    if failures:
        raise failures[0]


def wait_for_data(window: Window, seconds: float, interrupted: Callable[[], bool]) -> None:
    """Wait for the first rows of a live window, and then for `seconds` more."""
    deadline = time.monotonic() + CONNECT_TIMEOUT
    source = window.source
    run_window(window, lambda: source.traces.rows or time.monotonic() > deadline or interrupted())
    if source.state == "no daemon":
        raise DaemonError(no_stream_message(source.name, CONNECT_TIMEOUT))
    deadline = time.monotonic() + seconds
    run_window(window, lambda: time.monotonic() > deadline or interrupted())


def save_screenshot(window: Window, path: Path) -> None:
    # The first pass computes the layout, and the second draws with it.
    for _ in range(2):
        window.draw_frame(with_text=True)
        QApplication.processEvents()
    image = QBuffer()
    if not window.grab().save(image, path.suffix[1:]):
        raise InputError(f"cannot write {path}: its name should end in .png or .jpg")
    write_file(path, lambda file: file.write(image.data().data()), if_exists="replace")


def _start_qt() -> None:
    if QApplication.instance() is None:
        QApplication(["seadaq"]).setStyle("Fusion")
        # The plots are dark on white under any desktop theme.
        palette = QPalette(QColor("#eef0f3"), QColor("white"))
        palette.setColor(QPalette.ColorRole.WindowText, TEXT)
        QApplication.setPalette(palette)
