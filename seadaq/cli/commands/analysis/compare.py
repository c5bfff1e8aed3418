from pathlib import Path
from typing import Annotated, Any

import typer

from seadaq.atomic_write import kept_note
from seadaq.cli.options import FiguresOption, JsonFlag, PlotOption
from seadaq.cli.output import print_result
from seadaq.errors import InputError


def command(
    paths: Annotated[
        list[Path], typer.Argument(metavar="PATH...", help="Recordings, or folders of recordings.")
    ],
    to: Annotated[Path | None, typer.Option(metavar="FILE.csv", help="Write the table.")] = None,
    plot: PlotOption = None,
    curve: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="What --plot overlays, such as bandwidth or step."),
    ] = None,
    figures: FiguresOption = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="For --figures. Default: figures.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Compare recordings or runs: the settings that differ, the results and the curves."""
    if curve and not plot:
        raise InputError("--curve needs --plot FILE")
    if out and not figures:
        raise InputError("--out needs --figures pdf, svg or png", "--to writes the table")
    from seadaq.api.comparison.table import compare
    from seadaq.views.plots.figure import save_figure

    found = compare(paths)
    result: dict[str, Any] = found.as_json() | {"curves": found.curves}
    lines = [str(found)]
    if to is not None:
        result |= {"file": to, "kept": found.to_csv(to)}
        lines.append(f"wrote {to}{kept_note(to, result['kept'])}")
    if plot is not None:
        save_figure(found.plot(curve), plot)
    if figures is not None:
        result["figures"] = found.save_figures(out or "figures", figures)
        lines.append(f"figures: {', '.join(map(str, result['figures']))}")
    print_result(result, "\n".join(lines), as_json=as_json, warnings=found.warnings)
