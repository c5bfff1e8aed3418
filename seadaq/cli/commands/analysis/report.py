from pathlib import Path
from typing import Annotated

import typer

from seadaq.cli.options import FiguresOption, JsonFlag
from seadaq.cli.output import print_result


def command(
    paths: Annotated[
        list[Path], typer.Argument(metavar="DIR...", help="Folders of recordings, or recordings.")
    ],
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Default: beside the first recording that is used."),
    ] = None,
    figures: FiguresOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Analyse recordings, and write the datasheet report.html and calibration.toml."""
    from seadaq.api.datasheet import report

    found = report(paths)
    folder = out or found.folder
    written, calibration = found.write(folder, figures=figures), folder / "calibration.toml"
    result = found.as_json() | {"calibration": calibration if calibration.exists() else None}
    places = written | ({"figures": folder / "figures"} if figures else {})
    text = "\n".join([str(found), *(f"{kind}: {path}" for kind, path in places.items())]).strip()
    warnings, failure = found.warnings, found.failure
    print_result(result | written, text, as_json=as_json, warnings=warnings, failure=failure)
