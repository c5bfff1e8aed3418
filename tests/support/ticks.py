"""The real tick with its encoders moved by script."""

import numpy as np

from seadaq._cext import orders
from seadaq._cext.stepper import Stepper
from tests.support.benches import make_bench

STILL = np.zeros((1, 2))


def armed(controller=None, **changes):
    bench = make_bench(controllers={"bare": {}}, **changes)
    stepper = Stepper(bench)
    for order in (orders.zero(), orders.arm(bench, controller)):
        stepper.tick.give(order)
        stepper.run(STILL.repeat(510, axis=0), temperature=20, load_cell=0)
    stepper.tick.take_events()
    return stepper


def holding(stepper, value, excite="output_torque", ticks=2, **readings):
    stepper.tick.give(orders.set_point(excite, value, 1000))
    return stepper.run(STILL.repeat(ticks, axis=0), **readings)


def faults(stepper):
    return [event[4] for event in stepper.tick.take_events() if event[0] == "fault"]
