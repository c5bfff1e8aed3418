import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from seadaq.cli.options import (
    ControlOverride,
    ForceFlag,
    JsonFlag,
    LockstepFlag,
    NameOverride,
    NoteOption,
    PortOverride,
    ResetFlag,
    SimFlag,
    StreamOverride,
    require_device,
)
from seadaq.cli.output import print_result
from seadaq.errors import DaemonError, InputError

if TYPE_CHECKING:
    from seadaq.campaign.experiments import Outcome


def command(
    bench: Annotated[
        Path | None, typer.Argument(help="The bench file; with --sim, a built-in one if left out.")
    ] = None,
    sim: SimFlag = False,
    lockstep: LockstepFlag = False,
    do: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Run this experiment, or all, then analyse and exit."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="The folder for results; runs/DATE-TIME if left out.")
    ] = None,
    yes: Annotated[
        bool, typer.Option("--yes", help="Confirm the zero and the first fixture.")
    ] = False,
    reset: ResetFlag = False,
    scale: Annotated[float, typer.Option(help="A factor on each amplitude and offset.")] = 1.0,
    note: NoteOption = None,
    force: ForceFlag = False,
    recorder: Annotated[
        Literal["own", "external", "none"],
        typer.Option(help="Without --do: start a recorder, wait for one, or use none."),
    ] = "own",
    name: NameOverride = None,
    port: PortOverride = None,
    stream: StreamOverride = None,
    control: ControlOverride = None,
    as_json: JsonFlag = False,
) -> None:
    """Run the daemon. With --do it characterises the actuator; without, it takes commands."""
    require_device(bench, sim=sim, lockstep=lockstep)
    if do and recorder != "own":
        raise InputError("--do analyses its own recordings: leave out --recorder")
    if not do and (scale != 1 or force or note):
        raise InputError("--scale, --note and --force need --do; `seadaq do` takes them too")
    from seadaq.bench.loading import with_overrides
    from seadaq.campaign.experiments import run_experiments
    from seadaq.campaign.supervisor import Options, Supervisor
    from seadaq.files.bench import read_bench_file

    file = with_overrides(read_bench_file(bench), name, port, stream, control)
    out = out or Path("runs", time.strftime("%Y%m%d-%H%M%S"))
    options = Options(out, sim, lockstep, recorder, reset, yes, force)
    if do:
        _report(run_experiments(file, options, do, scale, note), out, as_json=as_json)
        return
    with Supervisor(file, options, scripted=False) as supervisor:
        endpoints = supervisor.daemon.state.endpoints
        print(
            f"streaming on {endpoints['stream']}, taking commands on {endpoints['control']}",
            file=sys.stderr,
        )
        supervisor.serve()
    if as_json:
        print_result({"recordings": {}}, "", as_json=True, warnings=supervisor.view.warnings)


def _report(outcome: "Outcome", out: Path, *, as_json: bool) -> None:
    if not outcome.finished and outcome.failure:
        raise outcome.failure
    try:
        from seadaq.campaign.results import analyse_recordings, with_earlier_runs, write_results

        results = analyse_recordings(outcome.finished)
        whole = with_earlier_runs(results, out)
        written = write_results(whole, out)
    except KeyboardInterrupt:
        raise DaemonError(
            f"interrupted, and the motor is off: `seadaq report {out}` analyses the recordings"
        ) from None
    result = results.as_json() | {"recordings": outcome.recordings, "out": out}
    if outcome.torque_loop:
        result["torque_loop"] = outcome.torque_loop
    files = "recordings" + ", calibration.toml" * ("calibration" in written) + " and report.html"
    summary = results.summary() or 'No results. "Not measured" in the report says what each needs.'
    text = f"{summary}\n\n{files} are in {out}"
    warnings = [*outcome.warnings, *dict.fromkeys([*results.warnings, *whole.warnings])]
    shown, failure = outcome.warnings, outcome.failure or whole.failure
    print_result(result, text, as_json=as_json, warnings=warnings, shown=shown, failure=failure)
