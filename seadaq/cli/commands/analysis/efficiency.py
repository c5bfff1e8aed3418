from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from seadaq.cli.options import JsonFlag, PlotOption, RateOption, TimeOption, column
from seadaq.cli.output import print_result
from seadaq.errors import AnalysisError, InputError

if TYPE_CHECKING:
    from seadaq.analysis.static.holds import Holds
    from seadaq.arrays import Floats
    from seadaq.files.importers.table import Table


def command(
    files: Annotated[list[Path], typer.Argument(help="Recordings, or CSV or MAT files.")],
    command: Annotated[
        list[str] | None, column("The commanded torque of each motor: NAME[:SCALE].")
    ] = None,
    measured: Annotated[
        list[str] | None, column("The measured torque of each motor, or of all.")
    ] = None,
    driver_torque: Annotated[
        list[str] | None, column("The driver's own reading, which shows clipping.")
    ] = None,
    time: TimeOption = None,
    rate: RateOption = None,
    degree: Annotated[
        int | None, typer.Option(metavar="N", help="Default: by cross-validation.")
    ] = None,
    min_hold: Annotated[
        float | None, typer.Option(metavar="S", help="Leave out holds that are shorter.")
    ] = None,
    weights: Annotated[
        list[str] | None,
        column(
            "The factor from each motor to the sensor: a column or a number for each motor, "
            "or a file with a row for each hold.",
        ),
    ] = None,
    shared: Annotated[bool, typer.Option("--shared", help="One polynomial for all.")] = False,
    tare: Annotated[bool, typer.Option("--tare", help="Also fit the sensor's offset.")] = False,
    plot: PlotOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Fit the polynomial from commanded to delivered torque, and the friction."""
    from seadaq.analysis.calibration.live_changes import refuse_live_change
    from seadaq.analysis.static.efficiency import fit_holds, holds_of
    from seadaq.analysis.static.holds import join_holds
    from seadaq.analysis.static.recordings import holds_of_run, require_measured_stiffness
    from seadaq.cli.distinct import load_distinct
    from seadaq.views.text.static import describe_efficiency, efficiency_json

    tables, warnings = load_distinct(files)
    parts = {}
    for table in tables:
        file, recording, notes = table.path, table.recording, list[str]()
        try:
            if recording is not None:
                refuse_live_change(recording)
            if recording is not None and not (command or measured or driver_torque or weights):
                holds, notes = holds_of_run(
                    recording.rows, recording.bench, recording.experiment, min_hold
                )
                tare = True
            else:
                table.require_columns({"--command": command, "--measured": measured})
                if recording is not None and "spring_torque" in str(measured):
                    require_measured_stiffness(recording.bench)
                holds = holds_of(
                    _columns(table, command or []),
                    _columns(table, measured or []),
                    table.times(time, rate),
                    min_hold,
                    _weights(table, weights) if weights else None,
                    _columns(table, driver_torque) if driver_torque else None,
                )
        except AnalysisError as error:
            raise AnalysisError(f"{file}: {error}") from error
        parts[str(file)] = holds
        warnings += [*table.warnings, *notes]
    _require_one_efficiency(parts, tare=tare)
    fit = fit_holds(join_holds(list(parts.values())), degree=degree, shared=shared, tare=tare)
    if plot is not None:
        from seadaq.views.plots.figure import save_figure
        from seadaq.views.plots.static import plot_efficiency

        save_figure(plot_efficiency(fit), plot)
    warnings += fit.warnings
    print_result(efficiency_json(fit), describe_efficiency(fit), as_json=as_json, warnings=warnings)


def _require_one_efficiency(parts: "dict[str, Holds]", *, tare: bool) -> None:
    from seadaq.analysis.calibration.acceptance import efficiencies_differ
    from seadaq.analysis.calibration.pooling import require_agreement
    from seadaq.analysis.static.efficiency import fit_holds

    alone = {}
    for name, holds in parts.items():
        # A file with a single step has no curve of its own to compare.
        with suppress(AnalysisError):
            alone[name] = fit_holds(holds, tare=tare)
    require_agreement(alone, efficiencies_differ)


def _split(table: "Table", specs: list[str]) -> list[str]:
    """An option may be repeated, or list its values with commas."""
    parts = []
    for spec in specs:
        is_name = spec.rpartition(":")[0] in table.names or spec in table.names
        parts += [spec] if is_name else spec.split(",")
    return [part.strip() for part in parts]


def _columns(table: "Table", specs: list[str]) -> "Floats":
    return _stacked(table, [table.column(spec) for spec in _split(table, specs)])


def _weights(table: "Table", specs: list[str]) -> "Floats":
    import numpy as np

    from seadaq.files.importers.table import load_table

    if len(specs) == 1 and specs[0] not in table.names and Path(specs[0]).is_file():
        own = load_table(specs[0])
        return _columns(own, own.names)

    def weight(spec: str) -> "Floats":
        try:
            return table.column(spec) if spec in table.names else np.array([float(spec)])
        except ValueError:
            return table.column(spec)

    return _stacked(table, [weight(spec) for spec in _split(table, specs)])


def _stacked(table: "Table", columns: "list[Floats]") -> "Floats":
    import numpy as np

    if len(lengths := {len(each) for each in columns} - {1}) > 1:
        raise InputError(f"the columns of {table.path} differ in length: {sorted(lengths)}")
    return np.column_stack(np.broadcast_arrays(*columns))
