"""Random controllers on random actuators, on either side of stability."""

import numpy as np

from seadaq.analysis.design.check import check_controller
from tests.support.benches import SPRUNG_HOUSING
from tests.support.closed_loop import bench_with, damper, spring


def random_designs(count, seed=0, **changes):
    """Benches whose verdict stays the same with all of their gains 10% higher or lower.

    Every other one is stable.
    """
    random, found = np.random.default_rng(seed), []
    while len(found) < count:
        design = _design(random, changes)
        verdicts = (check_controller(design(scale), "c").stable for scale in (1, 0.9, 1.1))
        if all(stable == (len(found) % 2 == 0) for stable in verdicts):
            found.append(design(1))
    return found


def _design(random, changes):
    def spread(low, high):
        return float(np.exp(random.uniform(np.log(low), np.log(high))))

    kind = str(random.choice(["fsea", "fsea", "tfsea", "rfsea"]))
    actuator = {"type": kind, "load_inertia": spread(3e-4, 3e-3), "stiffness": spread(3, 8)}
    actuator |= {} if kind == "fsea" else SPRUNG_HOUSING
    device = {"delay_ticks": int(random.integers(1, 4))}
    spring_at, damper_at = (str(side) for side in random.choice(["load", "motor"], 2))
    stiffness, damping = spread(0.3, 6), spread(0.003, 0.08)
    gains = {"kp": spread(0.1, 2), "kd": spread(0.002, 0.03), "ki": spread(1, 60)}
    looped, observer_hz = random.random() < 0.5, float(random.choice([0, 4]))

    def design(scale):
        loop = {key: scale * gain for key, gain in gains.items()} | {"observer_hz": observer_hz}
        return bench_with(
            spring(scale * stiffness, spring_at),
            damper(scale * damping, damper_at),
            actuator=actuator,
            device=device,
            torque_loop=loop if looped else None,
            **changes,
        )

    return design
