"""What the analysis commands share: each names the log's flaws in its result and its picture."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from seadaq.analysis.screening.flaw import Flaw
from seadaq.cli.output import print_result

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def show_analysis(
    result: Mapping[str, Any],
    text: str,
    flaws: Sequence[Flaw],
    warnings: Iterable[str],
    *,
    as_json: bool,
    plot: Path | None,
    draw: Callable[[], "Figure"],
) -> None:
    if plot is not None:
        from seadaq.views.plots.figure import save_figure
        from seadaq.views.plots.flaws import add_flaw_panels

        add_flaw_panels(figure := draw(), flaws)
        save_figure(figure, plot)
    listed = {"flaws": [flaw.as_json() for flaw in flaws]}
    print_result({**result, **listed}, text, as_json=as_json, warnings=warnings)
