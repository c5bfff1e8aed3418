from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from seadaq.cli.options import BandOption, JsonFlag, PlotOption, RateOption, TimeOption, column
from seadaq.errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from seadaq.files.importers.table import Table

_POSITIONS = ("angle", "length")


def command(
    files: Annotated[
        list[Path], typer.Argument(help="Recordings, or files of other programs, of one actuator.")
    ],
    command: Annotated[str | None, column("The motor's torque, as NAME[:SCALE].")] = None,
    motor: Annotated[str | None, column("The motor's angle.")] = None,
    load: Annotated[str | None, column("The load's angle.")] = None,
    deflection: Annotated[str | None, column("The spring's, in place of --load.")] = None,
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
    from seadaq.bench.signals import signal_units
    from seadaq.cli.analysis_output import show_analysis
    from seadaq.cli.distinct import load_distinct
    from seadaq.files.importers.units import quantity_of
    from seadaq.model.plant import gearing
    from seadaq.views.text.identify import describe_identification

    if load and deflection:
        raise InputError("give --load or --deflection, not both")
    tables, warnings = load_distinct(files)
    recordings = [table.recording for table in tables if table.recording is not None]
    actuator = recordings[0].bench.actuator if recordings else None
    columns = (command, motor, load, deflection, reference, time)
    options = (*columns, actuator_type, gear_ratio, rate, period)
    if len(recordings) == len(tables) and all(option is None for option in options):
        found = identify_recordings(recordings, band)
    else:
        kind = (actuator_type or (actuator.type if actuator else "fsea")).lower()
        if actuator and kind == actuator.type and gear_ratio is None:
            alpha_beta = actuator.gearing
        else:
            ratio = actuator.ratio if actuator else 1.0
            alpha_beta = gearing(kind, ratio if gear_ratio is None else gear_ratio)
        datasets = {}
        for table in tables:
            torque, angle, second = _columns(table, command, motor, load or deflection)
            experiment = table.recording.experiment if table.recording is not None else None
            dataset = make_dataset(
                table.column(torque),
                table.column(angle, needs=_POSITIONS),
                None if second is None else table.column(second, needs=_POSITIONS),
                deflection_gearing=alpha_beta if deflection else None,
                reference=None if reference is None else table.column(reference),
                time=table.times(time, rate),
                locked=None if experiment is None else experiment.fixture == "locked",
                period=period,
                band=band,
                name=table.path.name,
            )
            datasets[str(table.path)] = dataset
        found = identify_files(datasets, kind, alpha_beta)

    def draw() -> "Figure":
        from seadaq.views.plots.frf import plot_identification

        return plot_identification(found)

    units = recordings[0].bench.units() if recordings else None
    if (
        not recordings
        and quantity_of(tables[0].unit(load or deflection or motor or "")) == "length"
    ):
        units = signal_units(linear=True, deflection="m")
        units["motor_angle"] = (
            "m" if quantity_of(tables[0].unit(motor or "")) == "length" else "rad"
        )
    warnings += [*(warning for table in tables for warning in table.warnings), *found.warnings]
    result, text = found.as_json(), describe_identification(found, units)
    show_analysis(result, text, found.flaws, warnings, as_json=as_json, plot=plot, draw=draw)


def _columns(
    table: "Table", command: str | None, motor: str | None, load: str | None
) -> tuple[str, str, str | None]:
    if table.recording is not None:
        return command or "torque_applied", motor or "motor_angle", load or "load_angle"
    table.require_columns({"--command": command, "--motor": motor})
    assert command is not None
    assert motor is not None
    if load == motor:
        raise InputError(f"the motor and the load are both '{motor}': they need an encoder each")
    return command, motor, load
