"""Experiments of the real tick against the simulated plant, in this process and with no port."""

import numpy as np

from seadaq._cext.core import Stepper
from seadaq.loop.excitation import Excitation
from seadaq.loop.requests import LoopRequest
from seadaq.loop.settings import tick_settings
from seadaq.sim.actuator import SimulatedActuator
from tests.support.recordings import write_recording, write_with


class Run:
    """One zero and one arming, and then any experiments, as in a run of the daemon."""

    def __init__(
        self, bench, controller=None, fixture="free", *, measures_torque=False, forces_zero=False
    ):
        self.bench, self.controller, self.measures_torque = bench, controller, measures_torque
        self.stepper, self.actuator = Stepper(tick_settings(bench)), SimulatedActuator(bench)
        self.actuator.plant.set_fixture(fixture)
        self._rows, self._marks = [], {}
        self.execute(LoopRequest.zero(forces_zero))
        self.execute(LoopRequest.arm(bench, controller))
        self.zero = dict(zip(bench.encoders.fitted, self.stepper.tick.zero, strict=False))

    def execute(self, request):
        self.stepper.tick.submit(request)
        self._marks.pop("done", None)
        while "done" not in self._marks:
            self._rows.append(self.stepper.run_against(self.actuator, 100, self.measures_torque))
            for kind, _, row, _, cause, *_ in self.stepper.tick.take_events():
                assert kind not in ("refused", "fault"), cause
                self._marks[kind] = row

    def play(self, name, *, settles=True):
        """The rows that a recording of the experiment would hold."""
        experiment, rate = self.bench.experiments[name], self.bench.device.rate
        if experiment.controller != self.controller:
            self.execute(LoopRequest.engage(self.bench, experiment.controller))
            self.controller = experiment.controller
        if settles:
            self.execute(LoopRequest.settle())
        motion = experiment.load_motion
        swing = (motion.amplitude, motion.frequency) if motion else ()
        self.actuator.plant.set_fixture(experiment.fixture, *swing)
        first, self._rows = self.stepper.tick.rows, []
        self.execute(
            LoopRequest.play(Excitation(experiment, rate, experiment.table(rate)), experiment)
        )
        start, end = (self._marks[kind] - first for kind in ("wave_start", "wave_end"))
        if motion:
            self.actuator.plant.set_fixture("locked")
        return np.concatenate(self._rows)[start:end]

    def record(self, folder, table, *names, **setup):
        """The paths of recordings. `table` is the bench file."""
        setup |= {"table": table, "zero": self.zero}
        return [
            write_with(folder / f"{name}.mcap", self.play(name), self.bench, name, **setup)
            for name in names
        ]


def play(bench, name):
    """The rows of one experiment, on a joint that starts at rest."""
    experiment = bench.experiments[name]
    fixture = "free" if experiment.fixture == "free" else "locked"
    return Run(bench, experiment.controller, fixture).play(name, settles=False)


def record(folder, bench, *names):
    """The paths of recordings of the named experiments, or of all."""
    folder.mkdir(exist_ok=True)
    return [
        write_recording(folder / f"{name}.mcap", play(bench, name), bench, name)
        for name in names or bench.experiments
    ]
