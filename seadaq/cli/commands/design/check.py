from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from seadaq.cli.options import JsonFlag, PlotOption
from seadaq.cli.output import print_result
from seadaq.errors import InputError

if TYPE_CHECKING:
    from seadaq.analysis.design.check import BenchCheck


def command(
    bench: Annotated[Path, typer.Argument(help="A bench file.")],
    plot: PlotOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Validate a bench file, and predict each controller's stability and each experiment's peaks.

    `--plot` draws each controller's output impedance, and the impedances that a script can add.
    Exits with 1 if the daemon would refuse a controller or an experiment.
    """
    from seadaq.analysis.design.check import check_bench
    from seadaq.analysis.design.forecast import InitialState
    from seadaq.analysis.design.precheck import check_arming, problems_of
    from seadaq.analysis.design.predict import predict_experiment
    from seadaq.analysis.design.tune import tune_bench
    from seadaq.daemon.waveforms import table_and_warnings
    from seadaq.files.bench import read_bench_file
    from seadaq.views.text.check import (
        describe_bandwidths,
        describe_controller,
        describe_experiments,
    )

    file = read_bench_file(bench)
    checked, parts = file.bench, [f"{bench} is valid"]
    if checked.awaits_tuning and checked.actuator.has_model:
        checked = checked.model_copy(update={"torque_loop": tune_bench(checked).torque_loop})
        parts.append("torque_loop.tune is on, so this is with gains tuned from the present model")
    found, units = check_bench(checked), checked.units()
    predictions, warnings = {}, list(found.warnings)
    for name, experiment in checked.experiments.items():
        table, about_table = table_and_warnings(experiment, file)
        predictions[name] = predict_experiment(checked, f"experiment '{name}'", experiment, table)
        warnings += about_table
    known = {name: each for name, each in predictions.items() if each is not None}
    parts += [describe_controller(each, units) for each in found.controllers.values()]
    if plot is not None:
        _draw(found, units, plot)
    if found.bandwidths:
        parts.append(describe_bandwidths(found.bandwidths, units["spring_torque"]))
    if known:
        parts.append(describe_experiments(known, units))
    result = asdict(found)
    result["experiments"] = {name: each and asdict(each) for name, each in predictions.items()}
    problems = [each for prediction in known.values() for each in problems_of(prediction)]
    for name in checked.controllers if checked.actuator.has_model else ():
        problems += check_arming(checked, name, InitialState())
    result["refused"] = refused = [each.text for each in problems if each.refuses]
    parts += [f"refused without --force: {text}" for text in refused if text not in "".join(parts)]
    warnings += [each.text for each in problems]
    shown = () if as_json else refused
    print_result(result, "\n\n".join(parts), as_json=as_json, warnings=warnings, shown=shown)
    if found.stable is False or refused:
        raise typer.Exit(1)


def _draw(found: "BenchCheck", units: dict[str, str], path: Path) -> None:
    from seadaq.views.plots.figure import save_figure
    from seadaq.views.plots.motion import plot_design

    checks = found.controllers.items()
    curves = {name: each.impedance.curve for name, each in checks if each.impedance}
    regions = {name: each.stable_region for name, each in checks if each.stable_region}
    if not curves:
        raise InputError("--plot needs a model, and a controller that is stable")
    save_figure(plot_design(curves, regions, units), path)
