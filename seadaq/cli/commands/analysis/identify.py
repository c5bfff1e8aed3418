from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from seadaq.cli.options import BandOption, JsonFlag, PlotOption, RateOption, TimeOption, column
from seadaq.cli.output import print_result
from seadaq.errors import InputError

if TYPE_CHECKING:
    from seadaq.files.importers.table import Table


def command(
    files: Annotated[
        list[Path], typer.Argument(help="Recordings, or CSV or MAT files, of one actuator.")
    ],
    command: Annotated[str | None, column("The motor's torque, as NAME[:SCALE].")] = None,
    motor: Annotated[str | None, column("The motor's angle.")] = None,
    load: Annotated[str | None, column("The load's angle.")] = None,
    reference: Annotated[str | None, column("What was injected into a closed loop.")] = None,
    actuator_type: Annotated[
        str | None, typer.Option("--type", metavar="T", help="fsea (the default), rfsea or tfsea.")
    ] = None,
    gear_ratio: Annotated[
        float | None, typer.Option(metavar="N", help="Motor angle over load angle. Default: 1.")
    ] = None,
    time: TimeOption = None,
    rate: RateOption = None,
    period: Annotated[
        float | None, typer.Option(metavar="S", help="Of an excitation that repeats.")
    ] = None,
    band: BandOption = None,
    plot: PlotOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Fit inertias, dampings, stiffness, friction and delay, each with its interval."""
    from seadaq.analysis.identify.dataset import make_dataset
    from seadaq.analysis.identify.files import identify_files, identify_recordings
    from seadaq.cli.distinct import load_distinct
    from seadaq.model.plant import gearing
    from seadaq.views.text.identify import describe_identification

    tables, warnings = load_distinct(files)
    recordings = [table.recording for table in tables if table.recording is not None]
    actuator = recordings[0].bench.actuator if recordings else None
    options = (command, motor, load, reference, actuator_type, gear_ratio, time, rate, period)
    if len(recordings) == len(tables) and all(option is None for option in options):
        found = identify_recordings(recordings, band)
    else:
        datasets = {}
        for table in tables:
            torque, angle, load_angle = _columns(table, command, motor, load)
            experiment = table.recording.experiment if table.recording is not None else None
            dataset = make_dataset(
                table.column(torque),
                table.column(angle),
                None if load_angle is None else table.column(load_angle),
                reference=None if reference is None else table.column(reference),
                time=table.times(time, rate),
                locked=None if experiment is None else experiment.fixture == "locked",
                period=period,
                band=band,
                name=table.path.name,
            )
            datasets[str(table.path)] = dataset
        kind = (actuator_type or (actuator.type if actuator else "fsea")).lower()
        if actuator and kind == actuator.type and gear_ratio is None:
            alpha_beta = actuator.gearing
        else:
            ratio = actuator.ratio if actuator else 1.0
            alpha_beta = gearing(kind, ratio if gear_ratio is None else gear_ratio)
        found = identify_files(datasets, kind, alpha_beta)
    if plot is not None:
        from seadaq.views.plots.figure import save_figure
        from seadaq.views.plots.frf import plot_identification

        save_figure(plot_identification(found), plot)
    units = recordings[0].bench.units() if recordings else None
    warnings += [*(warning for table in tables for warning in table.warnings), *found.warnings]
    text = describe_identification(found, units)
    print_result(found.as_json(), text, as_json=as_json, warnings=warnings)


def _columns(
    table: "Table", command: str | None, motor: str | None, load: str | None
) -> tuple[str, str, str | None]:
    if table.recording is not None:
        return command or "torque_applied", motor or "motor_angle", load or "load_angle"
    table.require_columns({"--command": command, "--motor": motor})
    assert command is not None
    assert motor is not None
    if load == motor:
        raise InputError(f"--motor and --load are both '{motor}': they need an encoder each")
    return command, motor, load
