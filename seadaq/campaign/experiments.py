"""`seadaq run --do`: prechecks the bench file's experiments, and runs them in one session."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from seadaq.analysis.design.forecast import InitialState
from seadaq.analysis.design.precheck import check_experiment, check_waveform, enforce
from seadaq.bench.changes import experiment_for
from seadaq.bench.loading import BenchFile
from seadaq.campaign.supervisor import Options, Supervisor
from seadaq.daemon.waveforms import table_and_warnings
from seadaq.errors import DaemonError, InputError, SeadaqError


@dataclass
class Outcome:
    recordings: dict[str, Path] = field(default_factory=dict)
    finished: list[Path] = field(default_factory=list)
    """The recordings of the experiments that ran to their end."""
    warnings: list[str] = field(default_factory=list)
    failure: SeadaqError | None = None
    torque_loop: dict[str, float] | None = None
    """The gains, if the run tuned them."""


def run_experiments(
    file: BenchFile,
    options: Options,
    names: Sequence[str],
    scale: float = 1.0,
    note: str | None = None,
) -> Outcome:
    """Raises if nothing has moved yet; after that, a failure is part of the outcome."""
    in_file = file.bench.experiments
    if "all" in names and not in_file:
        raise InputError("the bench file has no [experiments]: `seadaq init` writes examples")
    names = [each for name in names for each in (in_file if name == "all" else [name])]
    keys = {} if note is None else {"note": note}
    for name in names:
        experiment = experiment_for(file.bench, name, keys, scale)
        table, _ = table_and_warnings(experiment, file)
        is_untuned = experiment.controller is not None and file.bench.awaits_tuning
        check = check_waveform if is_untuned else check_experiment
        enforce(check(file.bench, name, experiment, table, InitialState()), force=options.force)
    outcome = Outcome()
    with Supervisor(file, options, scripted=True) as supervisor:
        if (options.out / "report.html").exists():
            supervisor.warn(
                f"{options.out} holds an earlier run, so a new calibration will come from the "
                "recordings of both: now if this run has a sweep or a staircase, and else with "
                "`seadaq report`. The earlier report and calibration get numbered names"
            )
        try:
            _run_all(supervisor, names, keys, scale, outcome)
        except SeadaqError as error:
            outcome.failure = error
        except KeyboardInterrupt:
            outcome.failure = DaemonError("interrupted")
        supervisor.check_health()
    outcome.warnings = supervisor.view.warnings
    return outcome


def _run_all(
    supervisor: Supervisor,
    names: Sequence[str],
    keys: dict[str, str],
    scale: float,
    outcome: Outcome,
) -> None:
    session = supervisor.session()
    for name in names:
        experiment = experiment_for(session.bench, name, keys, scale)
        if experiment.controller is not None and session.bench.awaits_tuning:
            from seadaq.campaign.self_tuning import tune_from  # slow to import

            warnings, tables = tune_from(outcome.finished, session.bench)
            # These values have just been measured, so they may be far from the earlier ones.
            session.set(tables, force=True)
            outcome.torque_loop = tables["torque_loop"]
            for warning in warnings:
                supervisor.warn(warning)
        try:
            session.record(experiment, name)
        finally:
            saved = [(run, Path(run.recording)) for run in session.runs if run.recording]
            outcome.recordings = {run.name: path for run, path in saved}
            outcome.finished = [path for run, path in saved if not run.reason]
