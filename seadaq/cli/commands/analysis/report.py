from pathlib import Path
from typing import Annotated

import typer

from seadaq.cli.options import JsonFlag
from seadaq.cli.output import print_result
from seadaq.errors import InputError


def command(
    paths: Annotated[
        list[Path], typer.Argument(metavar="DIR...", help="Folders of recordings, or recordings.")
    ],
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Default: beside the first recording that is used."),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Analyse recordings, and write the datasheet report.html and calibration.toml."""
    from seadaq.campaign.results import analyse_recordings, write_results
    from seadaq.campaign.selection import recordings_in

    files: list[Path] = []
    for path in paths:
        if not (found := recordings_in(path) if path.is_dir() else [path]):
            remedy = "make some with `seadaq run --do all --out`"
            raise InputError(f"{path} holds no recording: {remedy}")
        files += found
    results = analyse_recordings(files)
    used = {recording.path for recording in results.recordings.values()}
    folder = out or next(file for file in files if file in used).parent
    given = {file.resolve() for file in files}
    others = [file.name for file in recordings_in(folder) if file.resolve() not in given]
    written = write_results(results, folder, keep_calibration=bool(others))
    warnings, calibration = results.warnings, folder / "calibration.toml"
    if others and results.measured and "calibration" not in written:
        warnings.append(
            f"{calibration} was left as it is, since this report lacks {', '.join(others)}: "
            "give the whole folder, or another --out"
        )
    result = results.as_json() | {"calibration": calibration if calibration.exists() else None}
    lines = [results.summary(), *(f"{kind}: {path}" for kind, path in written.items())]
    text, failure = "\n".join(lines).strip(), results.failure
    print_result(result | written, text, as_json=as_json, warnings=warnings, failure=failure)
