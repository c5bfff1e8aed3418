"""Full-size joints with backlash, friction and lag, and recordings that keep their bench file."""

import numpy as np
import tomlkit

from seadaq.files.recording_writer import RecordingWriter
from tests.support.recordings import end_event, make_event, setup_event, start_event

KNEE = {
    "device": {"rate": 1000, "delay_ticks": 2, "watchdog": 0.1},
    "actuator": {
        "type": "fsea",
        "gear_ratio": 49,
        "stiffness": 300,
        "motor_inertia": 0.00012,
        "motor_damping": 0.00016,
        "load_inertia": 0.12,
        "load_damping": 0.02,
    },
    "encoders": {
        "motor": {"counts_per_turn": 16384, "wraps_at": 16384},
        "load": {"counts_per_turn": 16384, "wraps_at": 16384},
    },
    "limits": {
        "motor_torque": 2.8,
        "deflection": 0.42,
        "travel": [-1.05, 1.05],
        "motor_speed": 350,
    },
    "experiments": {
        "sweep": {"kind": "chirp", "amplitude": 0.2, "band": [2, 40], "duration": 12},
        "plateaus": {"kind": "staircase", "amplitude": 2.5, "levels": 4, "hold": 1.5},
    },
    "sim": {
        "stiffness": 330,
        "motor_inertia": 0.00013,
        "load_inertia": 0.15,
        "motor_damping": 0.0003,
        "spring_damping": 0.3,
        "motor_friction": 0.035,
        "efficiency": [0.88, 0, -0.008],
        "backlash": 0.004,
        "current_lag": 0.0008,
        "load_cell_noise": 0.1,
        "encoder_noise": 0.5,
    },
}
ANKLE = {
    "device": {"rate": 1000, "delay_ticks": 2, "watchdog": 0.1},
    "actuator": {
        "type": "fsea",
        "gear_ratio": 50,
        "stiffness": 400,
        "motor_inertia": 2.5e-05,
        "motor_damping": 3e-05,
        "load_inertia": 0.015,
        "load_damping": 0.01,
    },
    "encoders": {
        "motor": {"counts_per_turn": 16384, "wraps_at": 16384},
        "load": {"counts_per_turn": 16384, "wraps_at": 16384},
    },
    "limits": {"motor_torque": 1.1, "deflection": 0.15, "travel": [-0.6, 0.6], "motor_speed": 500},
    "experiments": {
        "sweep": {"kind": "chirp", "amplitude": 0.08, "band": [4, 60], "duration": 12},
        "plateaus": {"kind": "staircase", "amplitude": 1.0, "levels": 5, "hold": 1.5},
    },
    "sim": {
        "stiffness": 350,
        "motor_inertia": 3e-05,
        "load_inertia": 0.02,
        "motor_damping": 0.0001,
        "load_damping": 0.02,
        "efficiency": [0.88, 0.0, -0.04],
        "motor_friction": 0.015,
        "backlash": 0.003,
        "current_lag": 0.0005,
        "load_cell_noise": 0.05,
        "encoder_noise": 0.3,
    },
}
HIGH_RATIO = {
    "device": {"rate": 1000, "delay_ticks": 1, "watchdog": 0.1},
    "actuator": {
        "type": "fsea",
        "gear_ratio": 272.22,
        "stiffness": 70,
        "motor_inertia": 5e-07,
        "motor_damping": 1e-06,
        "load_inertia": 0.01,
    },
    "encoders": {
        "motor": {"counts_per_turn": 4096, "wraps_at": 4096},
        "load": {"counts_per_turn": 16384, "wraps_at": 16384},
    },
    "limits": {
        "motor_torque": 0.016,
        "deflection": 0.1,
        "travel": "unlimited",
        "motor_speed": 2600,
    },
    "experiments": {
        "sweep": {"kind": "chirp", "amplitude": 0.008, "band": [2, 60], "duration": 10},
        "plateaus": {"kind": "staircase", "amplitude": 0.015, "levels": 5, "hold": 1.0},
    },
    "sim": {
        "stiffness": 78,
        "motor_inertia": 6e-07,
        "load_inertia": 0.012,
        "motor_damping": 2e-06,
        "spring_damping": 0.05,
        "motor_friction": 0.0025,
        "efficiency": [0.7],
        "backlash": 0.0087,
        "current_lag": 0.0005,
        "load_cell_noise": 0.01,
        "encoder_noise": 0.5,
    },
}
BALL_SCREW = {
    "device": {"rate": 1000, "delay_ticks": 1, "watchdog": 0.1},
    "actuator": {
        "type": "general",
        "output": "linear",
        "stiffness": 280000,
        "motor_inertia": 3.6e-06,
        "motor_damping": 4e-05,
        "load_inertia": 10,
        "load_damping": 20,
        "spring_inertia": 1.0,
        "spring_damping": 100,
        "alpha": 1,
        "beta": 1 / 8377,
    },
    "encoders": {"motor": {"counts_per_turn": 2000}, "spring": {"counts_per_metre": 1000000}},
    "limits": {
        "motor_torque": 0.2,
        "deflection": 0.008,
        "travel": [-0.03, 0.03],
        "motor_speed": 3000,
    },
    "experiments": {
        "sweep": {"kind": "chirp", "amplitude": 0.04, "band": [2, 60], "duration": 10},
        "plateaus": {"kind": "staircase", "amplitude": 0.18, "levels": 4, "hold": 1.0},
    },
    "sim": {
        "stiffness": 265000,
        "motor_inertia": 3.9e-06,
        "load_inertia": 12,
        "motor_friction": 0.005,
        "efficiency": [0.9],
        "current_lag": 0.0003,
        "load_cell_noise": 1,
        "encoder_noise": 0.3,
    },
}
TENDON = {
    "device": {"rate": 1000, "delay_ticks": 2, "watchdog": 0.1},
    "actuator": {
        "type": "fsea",
        "gear_ratio": 1,
        "stiffness": 2.0,
        "motor_inertia": 2e-05,
        "motor_damping": 0.001,
        "load_inertia": 0.0001,
        "load_damping": 0.0001,
    },
    "encoders": {
        "motor": {"counts_per_turn": 16384, "wraps_at": 16384},
        "load": {"counts_per_turn": 16384, "wraps_at": 16384},
    },
    "limits": {
        "motor_torque": 0.3,
        "deflection": 0.3,
        "travel": [-1.5, 1.5],
        "motor_speed": 150,
        "stop_time": 0.3,
    },
    "experiments": {
        "plateaus": {
            "kind": "staircase",
            "fixture": "locked",
            "amplitude": 0.11,
            "levels": 4,
            "hold": 1.0,
            "offset": 0.13,
        }
    },
    "sim": {"efficiency": [0.6, 0.8, -2.0], "motor_friction": 0.008, "load_cell_noise": 0.001},
}


def write_with(path, rows, bench, name, outcome="done", *, table=None, day=0, sets=None, **setup):
    """A recording from this `day`, whose bench file is `table`, with a `set` of `sets` halfway."""
    start, rows, half = start_event(bench, name), rows.copy(), len(rows) // 2
    rows["host_time"] = 1.7e9 + 86400 * day + rows["time"]
    setup |= {"bench_text": tomlkit.dumps(table)} if table else {}
    path.parent.mkdir(exist_ok=True)
    writer = RecordingWriter(
        path,
        layout=rows.dtype,
        units=start["units"],
        row=0,
        setup=setup_event(bench) | setup,
        experiment=start,
        started=float(np.min(rows["host_time"])),
    )
    writer.add_rows(rows[:half], 0)
    if sets:
        writer.add_event(make_event("set", half, values=sets))
    writer.add_rows(rows[half:], half)
    writer.add_event(end_event(name, len(rows), outcome=outcome))
    writer.finish()
    return path
