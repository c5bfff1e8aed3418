"""The same torques on our simulator and on an exported model in MuJoCo."""

import tomllib
from dataclasses import replace
from typing import NamedTuple

import mujoco
import numpy as np
from mujoco import rollout

from seadaq._cext.plant import SimulatedPlant
from seadaq.bench.tables.simulation import SimSettings
from seadaq.bench.template import bench_template
from seadaq.model import resonances
from seadaq.model.plant import gearing
from seadaq.sim.actuator import true_plant
from tests.support.benches import merged

SECONDS = 4
SIZES = (0.2, 0.5, 0.9)
LOAD, MOTOR, DEFLECTION = range(3)


class Case(NamedTuple):
    locked: bool
    kind: str
    size: float
    commands: np.ndarray
    truth: np.ndarray

    @property
    def name(self):
        return f"{'locked' if self.locked else 'free'}_{self.kind}_{100 * self.size:.0f}"


def full_size_joint(kind):
    """The file of `seadaq init`, with `typical = true`, for a joint of 60 Nm."""
    stiffness = 60 / gearing(kind, 9)[0] / 0.3
    changes = {
        "actuator": {"gear_ratio": 9, "stiffness": stiffness},
        "limits": {"motor_torque": 7.0, "deflection": 0.4, "motor_speed": 200},
    }
    return merged(tomllib.loads(bench_template("seadaq", kind)), changes)


def simulate(bench, commands, locked=False, *, calibrated=False):
    """A row a tick, from the centre of the backlash, with a rigid clamp as MuJoCo's lock is.

    The simulator has its true values, or only those that are `calibrated`.
    """
    plant, rate = true_plant(bench), bench.device.rate
    sim = bench.sim.model_copy(update={"fixture_stiffness": None, "play_offset": 0.0})
    if calibrated:
        reversal = sim.hysteresis_deflection or plant.spring_range / 10
        sim = SimSettings(efficiency=bench.efficiency.coefficients, hysteresis_deflection=reversal)
        plant = replace(bench.physical_actuator.apparent_plant(), current_lag=bench.actuator.delay)
    joint, rows = SimulatedPlant(plant, sim, bench.limits.motor_torque), []
    joint.set_fixture("locked" if locked else "free")
    for command in np.r_[np.zeros(bench.device.delay_ticks), commands][: len(commands)]:
        load, motor = joint.load_angle, joint.motor_angle
        rows.append((load, motor, plant.beta * motor - plant.alpha * load))
        joint.advance(command, 1 / rate)
    return np.array(rows)


def replay(model, commands, locked=False, rate=1000):
    """The sensors at each tick. A step that spans two ticks gets the mean of their commands."""
    if model.neq:
        model.eq_active0[:] = locked
    data, step = mujoco.MjData(model), model.opt.timestep
    data.eq_active[:] = locked
    state = np.zeros(mujoco.mj_stateSize(model, mujoco.mjtState.mjSTATE_FULLPHYSICS))
    mujoco.mj_getState(model, data, state, mujoco.mjtState.mjSTATE_FULLPHYSICS)
    commands = np.reshape(commands, (len(commands), -1))
    ticks = np.arange(len(commands) + 1) / rate
    steps = np.arange(int(ticks[-1] / step) + 2) * step
    impulses = [np.interp(steps, ticks, np.r_[0, np.cumsum(each)]) for each in commands.T]
    controls = np.diff(impulses).T / (rate * step)
    sensors = rollout.rollout(model, data, state, controls[None])[1][0]
    assert not any(each.number for each in data.warning)
    return np.column_stack([np.interp(ticks[:-1], steps[:-1], each) for each in sensors.T])


def errors(rows, truth, locked=False):
    """The RMS error over the true RMS, of the load's angle unless locked, and of the deflection."""
    columns = [DEFLECTION] if locked else [LOAD, DEFLECTION]
    return np.linalg.norm((rows - truth)[:, columns], axis=0) / np.linalg.norm(
        truth[:, columns], axis=0
    )


def _multisine(bench, lowest, highest, random):
    """With no `highest`, up to twice the resonance."""
    time = np.arange(SECONDS * bench.device.rate) / bench.device.rate
    hertz = np.geomspace(lowest, highest or 2 * resonances(true_plant(bench)).resonance_hz, 9)
    wave = np.sin(2 * np.pi * np.outer(time, hertz) + random.uniform(0, 2 * np.pi, 9)).sum(axis=1)
    wave *= np.minimum(time / 0.5, 1)
    return wave / np.abs(wave).max()


def working_cases(bench, seeds=range(5)):
    """A free load under 90% of the torque limit, from as low a frequency as the other limits allow.

    That swings the load and winds the spring, so that neither signal is only friction and play.
    """
    peak = 0.9 * bench.limits.motor_torque
    for seed in seeds:
        for lowest in 0.5 * 1.2 ** np.arange(20):
            wave = _multisine(bench, lowest, None, np.random.default_rng(seed))
            if _share_of_limits(bench, peak * wave, locked=False) <= 0.9:
                yield Case(False, "working", 0.9, peak * wave, simulate(bench, peak * wave))
                break


def waveforms(bench):
    """Each has a peak of 1. A calibration uses chirps, ramps and traverses, and none of these."""
    random = np.random.default_rng(11)

    levels = [0.5, -0.5, -1, 1, 0.7, -0.7, 0, -0.4, 0.4, 0]
    return {
        "slow": _multisine(bench, 0.3, 2, random),
        "fast": _multisine(bench, 2, None, random),
        "steps": np.repeat(levels, SECONDS * bench.device.rate // len(levels)),
    }


def cases(bench, sizes=SIZES):
    """Each waveform, free and locked, scaled until it uses that share of its tightest limit."""
    for locked in (False, True):
        for kind, wave in waveforms(bench).items():
            for size in sizes:
                commands = wave * _amplitude(bench, wave, locked, size)
                yield Case(locked, kind, size, commands, simulate(bench, commands, locked))


def _share_of_limits(bench, commands, locked):
    limits = bench.limits
    load, motor, deflection = simulate(bench, commands, locked).T
    low, high = limits.travel or (-np.inf, np.inf)
    speed = np.abs(np.diff(motor)).max() * bench.device.rate / limits.motor_speed
    twist = np.abs(deflection).max() / limits.deflection
    return max(load.min() / low, load.max() / high, speed, twist)


def _amplitude(bench, wave, locked, size):
    def fits(amplitude):
        return _share_of_limits(bench, amplitude * wave, locked) <= size

    low, high = 0, size * bench.limits.motor_torque
    if fits(high):
        return high
    for _ in range(10):
        middle = (low + high) / 2
        low, high = (middle, high) if fits(middle) else (low, middle)
    return low
