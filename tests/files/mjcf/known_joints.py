"""Benches whose `[actuator]` is the truth, so that any difference comes from the export."""

from seadaq.bench.validation import validate_bench
from tests.support.benches import bench_table, merged

KNEE = {
    "stiffness": 330,
    "motor_inertia": 1.3e-4,
    "load_inertia": 0.15,
    "motor_damping": 3e-4,
    "load_damping": 0.02,
    "spring_damping": 0.3,
    "motor_friction": 0.035,
}
EFFECTS = {
    "gear_friction": 0.1,
    "backlash": 0.004,
    "hardening": 0.2,
    "asymmetry": 0.05,
    "hysteresis": 3.0,
    "spring_range": 0.25,
    "gravity_torque": 5.0,
    "hangs_at": 0.1,
}
EFFICIENCY = [0.88, 0.004, -0.008]
GEOMETRIES = {
    "fsea": {},
    "rfsea": {"type": "rfsea", "gear_ratio": 7, "stiffness": 40, "motor_inertia": 0.01}
    | {"spring_inertia": 0.002, "spring_damping": 0.04, "hysteresis": 0.06, "load_inertia": 0.5}
    | {"motor_damping": 0.02, "gravity_torque": 1.0, "spring_range": 0.04, "backlash": 2e-4},
    "tfsea": {"type": "tfsea", "spring_inertia": 0.04},
    "general": {"type": "general", "gear_ratio": None, "alpha": 2, "beta": 0.04}
    | {"stiffness": 90, "spring_inertia": 0.01, "spring_damping": 0.1, "hysteresis": 1.0},
    "linear": {"output": "linear", "gear_ratio": 1500, "stiffness": 250_000, "load_inertia": 100}
    | {"load_damping": 300, "spring_damping": 300, "backlash": 5e-5, "hysteresis": 60}
    | {"spring_range": 0.01, "gravity_torque": 0, "hangs_at": 0},
}


def knee(efficiency=None, **actuator):
    """With friction, and with no other effect unless it is given."""
    table = bench_table("knee", sim=None, controllers=None, experiments=None, torque_loop=None)
    changes = {"actuator": KNEE | actuator}
    if efficiency:
        changes["efficiency"] = {"coefficients": efficiency, "range": 2.8}
        changes["sim"] = {"efficiency": efficiency}
    if actuator.get("output") == "linear":
        changes["encoders"] = {"load": None, "spring": {"counts_per_metre": 1_000_000}}
        changes["limits"] = {"deflection": 0.015, "travel": [-0.1, 0.1]}
    return validate_bench(merged(table, changes), "the test's bench")


def flawed_joint(geometry="fsea"):
    """With every effect that a calibration can hold."""
    return knee(EFFICIENCY, **EFFECTS | GEOMETRIES[geometry])
