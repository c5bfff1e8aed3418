import math
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from seadaq.cli.options import JsonFlag
from seadaq.cli.output import print_result

if TYPE_CHECKING:
    from seadaq.analysis.design.check import ControllerCheck
    from seadaq.analysis.design.predict import Prediction


def command(
    bench: Annotated[Path, typer.Argument(help="A bench file.")], as_json: JsonFlag = False
) -> None:
    """Validate a bench file, and predict each controller's stability and each experiment's peaks.

    Exits with 1 if the daemon would refuse a controller or an experiment.
    """
    from seadaq.analysis.design.check import check_bench
    from seadaq.analysis.design.forecast import InitialState
    from seadaq.analysis.design.precheck import check_arming, problems_of
    from seadaq.analysis.design.predict import predict_experiment
    from seadaq.analysis.design.tune import tune_bench
    from seadaq.bench.loading import read_bench_file
    from seadaq.daemon.waveforms import table_and_warnings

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
    parts += [_describe_controller(each, units) for each in found.controllers.values()]
    if known:
        parts.append(_describe_experiments(known, units))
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


def _describe_controller(check: "ControllerCheck", units: dict[str, str]) -> str:
    if check.free is None or check.locked is None:
        return check.message
    lines = [
        check.message,
        f"  {'':<7}{'weakest pole':>13}{'its damping':>13}{'gain margin':>13}{'phase margin':>14}"
        f"{'peak sensitivity':>18}",
    ]
    lines += [
        f"  {name:<7}{each.frequency_hz:10.3g} Hz{each.damping_ratio:13.3f}"
        f"{_figure(each.gain_margin):>13}{_figure(each.phase_margin_deg, '°'):>14}"
        f"{_figure(each.peak_sensitivity):>18}"
        for name, each in (("free", check.free), ("locked", check.locked))
    ]
    if check.active_band_hz is not None:
        low, high = check.active_band_hz
        lines.append(f"  not passive: it can add energy to the load at {low:.3g} to {high:.3g} Hz")
    elif check.passive:
        lines.append("  passive: it stays stable against any passive load")
    if check.max_stiffness:
        unit = f" {units['spring_torque']}/{units['load_angle']}"
        lines.append(f"  largest stable stiffness: {_figure(check.max_stiffness, unit)}")
    return "\n".join(lines)


def _describe_experiments(predictions: dict[str, "Prediction"], units: dict[str, str]) -> str:
    width = max(len(name) for name in [*predictions, "predicted peaks"])
    lines = [
        f"{'predicted peaks':<{width}}{'deflection, ' + units['deflection']:>17}"
        f"{'motor, rad/s':>14}{'motor, Nm':>11}{'travel, ' + units['load_angle']:>20}"
    ]
    for name, each in predictions.items():
        travel = " to ".join(_figure(round(end, 6) + 0) for end in each.travel)
        lines.append(
            f"{name:<{width}}{_figure(each.deflection):>17}{_figure(each.motor_speed):>14}"
            f"{each.motor_torque:11.3g}{travel:>20}{'' if each.fits else '  past a limit'}"
        )
    return "\n".join(lines)


def _figure(value: float, unit: str = "") -> str:
    if math.isnan(value):
        return "-"
    return "any" if math.isinf(value) else f"{value:.3g}{unit}"
