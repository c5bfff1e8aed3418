"""Runs a script's law in a thread, so that the script learns the cause even if the law hangs."""

import contextlib
import ctypes
import math
import os
import sys
import threading
import traceback
from collections.abc import Callable

from seadaq.errors import DaemonError, InputError, SeadaqError
from seadaq.stream.script import Row, ScriptSocket

Law = Callable[[Row], float]
_PRIORITY = 1  # the lowest real-time one, far below the loop's


class LawThread(threading.Thread):
    def __init__(self, law: Law, script: ScriptSocket) -> None:
        super().__init__(name="law", daemon=True)
        self._law, self._script = law, script
        self._error: BaseException | None = None
        self._row: Row | None = None  # that the law is working on
        self._has_priority = False

    def run(self) -> None:
        script, has_cores = self._script, len(os.sched_getaffinity(0)) > 1
        try:
            while True:
                if (row := script.next_row()) is not None:
                    self._set_priority(has_cores and script.has_time_to_spare)
                    script.send_law_torque(row, self._answer(row))
        except BaseException as error:
            if self._row is not None:
                self._error = error
                with contextlib.suppress(DaemonError):
                    script.send_law_torque(self._row, math.nan)

    def finish(self, failure: SeadaqError | None) -> None:
        """Ends the thread, and raises the law's error or else `failure`."""
        error, row, frame = self._error, self._row, sys._current_frames().get(self.ident or 0)
        self._script.close()
        if row is not None and frame is not None:
            self._set_priority(False)
        if error is not None:
            if failure is not None:
                error.add_note(str(failure))
            raise error
        if row is not None and frame is not None and failure is not None:
            place = traceback.extract_stack(frame)[-1]
            failure.add_note(f"The law is in line {place.lineno} of {place.filename}: {place.line}")
        if row is not None and self.ident:
            # An endless loop would otherwise slow every later law down.
            thread, ending = ctypes.c_ulong(self.ident), ctypes.py_object(SystemExit)
            ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, ending)
        if failure is not None:
            raise failure

    def _set_priority(self, is_real_time: bool) -> None:
        """Where it is allowed. A law that never sleeps must not have it, or the PC would starve."""
        if is_real_time != self._has_priority:
            self._has_priority = is_real_time
            policy = os.SCHED_FIFO if is_real_time else os.SCHED_OTHER
            with contextlib.suppress(OSError):
                os.sched_setscheduler(
                    self.native_id or 0,
                    policy | os.SCHED_RESET_ON_FORK,
                    os.sched_param(_PRIORITY * is_real_time),
                )

    def _answer(self, row: Row) -> float:
        self._row = row.copy()
        torque = self._law(row)
        if not is_finite_number(torque):
            raise InputError(
                f"the law returned {torque!r:.80} for tick {self._row['tick']}",
                "it must return a finite torque",
            )
        self._row = None
        return torque


def is_finite_number(value: object) -> bool:
    """Also for NumPy's scalars, and its arrays with no dimension."""
    try:
        return not isinstance(value, bool) and math.isfinite(value)  # type: ignore[arg-type]
    except (TypeError, OverflowError):
        return False
