"""Starts a simulated device in a process of its own, and makes things happen to it."""

import json
import os
import tempfile
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from seadaq.bench.loading import load_bench
from seadaq.bench.schema import Bench
from seadaq.child import Child
from seadaq.errors import InputError
from seadaq.sim.devices.sensor_board import sensor_link
from seadaq.sim.side_channel import ask_simulator


class Simulator:
    """A simulated device on the pty `port`. It ends with the `with` block, or with this process."""

    def __init__(
        self,
        bench: Bench | str | os.PathLike[str] | None = None,
        *,
        lockstep: bool = True,
        keep_truth: bool = False,
    ) -> None:
        """`bench` may be a bench file, or None for the built-in bench."""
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
        """The bench, with its ports on this simulator."""
        self._truth = Path(self._folder.name, "truth.csv") if keep_truth else None
        self._child = Child("seadaq.sim")
        self.pid = self._child.process.pid
        order = {"bench": bench.model_dump(), "link": self.port, "truth": self._truth}
        answer = self._child.ask(json.dumps(order | {"lockstep": lockstep}, default=str))
        if answer != "ready":
            self.close()
            raise InputError(answer or "the simulator ended as it started")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._child.close()
        self._folder.cleanup()

    def inject(self, kind: str, **details: Any) -> dict[str, Any]:
        """Make something happen, now or `at` a tick, and return the state."""
        return ask_simulator(self.port, {"kind": kind, **details})

    def state(self) -> dict[str, Any]:
        """The next tick, the time, whether the motor is enabled, and the true motion and torque."""
        return ask_simulator(self.port, {})

    def true_torque(self) -> NDArray[np.float64]:
        """The torque that the motor was really given, indexed by tick."""
        if self._truth is None:
            raise InputError("the simulator keeps no record: start it with keep_truth=True")
        ticks = self.state()["tick"]
        lines = self._truth.read_text().splitlines()[1 : ticks + 1]
        return np.array([line.partition(",")[2] for line in lines], dtype=np.float64)
