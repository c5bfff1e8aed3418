"""`compare` and its table."""

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from seadaq.api.comparison.rows import Row, rows_of
from seadaq.api.datasheet import flattened
from seadaq.api.result import Result, ResultTable
from seadaq.api.sources import File
from seadaq.errors import InputError
from seadaq.files.spreadsheet import write_csv
from seadaq.views.text.columns import in_columns
from seadaq.views.text.static import quantity
from seadaq.views.text.user_text import are_distinct, one_line

if TYPE_CHECKING:
    import pandas
    from matplotlib.figure import Figure

    from seadaq.views.plots.overlay import Curve

_CELL_WIDTH, _KEYS_IN_LABEL = 40, 2
_CAPTIONS = {
    "bandwidth": "Measured divided by requested, with 95% bands; dots mark −3 dB",
    "response": "Applied torque to deflection, with 95% bands",
    "step": "The start of the step response",
    "impedance": "Output impedance",
    "cycles": "The mean cycle",
    "spring": "The load cell, referred to the spring, against deflection",
    "efficiency": "The efficiency polynomial, at the motor",
}


class Comparison(Result):
    """A table with a row for each recording or run.

    `comparison[column]` lists the values of one column, such as "torque_loop.kp" or "bandwidth_hz".

    Attributes
    ----------
    rows : list of Row
    settings, results : list of str
        The dotted keys that differ between the rows, and the names of the results.
    curves : list of str
        What `plot` can draw.
    """

    def __init__(self, rows: list[Row], warnings: Sequence[str]) -> None:
        self.rows, self.settings = rows, list(rows[0].settings)
        self._units = {key: each.unit for row in rows for key, each in row.results.items()}
        self.results, self._curves = list(self._units), _overlays(rows)
        self.curves = list(self._curves)
        own = (f"{row.name}: {text}" for row in rows for text in row.warnings)
        self.warnings = (*warnings, *map(one_line, own))

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, column: str) -> list[Any]:
        if column not in (columns := self._columns()):
            raise KeyError(f"there is no column {column!r}; there are: {', '.join(columns)}")
        return columns[column]

    def _figures(self) -> dict[str, Any]:
        keys = ("name", "path", "note", "simulated", "settings", "warnings")
        rows = [
            {key: getattr(row, key) for key in keys}
            | {"results": {key: each.value for key, each in row.results.items()}}
            | {"intervals": {key: each.interval for key, each in row.results.items()}}
            for row in self.rows
        ]
        return {"settings": self.settings, "units": self._units, "rows": rows}

    def to_csv(self, path: str | os.PathLike[str]) -> Path | None:
        """Write the table, in SI units. Returns the new name of a file that was there before."""
        columns = self._columns()
        rows = zip(*columns.values(), strict=True)
        return write_csv(Path(path), list(columns), ([*map(_flat, row)] for row in rows))

    def to_pandas(self) -> "pandas.DataFrame":
        """A DataFrame with the columns of the CSV file, and with the units in `attrs["units"]`."""
        try:
            import pandas
        except ImportError as error:
            raise InputError("to_pandas() needs pandas: pip install pandas") from error
        frame = pandas.DataFrame(self._columns())
        frame.attrs["units"] = dict(self._units)
        return frame

    def plot(self, curve: str | None = None) -> "Figure":
        """Overlay one kind of `curves`, by default the first."""
        from seadaq.views.plots.overlay import plot_overlay

        if (curve := curve or next(iter(self.curves), "")) not in self._curves:
            have = ", ".join(self.curves) or "none"
            raise InputError(f"these recordings have no such curve to draw; they have: {have}")
        return plot_overlay(self._curves[curve])

    def save_figures(self, folder: str | os.PathLike[str], format: str = "pdf") -> list[Path]:
        """Write each of `curves` at a journal's column width, with its data, as compare-NAME."""
        from seadaq.views.datasheet.blocks import Plot
        from seadaq.views.datasheet.figure_files import write_figures

        plots = (
            Plot(self.plot(name), _CAPTIONS[name.partition("-")[0]], f"compare-{name}")
            for name in self.curves or [""]
        )
        simulated = any(row.simulated for row in self.rows)
        paths, kept = write_figures(plots, Path(folder), format, simulated, "compare-captions.txt")
        self.warnings = (*self.warnings, *kept)
        return paths

    def __str__(self) -> str:
        rows, header = self._table()
        cells = [[one_line(cell, _CELL_WIDTH) for cell in row[1:]] for row in rows]
        lines = [[one_line(row[0]), *rest] for row, rest in zip(rows, cells, strict=True)]
        source = "Simulated. " * all(row.simulated for row in self.rows)
        return f"{in_columns([header, *lines])}\n\n{source}± is the 95% interval."

    def _columns(self) -> dict[str, list[Any]]:
        columns = {key: [getattr(row, key) for row in self.rows] for key in ("name", "note")}
        columns |= {key: [row.settings[key] for row in self.rows] for key in self.settings}
        for key in self.results:
            found = [row.results.get(key) for row in self.rows]
            columns[key] = [each.value if each else math.nan for each in found]
            if any(each and math.isfinite(each.margin) for each in found):
                for end, suffix in enumerate(("low", "high")):
                    ends = [each.interval[end] if each else math.nan for each in found]
                    columns[f"{key}_{suffix}"] = ends
            if len({each.unit for each in found if each}) > 1:
                columns[f"{key}_unit"] = [each.unit if each else "" for each in found]
        columns["simulated"] = [row.simulated for row in self.rows]
        return columns | {"warnings": ["; ".join(row.warnings) for row in self.rows]}

    def _table(self) -> ResultTable:
        columns = {"name": [row.name for row in self.rows]}
        if any(row.note for row in self.rows):
            columns["note"] = [row.note for row in self.rows]
        if len({row.simulated for row in self.rows}) > 1:
            columns["simulated"] = [_setting_text(row.simulated) for row in self.rows]
        for key in self.settings:
            columns[key] = [_setting_text(row.settings[key]) for row in self.rows]
        for key in self.results:
            units = {row.results[key].unit for row in self.rows if key in row.results}
            unit = self._units[key] if len(units) == 1 else ""
            is_named = not unit or key.lower().endswith(f"_{unit.lower()}")
            columns[key if is_named else f"{key} ({unit})"] = [
                quantity(each.value, each.unit * (not unit), each.margin, digits=3)
                if (each := row.results.get(key)) and math.isfinite(each.value)
                else "-"
                for row in self.rows
            ]
        return ResultTable(list(zip(*columns.values(), strict=True)), list(columns))

    def _summary(self) -> str:
        return f"{len(self.rows)} rows that differ in {', '.join(self.settings) or 'no setting'}"

    def _draw(self) -> "Figure":
        return self.plot()


