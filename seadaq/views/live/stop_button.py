"""The button that stops the motor, where the daemon's control socket can be reached."""

import time
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QPushButton

from seadaq.errors import SeadaqError
from seadaq.stream.control import request
from seadaq.views.colours import ALARM

_PROBE_INTERVAL = 2.0
_REACHABLE = "Ramp the torque down (Esc). A second press cuts it at once."
_UNREACHABLE = "This window cannot reach the control socket: run `seadaq stop` at the bench."


class StopButton(QPushButton):
    def __init__(self) -> None:
        super().__init__("Stop")
        self.failure: str | None = None  # why the last stop request failed
        self.setShortcut("Esc")
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setStyleSheet(
            f"QPushButton:enabled {{background: {ALARM}; color: white; font-weight: bold}}"
        )
        # Not `clicked`, which waits for the release.
        self.pressed.connect(self._press)
        # One thread may wait for a probe or a first press while the next press goes out.
        self.workers = ThreadPoolExecutor(max_workers=3)
        self._daemon: tuple[Any, Any] = (None, None)
        self._probe: Future[bool] | None = None
        self._probed = 0.0
        self._stopping: Future[Any] | None = None
        self._pressed = False
        self._set_reachable(False)

    def update_status(self, status: dict[str, Any]) -> None:
        """`status` is the stream's latest, or {} when there is no daemon."""
        daemon = status.get("control"), status.get("run")
        if daemon != self._daemon:
            self._daemon, self._probe, self._probed, self.failure = daemon, None, 0.0, None
            self._set_reachable(False)
        if self._probe and self._probe.done():
            self._set_reachable(self._probe.result())
            self._probe = None
        is_due = time.monotonic() - self._probed > _PROBE_INTERVAL
        if is_due and not (self._probe or self.isEnabled()):
            self._probe = self.workers.submit(_is_reachable, *daemon)
            self._probed = time.monotonic()
        if self._stopping and self._stopping.done():
            error = self._stopping.exception()
            self.failure = f"Stop failed: {error}" if error else None
            self._stopping = None
        if status.get("state") != "armed":
            self._pressed, self.failure = False, None

    def _set_reachable(self, reachable: bool) -> None:
        self.setEnabled(reachable)
        self.setToolTip(_REACHABLE if reachable else _UNREACHABLE)

    def _press(self) -> None:
        self._stopping = self.workers.submit(request, self._daemon[0], "stop", now=self._pressed)
        self._pressed = True


def _is_reachable(control: Any, run: Any) -> bool:
    """A stream from another machine may name a path at which a different daemon listens here."""
    if not (isinstance(control, str) and control.startswith("ipc://")):
        return False
    try:
        return bool(request(control, "status").get("run") == run)
    except SeadaqError:
        return False
