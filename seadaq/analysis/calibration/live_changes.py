"""Whether a `set` changed what an experiment measures while it ran."""

from itertools import takewhile

from seadaq.analysis.run import Run
from seadaq.bench.tables.experiments import Experiment
from seadaq.errors import AnalysisError


def refuse_live_change(run: Run) -> None:
    """Raise if a `set` affected the experiment: its rows would mix two different settings."""
    if (experiment := run.experiment) is None:
        return
    for event in takewhile(lambda event: event["kind"] != "experiment_end", run.events):
        values = event.get("values", {}) if event["kind"] == "set" else {}
        if keys := [key for key in values if _affects(key, experiment)]:
            raise AnalysisError(
                f"{', '.join(keys)} was set during the experiment, so {run.path.name} mixes two "
                "settings and gives no result: run the experiment again"
            )


def _affects(key: str, experiment: Experiment) -> bool:
    table, _, rest = (part.strip() for part in key.lower().partition("."))
    name = rest.partition(".")[0].strip()
    if table == "limits":
        return name in ("", "motor_torque")  # the others only trip
    if table == "controllers":
        return experiment.controller is not None and name in ("", experiment.controller.lower())
    if table in ("torque_loop", "filters"):
        return experiment.controller is not None
    return table in ("actuator", "efficiency", "sensing")