def compare(*paths: File | Iterable[File] | Mapping[str, File | Iterable[File]]) -> Comparison:
    """Compare recordings or runs: the settings that differ, the results, and the curves.

    Parameters
    ----------
    *paths : Recording, path, a list of them, or one dict of them by name
        A recording is a row. A folder is one row too, unless it is the only path or repeats an
        experiment: then each of its recordings is. Up to 256 recordings in all.

    Returns
    -------
    Comparison
        Print it, or call its `plot`, `save_figure`, `to_csv` or `to_pandas`.

    Raises
    ------
    InputError
        If a path is no recording, or a folder holds none.
    """
    if len(paths) == 1 and isinstance(named := paths[0], Mapping):
        return Comparison(*rows_of({str(name): flattened([each]) for name, each in named.items()}))
    return Comparison(*rows_of(flattened(paths)))


def _flat(value: Any) -> Any:
    return str(list(value)) if isinstance(value, list | tuple) else value


def _setting_text(value: Any, absent: str = "-") -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_setting_text, value))}]"
    if isinstance(value, bool):
        return str(value).lower()
    return absent if value is None else f"{value:.7g}" if isinstance(value, float) else str(value)


def _labels(rows: Sequence[Row]) -> list[str]:
    """The first of these that tells the rows apart: notes, a few settings, or names."""
    notes, first = [row.note for row in rows], rows[0].settings
    keys = [key for key in first if any(row.settings[key] != first[key] for row in rows)]
    settings = [
        ", ".join(
            f"{key.rpartition('.')[2]} = {_setting_text(row.settings[key], 'none')}" for key in keys
        )
        for row in rows
        if len(keys) <= _KEYS_IN_LABEL
    ]
    for labels in (notes, settings) if not any(row.is_named for row in rows) else ():
        if labels and are_distinct(labels):
            return labels
    return [row.name for row in rows]


def _overlays(rows: Sequence[Row]) -> dict[str, dict[str, "Curve"]]:
    """Curves of one kind but with other units get a figure of their own."""
    named: dict[str, dict[str, Curve]] = {}
    for kind in _CAPTIONS:
        by_axes: dict[tuple[str, ...], dict[str, Curve]] = {}
        drawn = [row for row in rows if any(each[0] == kind for each in row.curves)]
        for row, label in zip(drawn, _labels(drawn) if drawn else (), strict=True):
            curves = [(own, curve) for each, own, curve in row.curves if each == kind]
            for own, curve in curves:
                name = label if len(curves) == 1 else f"{label}: {own}"
                by_axes.setdefault(curve.axis_labels, {})[name] = curve
        named |= {kind + f"-{n}" * (n > 1): each for n, each in enumerate(by_axes.values(), 1)}
    return named
