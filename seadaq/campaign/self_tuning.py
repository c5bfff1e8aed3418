"""`tune = true`: tunes the torque loop from the recordings that the run has made so far."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from seadaq.analysis.design.tune import tune_bench
from seadaq.bench.schema import Bench
from seadaq.campaign.results import analyse_recordings
from seadaq.errors import AnalysisError


def tune_from(recordings: Sequence[Path], bench: Bench) -> tuple[list[str], dict[str, Any]]:
    """Tunes the bench as `recordings` calibrate it. Returns warnings, and the tables to set."""
    warnings = []
    if recordings:
        results = analyse_recordings(recordings)
        bench = results.findings.bench
        if results.failure:
            raise AnalysisError(
                "the torque loop was not tuned, since the experiments before it calibrated "
                "nothing: the warnings give the cause and the remedy"
            )
        if "load_inertia" not in results.calibration.actuator:
            warnings.append(
                "no sweep has given a model, so the torque loop is tuned for the inertias in the "
                "bench file"
            )
    tuning = tune_bench(bench)
    tables = measured_tables(bench) | {"torque_loop": tuning.torque_loop.gains()}
    return [*warnings, *tuning.warnings], tables


def measured_tables(bench: Bench) -> dict[str, Any]:
    """The tables that a calibration changes, for `set`."""
    names = {"actuator", "efficiency", "sensing", "uncertainty"}
    return bench.model_dump(include=names, exclude_none=True)
