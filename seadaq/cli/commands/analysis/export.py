from pathlib import Path
from typing import Annotated

import typer

from seadaq.cli.options import JsonFlag
from seadaq.cli.output import print_result


def command(
    file: Annotated[Path, typer.Argument(help="A recording.")],
    to: Annotated[Path, typer.Option(metavar="OUT", help="Ends in .csv, .mat or .parquet.")],
    as_json: JsonFlag = False,
) -> None:
    """Copy a recording's signals to CSV, MAT or Parquet, in SI units."""
    from seadaq.atomic_write import kept_note
    from seadaq.files.export import export_recording

    scan, kept = export_recording(file, to)
    result = {"file": to, "kept": kept, "rows": scan.rows, "lost": scan.lost}
    text = f"wrote {scan.rows:,} rows to {to}{kept_note(to, kept)}"
    print_result(result, text, as_json=as_json, warnings=scan.warnings)
