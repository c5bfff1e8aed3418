"""The simulator's plant, with friction and a current lag, driven by any command."""

import numpy as np

from seadaq._cext.plant import SimulatedPlant
from seadaq.bench.tables.simulation import SimSettings
from seadaq.model.plant import Plant, gearing
from tests.support.sampled_plant import COUNT, PAPER, encoded, log_chirp

# Friction at 5% of the chirp's amplitude.
WITH_FRICTION = PAPER | {"motor_friction": 5e-4}
LAG = 5e-4


def of_type(kind, plant=WITH_FRICTION):
    alpha, beta = gearing(kind, 10)
    housing = {} if kind == "fsea" else {"spring_inertia": 4.5e-4, "spring_damping": 0.02}
    return plant | {"alpha": alpha, "beta": beta} | housing


def true_angles(
    plant, command, time=None, *, current_lag=LAG, backlash=0.0, load_friction=0.0, **sim
):
    """The motor's and the load's angle, with each command held until the next `time`."""
    truth = Plant(**plant, current_lag=current_lag, backlash=backlash)
    simulated = SimulatedPlant(truth, SimSettings(**sim))
    steps = np.full(len(command), 1e-3) if time is None else np.diff(time, append=time[-1] + 1e-3)
    angles = []
    for torque, step in zip(command.tolist(), steps.tolist(), strict=True):
        angles.append((simulated.motor_angle, simulated.load_angle))
        if load_friction:
            simulated.outside_torque = -load_friction * np.tanh(simulated.load_speed / 0.02)
        simulated.advance(torque, step)
    return np.transpose(angles)


def read(angles, seed=0, count=COUNT, noise=0.5):
    random = np.random.default_rng(seed)
    return [encoded(angle, random, count, noise) for angle in angles]


def friction_case(plant=WITH_FRICTION, command=None, seed=0, noise=0.5, **sim):
    """The command, and the two angles that 14-bit encoders see with one tick of delay."""
    command = log_chirp() if command is None else command
    return command, *read(true_angles(plant, np.append(0, command[:-1]), **sim), seed, noise=noise)
