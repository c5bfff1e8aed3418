"""The recorder: a subscriber that writes the stream to files and reports its progress."""

import contextlib
import os
import socket
import time
import uuid
from collections import deque
from pathlib import Path
from typing import Any

from seadaq.errors import SeadaqError
from seadaq.recorder.open_files import OpenFiles, Saved
from seadaq.stream.messages import Event, Message
from seadaq.stream.subscriber import Subscriber

POLL_INTERVAL = 0.02
_REPEAT_INTERVAL = 1.0
_PROGRESS_INTERVAL = 0.1
_REPORT_ROWS = 200
_DRAIN_TIMEOUT = 2.0


class Recorder(contextlib.ExitStack):
    """Call `step` in a loop. Leaving the `with` block finishes the open files."""

    def __init__(
        self, stream: str, replay: str | None, out: Path, *, continuous: bool = False
    ) -> None:
        super().__init__()
        self._subscriber = self.enter_context(Subscriber(stream, replay))
        self.callback(self._write, [], last=True)
        self._files = OpenFiles(out, continuous=continuous)
        self._id = f"{socket.gethostname()}:{os.getpid()}:{uuid.uuid4().hex[:6]}"
        self._recently_saved: deque[tuple[int, str]] = deque(maxlen=8)
        self._report: dict[str, Any] = {}
        self._reported = 0.0
        self._failed = self._is_report_due = False

    def step(self) -> list[Message | Saved]:
        """Write what has arrived, and return it along with the recordings that it finished."""
        return self._write(self._subscriber.poll(POLL_INTERVAL))

    def finish(self) -> list[Message | Saved]:
        """Receive the remaining messages, and finish the open files."""
        handled: list[Message | Saved] = []
        deadline = time.monotonic() + _DRAIN_TIMEOUT
        while (arrived := self._subscriber.poll(POLL_INTERVAL / 4)) and not self._failed:
            handled += self._write(arrived)
            if time.monotonic() > deadline:
                break
        return handled + self._write([], last=True)

    def _write(self, messages: list[Message], *, last: bool = False) -> list[Message | Saved]:
        handled: list[Message | Saved] = []
        if self._failed:
            return handled
        try:
            for message in messages:
                self._files.handle(message)
                if isinstance(message, Event):
                    self._is_report_due = True
                    if message["kind"] == "connected":
                        self._recently_saved.clear()
                handled += [message, *self._collect_saved()]
            if last:
                self._files.finish()
            self._files.flush_if_due()
        except OSError as error:
            self._failed = True
            self._files.abandon()
            cause = f"cannot write to {self._files.out}: {(error.strerror or str(error)).lower()}"
            self._send_report(failure=cause)
            raise SeadaqError(
                f"{cause}; what was written still opens: make room, or choose another --out"
            ) from error
        handled += self._collect_saved()
        self._send_report(left=last)
        return handled

    def _collect_saved(self) -> list[Saved]:
        saved, self._files.saved = self._files.saved, []
        self._recently_saved += [(s.take, str(s.path)) for s in saved if s.take is not None]
        return saved

    def _send_report(self, *, failure: str | None = None, left: bool = False) -> None:
        """The first report registers this recorder."""
        position = self._subscriber.position
        if position is None:
            return
        unwritten = self._report.get("rows", 0) if failure else self._files.unwritten
        report: dict[str, Any] = {
            "request": "report",
            "recorder": self._id,
            "run": self._subscriber.run,
            "rows": position.row if unwritten is None else unwritten,
            "sequence": self._report.get("sequence", -1) if failure else position.sequence - 1,
            "saved": list(self._recently_saved),
            "failure": failure,
            "left": left,
        }
        # Each report wakes the daemon, so plain progress is reported less often.
        last, age = self._report, time.monotonic() - self._reported
        has_news = any(report[key] != last.get(key) for key in ("run", "saved", "failure", "left"))
        is_urgent = has_news or self._is_report_due or report["rows"] - last["rows"] >= _REPORT_ROWS
        is_due = age > (_REPEAT_INTERVAL if report == last else _PROGRESS_INTERVAL)
        if (is_urgent or (is_due and not left)) and self._subscriber.send(report):
            self._report, self._reported, self._is_report_due = report, time.monotonic(), False
