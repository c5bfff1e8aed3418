"""The actuator's equations of motion as an exactly sampled linear system."""

import functools

import numpy as np
from scipy import linalg, signal

PAPER = {
    "alpha": 1.0,
    "beta": 0.1,
    "stiffness": 4.8,
    "motor_inertia": 4e-6,
    "load_inertia": 6.5e-4,
    "motor_damping": 2.9e-5,
    "load_damping": 1e-4,
    "spring_inertia": 0.0,
    "spring_damping": 0.0,
}
COUNT = 2 * np.pi / 16384


def matrices(plant):
    """Mass, damping and stiffness for the motor's and the load's angle."""
    spring = np.outer(*[[plant["beta"], -plant["alpha"]]] * 2)
    return (
        np.diag([plant["motor_inertia"], plant["load_inertia"]]) + plant["spring_inertia"] * spring,
        np.diag([plant["motor_damping"], plant["load_damping"]]) + plant["spring_damping"] * spring,
        plant["stiffness"] * spring,
    )


def sampled(plant, rate):
    """The transition matrix, and the input vector of a held torque."""
    mass, damping, stiffness = matrices(plant)
    system = np.zeros((5, 5))
    system[:2, 2:4] = np.eye(2)
    system[2:4] = np.linalg.solve(mass, np.hstack([-stiffness, -damping, [[1], [0]]]))
    step = linalg.expm(system / rate)
    return step[:4, :4], step[:4, 4]


def deflection_response(plant, rate, frequency, delay_ticks=0):
    transition, drive = sampled(plant, rate)
    z = np.exp(2j * np.pi * np.asarray(frequency) / rate)
    states = np.linalg.solve(z[:, None, None] * np.eye(4) - transition, drive[:, None])[..., 0]
    return (plant["beta"] * states[:, 0] - plant["alpha"] * states[:, 1]) / z**delay_ticks


def angles(plant, rate, torque):
    """The motor's and the load's angle, from rest."""
    transition, drive = sampled(plant, rate)
    system = (transition, drive[:, None], np.eye(4)[:2], np.zeros((2, 1)), 1 / rate)
    return signal.dlsim(system, torque)[1].T


def encoded(angle, random, count=COUNT, noise=0.0):
    """An angle through an encoder with an unknown offset, and `noise` in counts."""
    counts = angle / count + random.random() + noise * random.standard_normal(len(angle))
    return np.floor(counts) * count


def log_chirp(rate=1000, duration=20.0, band=(0.5, 100.0), amplitude=0.01):
    time = np.arange(round(duration * rate)) / rate
    return amplitude * signal.chirp(time, band[0], duration, band[1], "logarithmic", phi=-90)


@functools.cache
def _chirp_angles(plant_items, rate):
    return angles(dict(plant_items), rate, np.append(0, log_chirp(rate)[:-1]))


def chirp_case(plant=PAPER, seed=0, rate=1000, noise=0.0):
    """The command, and the deflection that 14-bit encoders see with one tick of delay."""
    random = np.random.default_rng(seed)
    command, true = log_chirp(rate), _chirp_angles(tuple(plant.items()), rate)
    motor, load = (encoded(angle, random, noise=noise) for angle in true)
    return command, plant["beta"] * motor - plant["alpha"] * load


def random_plant(seed):
    """An FSEA, RFSEA or TFSEA in turn, with each value within a factor of 2 or 3 of the paper's."""
    random = np.random.default_rng(seed)

    def near(value, factor):
        return value * factor ** random.uniform(-1, 1)

    ratio = near(10, 2)
    gearings = [(1, 1 / ratio), (ratio, 1), (ratio / (ratio - 1), 1 / (ratio - 1))]
    alpha, beta = gearings[seed % 3]
    plant = {key: near(value, 3) for key, value in PAPER.items()} | {"alpha": alpha, "beta": beta}
    # Referred to the output, the springs of the three types are alike.
    plant["stiffness"] /= alpha**2
    if seed % 3:
        plant["spring_inertia"] = near(4.5e-4, 3) / alpha**2
        plant["spring_damping"] = near(0.01, 3) / alpha**2
    return plant
