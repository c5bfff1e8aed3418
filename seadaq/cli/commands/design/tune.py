from pathlib import Path
from typing import Annotated

import typer

from seadaq.cli.options import JsonFlag
from seadaq.cli.output import print_result


def command(
    bench: Annotated[Path, typer.Argument(help="A bench file, best with its calibration.")],
    bandwidth: Annotated[
        float | None,
        typer.Option(
            metavar="HZ", help="Of the linear loop. Default: the highest within the margins."
        ),
    ] = None,
    peak_sensitivity: Annotated[
        float, typer.Option(metavar="X", help="The largest allowed. Lower is more robust.")
    ] = 2.0,
    overshoot: Annotated[
        float, typer.Option(metavar="SHARE", help="The most that a step should overshoot.")
    ] = 0.1,
    amplitude: Annotated[
        list[float] | None,
        typer.Option(metavar="TORQUE", help="Predict the bandwidth at this one. May be repeated."),
    ] = None,
    write: Annotated[
        bool, typer.Option("--write", help="Put the result into the bench file.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Design the torque loop from the model, with the bench's controllers in the loop."""
    from seadaq.analysis.design.tune import tune_bench
    from seadaq.atomic_write import kept_note, write_file
    from seadaq.bench.editing import with_table
    from seadaq.files.bench import read_bench_file
    from seadaq.views.text.check import describe_bandwidths

    file = read_bench_file(bench)
    tuning = tune_bench(
        file.bench,
        bandwidth_hz=bandwidth,
        peak_sensitivity=peak_sensitivity,
        overshoot=overshoot,
        amplitudes=amplitude or (),
    )
    keys = tuning.torque_loop.gains()
    kept = write_file(bench, with_table(file.text, "torque_loop", keys)) if write else None
    written = f"# written to {bench}{kept_note(bench, kept)}"
    effort = file.bench.units()["spring_torque"]
    text = [
        with_table("", "torque_loop", keys).strip(),
        "",
        f"# {describe_bandwidths(tuning.bandwidths, effort)}",
        f"# without friction and backlash: {tuning.linear_bandwidth_hz:.3g} Hz, "
        f"for sines of up to {tuning.full_bandwidth_amplitude:.2g} {effort}",
        f"# peak sensitivity, free and locked: {tuning.peak_sensitivity:.3g} alone, "
        f"{tuning.controller_sensitivity:.3g} under the controllers",
        f"# overshoot: {tuning.overshoot:.1%} in the spring, "
        f"{tuning.output_overshoot:.1%} at the output",
        f"# back-driving at 1 Hz: {tuning.backdrive_ratio:.1%} of the unpowered torque",
        f"# encoder noise in the command: {tuning.noise:.1%} of full torque alone, "
        f"{tuning.controller_noise:.1%} under the controllers",
        written if write else "# --write puts this into the bench file",
    ]
    bandwidths = [vars(each) for each in tuning.bandwidths]
    result = (
        vars(tuning) | {"torque_loop": keys, "kept": kept, "bandwidths": bandwidths} | bandwidths[0]
    )
    print_result(result, "\n".join(text), as_json=as_json, warnings=tuning.warnings)
