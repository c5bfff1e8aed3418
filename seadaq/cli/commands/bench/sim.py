import contextlib
import sys
from pathlib import Path
from typing import Annotated

import typer

from seadaq.cli.options import LockstepFlag
from seadaq.daemon import interrupts
from seadaq.errors import InputError


def command(
    link: Annotated[Path, typer.Option(help="Becomes a link to the device's pty.")],
    bench: Annotated[
        Path | None, typer.Argument(help="The bench file; the built-in one if left out.")
    ] = None,
    lockstep: LockstepFlag = False,
    truth: Annotated[
        Path | None, typer.Option(help="A CSV file for the torque that the motor really had.")
    ] = None,
) -> None:
    """Run the simulated device alone, until Ctrl-C."""
    from seadaq.atomic_write import kept_note
    from seadaq.files.bench import load_bench
    from seadaq.files.recording.load import is_recording
    from seadaq.sim.devices.sensor_board import sensor_link
    from seadaq.sim.simulation import SimulatorLoop

    if truth and truth.is_file() and (is_recording(truth) or (bench and truth.samefile(bench))):
        raise InputError(f"--truth would replace {truth}: name another file")
    loaded = load_bench(bench)
    simulation = SimulatorLoop(loaded, link, lockstep=lockstep, truth=truth)
    with contextlib.closing(simulation), interrupts.handled_by(simulation.end):
        print(f"the simulated device is at {link}", file=sys.stderr)
        if loaded.sensor_device:
            print(f"its sensor device is at {sensor_link(link)}", file=sys.stderr)
        if truth:
            note = kept_note(truth, simulation.kept_truth)
            print(f"its true torque goes to {truth}{note}", file=sys.stderr)
        simulation.run()
