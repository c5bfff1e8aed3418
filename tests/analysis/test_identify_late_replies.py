"""A polled driver's late reply leaves no row, although the motor applied that poll's command."""

import math

import numpy as np
import pytest
import scipy.linalg
import scipy.signal

from seadaq.analysis.identify.estimate import identify

MOTOR, LOAD, STIFFNESS, MOTOR_DAMPING, LOAD_DAMPING = 1.6e-3, 2.6e-3, 4.8, 0.04, 0.04
RESONANCE = math.sqrt(STIFFNESS * (1 / MOTOR + 1 / LOAD)) / math.tau
# Of the two angles, their speeds, and the torque, which is held.
MOTION = np.array(
    [
        [0, 0, 1, 0, 0],
        [0, 0, 0, 1, 0],
        np.array([-STIFFNESS, STIFFNESS, -MOTOR_DAMPING, 0, 1]) / MOTOR,
        np.array([STIFFNESS, -STIFFNESS, 0, -LOAD_DAMPING, 0]) / LOAD,
        [0, 0, 0, 0, 0],
    ]
)


@pytest.mark.parametrize("late_poll", [150, 170, 190])
def test_one_late_reply_does_not_move_the_resonance(late_poll):
    times = np.arange(300) / 100
    # The late reply takes 55 ms, and the next poll repeats its command.
    times = np.delete(times, range(late_poll + 1, late_poll + 5))
    times[late_poll + 1] += 0.005
    torque = 0.3 * scipy.signal.chirp(times, 3, 3, 25, "logarithmic", phi=-90)
    torque[late_poll + 1] = torque[late_poll]
    state, angles = np.zeros(5), []
    for held, span in zip(torque, np.diff(times, append=3), strict=True):
        angles.append(state[:2])
        state = scipy.linalg.expm(MOTION * span) @ [*state[:4], held]
    noisy = angles + np.random.default_rng(0).normal(0, 1e-4, (len(times), 2))
    time, *signals = np.delete([times, torque, *noisy.T], late_poll, axis=1)

    found = identify(*signals, time=time, band=(3, 25)).frequencies["resonance_hz"]
    assert found.value == pytest.approx(RESONANCE, rel=0.001)
