"""A full-size knee whose bench file is right, and what the tests of motion do with a joint."""

import numpy as np

from seadaq.analysis.design.impedance import region_of
from seadaq.bench.layout import join_rows
from seadaq.loop.excitation import Excitation
from seadaq.loop.requests import LoopRequest
from tests.support.benches import JOINTS, make_bench, merged
from tests.support.closed_loop import Joint

_TRUTH = JOINTS["knee"]["sim"]
_KNOWN = ("stiffness", "motor_inertia", "motor_damping", "load_inertia", "spring_damping")
FEEDBACK = {"kp": 3.5, "kd": 0.08, "derivative_hz": 100.0, "derivative_weight": 0.2}
FEEDBACK |= {"friction": 0.024, "friction_speed": 6.0, "observer_hz": 0.0}
FEEDFORWARD = {"preview_hz": 50.0, "state_hz": 15.0, "friction_feedforward": 0.95}
FEEDFORWARD |= {"inertia_feedforward": 0.9, "damping_feedforward": 0.7}
KNEE = {
    "joint": "knee",
    "actuator": {key: _TRUTH[key] for key in (*_KNOWN, "motor_friction", "backlash")}
    | {"stiffness_source": "measured", "delay": _TRUTH["current_lag"]},
    "efficiency": {"coefficients": _TRUTH["efficiency"], "range": 2.8},
    "uncertainty": {"motor_inertia": 1e-6, "encoder_noise": 0.58},
    "torque_loop": FEEDBACK | FEEDFORWARD,
    "sim": {"fixture": "locked"},
}
SINE = {"kind": "sine", "controller": "zero", "excite": "output_torque", "fixture": "moved"}
SINE |= {"amplitude": 30, "frequency": 1, "duration": 8}
SWING = {"amplitude": 0.55, "frequency": 0.9}


def knee(**changes):
    return make_bench(**merged(KNEE, changes))


def scripted(bench, name, truth=None):
    """A locked joint whose tick has the controller's stable region, as a daemon's has."""
    joint = Joint(bench, "locked", name, truth)
    region = region_of(bench, bench.controllers[name])
    joint.submit(LoopRequest.change(bench, name, region), bench.fade_time + 0.1)
    return joint


def with_truth(joint, ticks):
    """The rows, and the true torque at the output at each."""
    rows, torque = [], []
    for _ in range(ticks):
        torque.append(joint.plant.output_torque)
        rows.append(joint.stepper.run_against(joint.actuator, 1))
    joint.run(0)
    return join_rows(rows), np.array(torque)


def tracked(joint, experiment, table=None):
    """The rows after the first second and before the last, and the true torque's error."""
    wave = Excitation(experiment, joint.rate, table)
    joint.stepper.tick.submit(LoopRequest.play(wave, experiment))
    rows, torque = with_truth(joint, round(wave.total_duration * joint.rate))
    assert joint.fault is None
    kept = slice(joint.rate, -joint.rate)
    return rows[kept], (torque - rows["excitation"])[kept]


def command_noise(rows, bench):
    """The RMS of what lies above about 25 Hz, as a share of the torque limit."""
    from scipy.signal import butter, sosfiltfilt

    high_pass = butter(4, 25, "high", fs=bench.device.rate, output="sos")
    return sosfiltfilt(high_pass, rows["torque_command"]).std() / bench.limits.motor_torque


def random_impedance(random, rest):
    """Half of the stiffnesses and two thirds of the dampings are likely to be unstable."""
    stiffness = random.uniform(0, random.choice([200, 1500]))
    damping = random.choice([0, random.uniform(-1, 4), random.uniform(0, 30)])
    torque = random.uniform(-3, 3) * min(stiffness / 50, 1)
    return stiffness, damping, random.uniform(-rest, rest), torque


def switch_at_random(joint, count, rest):
    """Each holds for a tick to 0.3 s. Returns the largest angle during each."""
    random, largest = np.random.default_rng(0), []
    for _ in range(count):
        joint.stepper.set_impedance(*random_impedance(random, rest), lease=1)
        seconds = random.choice([0.001, random.uniform(0.002, 0.05), random.uniform(0.05, 0.3)])
        largest.append(np.abs(joint.run(seconds)["load_angle"]).max())
    return np.array(largest)
