"""The real tick with its encoders moved by script."""

import numpy as np

from seadaq._cext.core import Stepper
from seadaq.loop.requests import LoopRequest
from seadaq.loop.settings import tick_settings
from tests.support.benches import make_bench

STILL = np.zeros((1, 2))


def armed(controller=None, **changes):
    bench = make_bench(controllers={"bare": {}}, **changes)
    stepper = Stepper(tick_settings(bench))
    for request in (LoopRequest.zero(), LoopRequest.arm(bench, controller)):
        stepper.tick.submit(request)
        stepper.run(STILL.repeat(510, axis=0), temperature=20, load_cell=0)
    stepper.tick.take_events()
    return stepper


def holding(stepper, value, excite="output_torque", ticks=2, **readings):
    stepper.tick.submit(LoopRequest.set_point(excite, value, 1000))
    return stepper.run(STILL.repeat(ticks, axis=0), **readings)


def faults(stepper):
    return [event[4] for event in stepper.tick.take_events() if event[0] == "fault"]
