"""Starts a simulated device in a process of its own, and injects faults into it."""

import json
import os
import tempfile
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import ValidationError

from seadaq.arrays import Floats
from seadaq.bench.schema import Bench
from seadaq.bench.tables.experiments import LoadMotion
from seadaq.bench.validation import problems_of, raise_problems
from seadaq.child import Child
from seadaq.errors import InputError
from seadaq.files.bench import load_bench
from seadaq.sim.devices.sensor_board import sensor_link
from seadaq.sim.motion import motion_keys
from seadaq.sim.side_channel import ask_simulator


class Simulator:
    """A simulated device in its own process. It ends with the `with` block, or with this process.

    Parameters
    ----------
    bench : Bench, path or None
        The bench or its file. None is the built-in bench.
    lockstep : bool
        Simulated time waits for the host. If False, the device runs on the wall clock.
    keep_truth : bool
        Record the motor's torque for `true_torque`.

    Attributes
    ----------
    port : Path
        The pty, to open as a serial port.
    bench : Bench
        The bench, with its ports on this simulator.

    Raises
    ------
    InputError
        If the bench cannot be simulated.
    """

    def __init__(
        self,
        bench: Bench | str | os.PathLike[str] | None = None,
        *,
        lockstep: bool = True,
        keep_truth: bool = False,
    ) -> None:
        bench = bench if isinstance(bench, Bench) else load_bench(bench)
        self._folder = tempfile.TemporaryDirectory(prefix="seadaq-sim-")
        self.port = Path(self._folder.name, "port")
        tables = {"device": bench.device, "sensor_device": bench.sensor_device}
        ports = {"device": self.port, "sensor_device": sensor_link(self.port)}
        self.bench = bench.model_copy(
            update={
                name: table.model_copy(update={"port": str(ports[name])})
                for name, table in tables.items()
                if table is not None
            }
        )
        self._truth = Path(self._folder.name, "truth.csv") if keep_truth else None
        self._child = Child("seadaq.sim")
        self.pid = self._child.process.pid
        settings = {"bench": bench.model_dump(), "link": self.port, "truth": self._truth}
        answer = self._child.ask(json.dumps(settings | {"lockstep": lockstep}, default=str))
        if answer != "ready":
            self.close()
            raise InputError(answer or "the simulator ended as it started")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """End the simulator's process, and remove its port."""
        self._child.close()
        self._folder.cleanup()

    def inject(self, kind: str, **details: Any) -> dict[str, Any]:
        """Inject a fault or event, now or `at` a tick, and return `state()`.

        docs/simulator.md lists each `kind` with its `details`. A wrong one raises `InputError`.
        """
        if kind == "fixture" and details.keys() & {"file", "band"}:
            keys = {key: details.pop(key) for key in LoadMotion.model_fields if key in details}
            keys |= {"file": os.fspath(keys["file"])} if keys.get("file") else {}
            try:
                motion = LoadMotion.model_validate(keys)
            except ValidationError as error:
                raise_problems("the motion", problems_of(error, keys))
            duration, period = details.pop("duration", 0), details.pop("period", 0)
            details = {"fixture": "moved"} | details
            details |= motion_keys(motion, self.bench, duration, period, self.port.parent)
        return ask_simulator(self.port, {"kind": kind, **details})

    def state(self) -> dict[str, Any]:
        """The next `tick`, the `time`, `enabled`, and the true motion and torque, in SI units."""
        return ask_simulator(self.port, {})

    def true_torque(self) -> Floats:
        """The torque in Nm that the motor was given, indexed by tick. It needs `keep_truth`."""
        if self._truth is None:
            raise InputError("the simulator keeps no record", "start it with keep_truth=True")
        ticks = self.state()["tick"]
        lines = self._truth.read_text().splitlines()[1 : ticks + 1]
        return np.array([line.partition(",")[2] for line in lines], dtype=np.float64)
