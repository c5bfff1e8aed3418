"""A finite-state impedance controller for a knee. docs/motion.md shows how to run it."""

from pathlib import Path

import seadaq

# Stiffness in Nm/rad, damping in Nm·s/rad, and the rest angle in rad. Flexion is positive.
IMPEDANCES = {
    "stance": (120, 3.5, -0.40),
    "push_off": (30, 1.2, -0.20),
    "flexion": (10, 0.8, 0.45),
    "extension": (12, 1.0, -0.35),
}
state = "push_off"  # soft, until the first swing shows where the stride is
has_yielded = False


def walk(row):
    """A real leg would also use a load cell in the foot."""
    global state, has_yielded
    angle, speed = row["load_angle"], row["load_velocity"]
    has_yielded = state == "stance" and (has_yielded or speed < -0.6)
    if state == "stance" and has_yielded and speed > 0.8:
        state = "push_off"
    elif state == "push_off" and angle > 0.05:
        state = "flexion"
    elif state == "flexion" and speed < -0.6:
        state = "extension"
    elif state == "extension" and angle < -0.3 and speed > 0.6:
        state = "stance"
    knee.set_impedance(*IMPEDANCES[state])
    return 0.0  # a further torque


with seadaq.Client() as knee:
    if not knee.status()["zeroed"]:  # the rest angles count from the zero
        knee.zero()
    knee.arm("torque")
    stride = {"file": Path(__file__).with_name("knee_stride.csv")}  # only a simulator follows it
    print(knee.do("walk", law=walk, duration=20, motion=stride))
