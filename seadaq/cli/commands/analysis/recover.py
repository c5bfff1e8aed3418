from pathlib import Path
from typing import Annotated

import typer

from seadaq.cli.options import JsonFlag
from seadaq.cli.output import print_result


def command(
    file: Annotated[Path, typer.Argument(help="A recording that is cut short or damaged.")],
    to: Annotated[
        Path | None, typer.Option(metavar="OUT.mcap", help="Default: NAME-recovered.mcap.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Copy the intact data of a damaged recording to a valid file that other programs can open."""
    from seadaq.files.recording.recovery import recover_recording
    from seadaq.files.recording.scan import RECOVER_HINT

    valid, scan = recover_recording(file, to)
    if valid == file:
        text = f"{file} is intact, with {scan.rows:,} rows: there is nothing to recover"
    else:
        text = f"recovered {scan.rows:,} rows ({scan.duration:.3f} s) to {valid}"
    warnings = [warning.removesuffix(RECOVER_HINT) for warning in scan.warnings]
    result = {"file": valid, "rows": scan.rows, "lost": scan.lost}
    print_result(result, text, as_json=as_json, warnings=warnings)
