"""Bench files for tests: the paper's actuators and full-size joints, with any key changed."""

import copy
import tomllib
from pathlib import Path

import tomlkit

from seadaq.bench.template import bench_template
from seadaq.bench.validation import validate_bench

CUBIC = [0.85, 0.0, -8.0]
SPRUNG_HOUSING = {"spring_inertia": 4.5e-4, "spring_damping": 0.02}

PAPER_FSEA = {
    "device": {"rate": 1000, "delay_ticks": 1, "watchdog": 0.05},
    "actuator": {
        "type": "fsea",
        "gear_ratio": 10,
        "stiffness": 4.8,
        "stiffness_source": "measured",
        "motor_inertia": 4e-6,
        "motor_damping": 2.9e-5,
        "load_inertia": 6.5e-4,
        "load_damping": 1e-4,
    },
    "encoders": {
        "motor": {"counts_per_turn": 16384, "wraps_at": 16384},
        "load": {"counts_per_turn": 16384, "wraps_at": 16384},
    },
    "limits": {"motor_torque": 0.12, "deflection": 0.4, "travel": [-30, 30], "motor_speed": 500},
    "controllers": {
        "soft": {
            "elements": {
                "pull": {"kind": "spring", "at": "load", "stiffness": 1.0},
                "drag": {"kind": "damper", "at": "motor", "damping": 0.03},
            }
        }
    },
    "experiments": {
        "plateaus": {"kind": "staircase", "amplitude": 0.1, "levels": 5, "hold": 2.0},
        "sweep": {"kind": "chirp", "amplitude": 0.01, "band": [0.5, 100], "duration": 20},
        "press": {
            "kind": "step",
            "fixture": "locked",
            "controller": "soft",
            "excite": "rest_angle",
            "amplitude": 0.2,
            "duration": 3,
        },
    },
    "sim": {"load_cell_noise": 0.002},
}


JOINTS = tomllib.loads(Path(__file__).with_name("joints.toml").read_text())

# What a real knee has besides the friction and backlash in JOINTS.
EVERY_FLAW = {
    "gravity_torque": 5.0,
    "hangs_at": 0.05,
    "play_offset": 0.7,
    "hardening": 0.2,
    "asymmetry": 0.05,
    "hysteresis": 4.0,
    "gear_friction": 0.1,
    "back_emf_share": 0.16,
    "motor_encoder_error": [0.005, 0.002],
    "load_encoder_error": [0.007, 0.003],
    "encoder_skew": 0.0015,
    "breakaway": 0.4,
    "cogging": 0.015,
    "heating": 0.05,
    "hard_stops": [-1.15, 1.15],
    "mode_hz": 60.0,
    "fixture_stiffness": 10_000.0,
    "load_cell_drift": 0.005,
    "load_cell_range": 150.0,
}
TRAVERSE = {
    "kind": "sine",
    "controller": "stance",
    "excite": "rest_angle",
    "amplitude": 1.0,
    "frequency": 0.2,
    "duration": 15,
    "fade": 2.0,
}


def bench_table(joint=None, **changes):
    """The paper's FSEA, or one of JOINTS, with `changes` merged in; None removes a key."""
    return merged(copy.deepcopy(JOINTS[joint] if joint else PAPER_FSEA), changes)


def make_bench(**changes):
    return validate_bench(bench_table(**changes), "the test's bench")


def write_bench(path, **changes):
    path.write_text(tomlkit.dumps(bench_table(**changes)))
    return path


def merged(table, changes):
    table = dict(table)
    for key, value in changes.items():
        if value is None:
            table.pop(key, None)
        elif isinstance(value, dict):
            table[key] = merged(table.get(key, {}), value)
        else:
            table[key] = value
    return table


def example_table(driver, kind):
    """The file that `seadaq init` writes, with the paper's actuator as guess and as truth."""
    guesses = {k: v for k, v in PAPER_FSEA["actuator"].items() if "inertia" in k or "damping" in k}
    guesses |= SPRUNG_HOUSING if kind in ("rfsea", "tfsea") else {}
    sim = {"typical": None, "efficiency": CUBIC, "motor_friction": 2e-4, "load_cell_noise": 0.002}
    changes = {"actuator": guesses, "sim": sim, "torque_loop": None}
    return merged(tomllib.loads(bench_template(driver, kind)), changes)
