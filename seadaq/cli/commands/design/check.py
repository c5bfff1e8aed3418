from pathlib import Path
from typing import Annotated

import typer

from seadaq.cli.analysis_output import draw
from seadaq.cli.options import JsonFlag, PlotOption
from seadaq.cli.output import print_result


def command(
    bench: Annotated[Path, typer.Argument(help="A bench file.")],
    plot: PlotOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Validate a bench file, and predict each controller's stability and each experiment's peaks.

    `--plot` draws each controller's output impedance, and the impedances that a script can add.
    Exits with 1 if the daemon would refuse a controller or an experiment.
    """
    from seadaq.api.checking import check

    draw(found := check(bench), plot)
    shown = () if as_json else found.refused
    print_result(found.as_json(), str(found), as_json=as_json, warnings=found.warnings, shown=shown)
    if found.stable is False or found.refused:
        raise typer.Exit(1)
