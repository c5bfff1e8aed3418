"""The simulator as a child process. Its first line of input is its settings, in JSON."""

import contextlib
import json
import signal
import sys
from pathlib import Path

from seadaq.bench.schema import Bench
from seadaq.errors import SeadaqError
from seadaq.sim.simulation import SimulatorLoop


def main() -> int:
    settings = json.loads(sys.stdin.readline() or "null")
    if settings is None:
        return 0
    try:
        simulation = SimulatorLoop(
            Bench.model_validate(settings["bench"]),
            Path(settings["link"]),
            lockstep=settings["lockstep"],
            truth=settings["truth"] and Path(settings["truth"]),
        )
    except (SeadaqError, OSError) as error:
        print(error, flush=True)
        return 2
    # A service manager signals every process at once, and the ramp down still needs the device.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    with contextlib.closing(simulation):
        print("ready", flush=True)
        simulation.run(parent_pipe=sys.stdin.fileno())
    return 0


if __name__ == "__main__":
    sys.exit(main())
