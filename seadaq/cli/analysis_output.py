"""What the commands share that print a result of the Python API."""

from pathlib import Path
from typing import TYPE_CHECKING

from seadaq.cli.output import print_result

if TYPE_CHECKING:
    from seadaq.api.result import Result


def draw(result: "Result", path: Path | None) -> None:
    if path is not None:
        from seadaq.views.plots.figure import save_figure

        save_figure(result.plot(), path)


def show_result(result: "Result", *, as_json: bool, plot: Path | None = None) -> None:
    draw(result, plot)
    print_result(result.as_json(), str(result), as_json=as_json, warnings=result.warnings)
