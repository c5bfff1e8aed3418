"""`report`, which `seadaq report` calls."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from seadaq.api.result import Result, ResultTable
from seadaq.api.sources import File, is_file
from seadaq.atomic_write import kept_note
from seadaq.campaign.results import Results, analyse_recordings, write_results
from seadaq.campaign.selection import recordings_in
from seadaq.errors import InputError
from seadaq.files.recording.load import Recording
from seadaq.views.text.specifications import HEADER, Specification

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Report(Result):
    """The analysis of all recordings of one actuator.

    Attributes
    ----------
    specifications : dict of Specification
        The datasheet's first table. Each has a `value`, an `interval`, a `unit` and `conditions`.
    calibration : Calibration
    failure : AnalysisError or None
        Why the sweeps and staircases gave no calibration.
    """

    def __init__(self, results: Results, files: list[Path]) -> None:
        self._results, self._files = results, files
        self.specifications: dict[str, Specification] = results.specifications
        self.calibration, self.failure = results.calibration, results.failure
        self.warnings = tuple(results.warnings)

    @property
    def folder(self) -> Path:
        """That of the first recording that was used."""
        used = {recording.path for recording in self._results.recordings.values()}
        return next(file for file in self._files if file in used).parent

    def _figures(self) -> dict[str, Any]:
        return self._results.as_json()

    def write(
        self, out: str | os.PathLike[str] | None = None, *, figures: str | None = None
    ) -> dict[str, Any]:
        """Write report.html, and calibration.toml unless `out` also has other recordings.

        Parameters
        ----------
        out : path, optional
            The folder. The default is `folder`.
        figures : {"pdf", "svg", "png"}, optional
            Also write specifications.csv, and into figures/ each plot with its data.

        Returns
        -------
        dict
            The paths that were written, as `report`, `calibration`, `specifications`, `figures`.
        """
        from seadaq.views.datasheet import figure_files

        results, folder = self._results, self.folder if out is None else Path(out)
        kind = figures and figure_files.check_format(figures)
        given = {file.resolve() for file in self._files}
        others = [file.name for file in recordings_in(folder) if file.resolve() not in given]
        written: dict[str, Any] = write_results(results, folder, keep_calibration=bool(others))
        warnings = results.warnings
        if others and results.measured and "calibration" not in written:
            warnings.append(
                f"{folder / 'calibration.toml'} was left as it is, since this report lacks "
                f"{', '.join(others)}: give the whole folder, or another --out"
            )
        if kind:
            written["specifications"] = table = folder / "specifications.csv"
            simulated = results.simulated
            if kept := figure_files.write_specifications(self.specifications, table, simulated):
                warnings.append(f"{table} is new{kept_note(table, kept)}")
            plots = figure_files.datasheet_plots(results.findings, results.recordings)
            written["figures"], about_kept = figure_files.write_figures(
                plots, folder / "figures", kind, simulated
            )
            warnings += about_kept
        self.warnings = tuple(warnings)
        return written

    def plots(self) -> dict[str, "Figure"]:
        """Each plot of the datasheet, by the name of its file."""
        from seadaq.views.datasheet.figure_files import datasheet_plots

        plots = datasheet_plots(self._results.findings, self._results.recordings)
        return {plot.name: plot.figure for plot in plots}

    def plot(self, name: str | None = None) -> "Figure":
        """One of `plots`. The default is the closed-loop bandwidth, or else the first."""
        plots = self.plots()
        if (name := name or next(iter({"bandwidth"} & {*plots} or plots), "")) not in plots:
            raise InputError(f"there is no plot '{name}'; there are: {', '.join(plots) or 'none'}")
        return plots[name]

    def __str__(self) -> str:
        return self._results.summary()

    def _draw(self) -> "Figure":
        return self.plot()

    def _table(self) -> ResultTable:
        source = [("source", "simulated", "")] * self._results.simulated
        return ResultTable(
            [*source, *(each.cells for each in self.specifications.values())], HEADER
        )

    def _summary(self) -> str:
        count = sum(each.measurement is not None for each in self.specifications.values())
        recordings = len(self._results.recordings)
        return f"{count} of {len(self.specifications)} figures, from {recordings} recording(s)"


def report(*paths: File | Iterable[File]) -> Report:
    """Analyse the recordings of one actuator, for its datasheet and calibration.

    Parameters
    ----------
    *paths : Recording, path, or a list of them
        Recordings, or folders of recordings. Up to 256 recordings in all.

    Returns
    -------
    Report
        Nothing is written until you call its `write`.

    Raises
    ------
    InputError
        If no recording is readable.
    """
    given = [each for path in flattened(paths) for each in recordings_at(path)]
    files = [each.path if isinstance(each, Recording) else each for each in given]
    return Report(analyse_recordings(given), files)


def flattened(paths: Iterable[File | Iterable[File]]) -> list[File]:
    listed = (
        path if isinstance(path, Iterable) and not is_file(path) else [path] for path in paths
    )
    flat: list[Any] = [each for part in listed for each in part]
    if wrong := [each for each in flat if not is_file(each)]:
        raise InputError(f"{wrong[0]!r:.80} is neither a recording nor a path")
    return flat


def recordings_at(path: File) -> list[Path | Recording]:
    if isinstance(path, Recording):
        return [path]
    return [*recordings_in_folder(Path(path))] if Path(path).is_dir() else [Path(path)]


def recordings_in_folder(folder: Path) -> list[Path]:
    if not (found := recordings_in(folder)):
        raise InputError(f"{folder} holds no recording: make some with `seadaq run --do all --out`")
    return found
