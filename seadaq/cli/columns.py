"""The options that select columns of imported files."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from seadaq.errors import InputError

if TYPE_CHECKING:
    from seadaq.files.importers.table import Table

TimeOption = Annotated[str | None, typer.Option(metavar="COLUMN", help="The samples' times.")]
RateOption = Annotated[float | None, typer.Option(metavar="HZ", help="The sample rate.")]
PlotOption = Annotated[Path | None, typer.Option(metavar="FILE.png", help="Draw the result.")]


def require_columns(table: "Table", options: Mapping[str, object]) -> None:
    """`options` maps each flag that names a column to its value."""
    if missing := [flag for flag, value in options.items() if not value]:
        raise InputError(
            f"name the columns of {table.path} with {' and '.join(missing)}. "
            f"It has: {table.listed_names}"
        )
