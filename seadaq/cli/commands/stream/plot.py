import os
from pathlib import Path
from typing import Annotated

import typer

from seadaq.cli.options import StreamOption
from seadaq.cli.output import print_result
from seadaq.cli.watching import catch_interrupts
from seadaq.errors import InputError
from seadaq.stream import DEFAULT_STREAM

MAX_SPAN = 600.0


def command(
    file: Annotated[
        Path | None, typer.Argument(help="A recording, to show in place of the stream.")
    ] = None,
    stream: StreamOption = DEFAULT_STREAM,
    signal: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Show this signal, not the defaults. May be repeated."),
    ] = None,
    span: Annotated[
        float, typer.Option(metavar="S", help="Width of the time axis in seconds.")
    ] = 10,
    screenshot: Annotated[
        Path | None, typer.Option(metavar="FILE.png", help="Save a picture, and open no window.")
    ] = None,
    after: Annotated[
        float, typer.Option(metavar="S", help="Seconds of data to wait for before a screenshot.")
    ] = 2,
) -> None:
    """Watch the signals, the Bode plot and the efficiency, live or from a recording."""
    if not 0.01 <= span <= MAX_SPAN:
        raise InputError(f"--span should be from 0.01 to {MAX_SPAN:g} s, and it is {span:g}")
    if not after >= 0:
        raise InputError(f"--after should be 0 s or more, and it is {after:g}")
    if screenshot and screenshot.suffix.lower() != ".png":
        raise InputError(f"cannot draw to {screenshot}: its name should end in .png")
    _require_qt(offscreen=screenshot is not None)
    from seadaq.files.recording.load import load_recording
    from seadaq.views.live.app import open_window, run_window, save_screenshot, wait_for_data

    recording = None if file is None else load_recording(file)
    if recording is not None:
        print_result({}, "", as_json=False, warnings=recording.warnings)
    source = stream if recording is None else recording
    signals = [name.strip() for names in signal or [] for name in names.split(",")]
    with (
        catch_interrupts() as interrupted,
        open_window(source, signals=signals, span=span) as window,
    ):
        if screenshot is None:
            run_window(window, interrupted.is_set)
            return
        if recording is None:
            wait_for_data(window, after, interrupted.is_set)
        save_screenshot(window, screenshot)
    print(f"wrote {screenshot}")


def _require_qt(*, offscreen: bool) -> None:
    if offscreen:
        os.environ["QT_QPA_PLATFORM"] = "offscreen"
    os.environ["PYQTGRAPH_QT_LIB"] = "PySide6"
    try:
        import PySide6.QtWidgets  # noqa: F401, I001
        import pyqtgraph  # noqa: F401
    except ModuleNotFoundError as error:
        raise InputError(
            'the plot needs pyqtgraph and Qt: pip install ".[plot]" in the clone of seadaq'
        ) from error
    except ImportError as error:
        raise InputError(
            f"Qt cannot be loaded ({error}): install its system libraries, which on Debian and "
            "Ubuntu are libegl1 libgl1 libglib2.0-0 libfontconfig1 libdbus-1-3 libxkbcommon0"
        ) from error
    # Without a display, Qt would abort the process.
    if not any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"))):
        raise InputError(
            "there is no display: use --screenshot FILE.png, `seadaq status --watch`, or run "
            "`seadaq plot --stream tcp://HOST:PORT` on a machine that has one"
        )
