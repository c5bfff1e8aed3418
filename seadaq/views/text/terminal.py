"""The daemon in a terminal: a live panel, or plain lines when there is no terminal."""

import contextlib
import math
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Self

if TYPE_CHECKING:
    from rich.live import Live

KEY_SIGNALS = (
    "torque_applied",
    "deflection",
    "spring_torque",
    "load_cell",
    "load_angle",
    "motor_velocity",
    "temperature",
)
_ROUTINE_EVENTS = ("state", "set", "zero", "experiment_start", "experiment_end")
_INTERVAL = 0.2
_BAR_WIDTH = 30
_COLOURS = {"disarmed": "green", "armed": "yellow", "fault": "red"}

Status = Mapping[str, Any]


def status_line(status: Status) -> str:
    parts = [f"{status['name']}: {status['state']}"]
    parts += [f"controller {status['controller']}"] * bool(status["controller"])
    parts += ["simulated"] * status["simulated"] + ["not connected"] * (not status["connected"])
    parts += ["no zero"] * (not status["zeroed"])
    counts = f"{status['late']} late, {status['lost']} lost, {status['bad_frames']} bad frames"
    return f"{', '.join(parts)}; {status['rate']:g} Hz, {counts}"


def details(status: Status) -> list[str]:
    lines = []
    if fault := status["fault"]:
        lines += [f"fault: {fault['message']}", f"remedy: {fault['remedy']}; then `seadaq reset`"]
    if status.get("in_command"):
        lines.append(f"in command: {status['in_command']}")
    if status["experiment"]:
        filled = round(_BAR_WIDTH * (progress := status["progress"] or 0.0))
        lines.append(f"{status['experiment']} [{'#' * filled:{_BAR_WIDTH}}] {progress:.0%}")
    for name in KEY_SIGNALS:
        value = status["signals"].get(name)
        if value is not None and math.isfinite(value):
            lines.append(f"  {name:15}{value:+10.4f} {status['units'][name]}")
    return lines


def read_answer(question: str) -> str | None:
    """None at the end of the input."""
    print(f"{question} ", end="", file=sys.stderr, flush=True)
    answer = sys.stdin.readline()
    print(end="" if sys.stdin.isatty() and answer else "\n", file=sys.stderr)
    return answer.strip() if answer else None


def ask(question: str) -> bool:
    return (read_answer(f"{question} [y/N]") or "").lower() in ("y", "yes")


class Display:
    """Shows each status on stderr: in place on a terminal, and otherwise only at each 25%."""

    def __init__(self) -> None:
        self._live: Live | None = None
        self._quarter: tuple[str, int] | None = None

    def show(self, status: Status) -> None:
        if sys.stderr.isatty():
            self._draw(status)
        elif status["progress"] is not None:
            quarter = (status["experiment"], int(4 * status["progress"]))
            if quarter != self._quarter and 0 < quarter[1] < 4:
                self.say(f"{status['experiment']} {status['progress']:.0%}, {status['late']} late")
            self._quarter = quarter

    def say(self, line: str) -> None:
        if self._live is None:
            print(line, file=sys.stderr, flush=True)
        else:
            self._live.console.print(line, markup=False, highlight=False, emoji=False)

    def close(self) -> None:
        if self._live is not None:
            live, self._live = self._live, None
            live.stop()

    def _draw(self, status: Status) -> None:
        from rich.console import Console
        from rich.live import Live
        from rich.text import Text

        if self._live is None:
            console = Console(stderr=True)
            self._live = Live(
                console=console, auto_refresh=False, transient=True, redirect_stdout=False
            )
            self._live.start()
        top = (status_line(status), f"bold {_COLOURS[status['state']]}")
        text = Text.assemble(top, *(f"\n{line}" for line in details(status)))
        self._live.update(text, refresh=True)


class TerminalView:
    """Draws in its own thread, so that a blocked or closed terminal delays nothing else."""

    def __init__(
        self, status: Callable[[], Status], events: deque[dict[str, Any]], *, quiet: bool = False
    ) -> None:
        self._status, self._events, self._is_quiet = status, events, quiet
        self._display = Display()
        self._drawing = threading.Lock()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="view", daemon=True)
        self._warnings: deque[str] = deque(maxlen=100)
        self.is_asking = False

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._thread.join(timeout=2.0)

    @property
    def warnings(self) -> list[str]:
        return list(dict.fromkeys(self._warnings))

    def confirm(self, question: str) -> bool:
        with self._asking():
            return ask(question)

    def read_answer(self, question: str) -> str | None:
        with self._asking():
            return read_answer(question)

    @contextlib.contextmanager
    def _asking(self) -> Iterator[None]:
        with self._drawing:
            self._print_events()
            self._display.close()
            self.is_asking = True
            try:
                yield
            finally:
                self.is_asking = False

    def _run(self) -> None:
        with contextlib.suppress(OSError):
            while not self._stopping.wait(_INTERVAL):
                with self._drawing:
                    self._print_events()
                    if sys.stderr.isatty() or not self._is_quiet:
                        self._display.show(self._status())
            self._display.close()
            self._print_events()

    def _print_events(self) -> None:
        while self._events:
            event = self._events.popleft()
            kind, message = event["kind"], event["message"]
            if kind == "warning":
                self._warnings.append(message)
                self._display.say(f"warning: {message}")
            elif kind == "fault":
                self._display.say(f"fault: {message}. Remedy: {event['remedy']}")
            elif self._is_quiet and kind in _ROUTINE_EVENTS:
                pass
            elif kind != "setup" and event.get("state") != "fault":
                self._display.say(message)
