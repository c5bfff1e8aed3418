"""Experiments of the real tick against the simulated plant, in this process and with no port."""

import numpy as np

from seadaq._cext.core import Stepper
from seadaq.loop.excitation import Excitation
from seadaq.loop.requests import LoopRequest
from seadaq.loop.settings import tick_settings
from seadaq.sim.actuator import SimulatedActuator
from tests.support.recordings import write_recording


def play(bench, name):
    """The rows that a recording of the experiment would hold."""
    experiment = bench.experiments[name]
    stepper, actuator = Stepper(tick_settings(bench)), SimulatedActuator(bench)
    actuator.plant.set_fixture("free" if experiment.fixture == "free" else "locked")
    rows, marks = [], {}

    def execute(request):
        stepper.tick.submit(request)
        marks.pop("done", None)
        while "done" not in marks:
            rows.append(stepper.run_against(actuator, 100))
            for kind, _, row, _, cause, *_ in stepper.tick.take_events():
                assert kind not in ("refused", "fault"), cause
                marks[kind] = row

    execute(LoopRequest.zero())
    execute(LoopRequest.arm(bench, experiment.controller))
    if experiment.load_motion:
        actuator.plant.set_fixture("moved", *experiment.load_motion.values())
    rate = bench.device.rate
    execute(LoopRequest.play(Excitation(experiment, rate, experiment.table(rate)), experiment))
    return np.concatenate(rows)[marks["wave_start"] : marks["wave_end"]]


def record(folder, bench, *names):
    """The paths of recordings of the named experiments, or of all."""
    folder.mkdir(exist_ok=True)
    return [
        write_recording(folder / f"{name}.mcap", play(bench, name), bench, name)
        for name in names or bench.experiments
    ]
