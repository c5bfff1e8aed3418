"""Runs a script's law in a thread, so that the script learns the cause even if the law hangs."""

import contextlib
import ctypes
import math
import sys
import threading
import traceback
from collections.abc import Callable

from seadaq.errors import DaemonError, InputError, SeadaqError
from seadaq.stream.script import Row, ScriptSocket

Law = Callable[[Row], float]


class LawThread(threading.Thread):
    def __init__(self, law: Law, script: ScriptSocket) -> None:
        super().__init__(name="law", daemon=True)
        self._law, self._script = law, script
        self._error: BaseException | None = None
        self._row: Row | None = None  # that the law is working on

    def run(self) -> None:
        script = self._script
        try:
            while True:
                if (row := script.next_row()) is not None:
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
