from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from seadaq.cli.options import JsonFlag, PlotOption

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def command(
    file: Annotated[Path, typer.Argument(help="A recording.")],
    period: Annotated[
        float | None,
        typer.Option(metavar="S", help="Default: the waveform's, or else found from the motion."),
    ] = None,
    plot: PlotOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Measure cyclic work: the error by phase, work and heat per cycle, and their drift."""
    from seadaq.analysis.motion.cycles import cycles_of_run
    from seadaq.analysis.screening.recordings import screen_run
    from seadaq.cli.analysis_output import show_analysis
    from seadaq.files.recording.load import load_recording
    from seadaq.views.text.motion import cycles_json, describe_cycles

    recording = load_recording(file)
    bench = recording.bench
    run, flaws = screen_run(recording)
    cycles = cycles_of_run(run, run.rows, bench, period)

    def draw() -> "Figure":
        from seadaq.views.plots.motion import plot_cycles

        return plot_cycles(cycles, bench.units())

    warnings = [*recording.warnings, *map(str, flaws), *cycles.warnings]
    result, text = cycles_json(cycles), describe_cycles(cycles, bench.units())
    show_analysis(result, text, flaws, warnings, as_json=as_json, plot=plot, draw=draw)
