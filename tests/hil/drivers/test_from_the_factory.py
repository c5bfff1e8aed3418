"""The tutorial's steps on a driver with factory settings, changing only what seadaq asks for."""

import math
import re
import tomllib

import numpy as np
import pytest
import tomlkit

from tests.support.benches import example_table
from tests.support.drivers import OLDEST

# The simulator's values differ from the guesses, which are those of the example.
SMALL = {
    "sim": {"motor_inertia": 5e-6, "load_inertia": 8e-4, "efficiency": [0.85, 0, -8.0]},
    "actuator": {"stiffness_source": "measured"},
    "experiments": {"sweep": {"duration": 5}, "plateaus": {"hold": 0.8, "levels": 3}},
}
KNEE = {
    "sim": {"motor_inertia": 1.2e-4, "load_inertia": 0.05, "efficiency": [0.88, 0, -0.01]}
    | {"motor_friction": 0.01, "motor_damping": 5e-4, "load_damping": 0.3, "encoder_noise": 0.5},
    "actuator": {"gear_ratio": 9, "stiffness": 200, "stiffness_source": "measured"}
    | {"motor_inertia": 1e-4, "load_inertia": 0.06, "motor_damping": 5e-4, "load_damping": 0.3},
    "limits": {"motor_torque": 2.5, "deflection": 0.25, "motor_speed": 300},
    "experiments": {
        "sweep": {"amplitude": 0.25, "duration": 5},
        "plateaus": {"amplitude": 2, "hold": 0.8, "levels": 3},
    },
}
JOINTS = {"small": (SMALL, 0.03), "knee": (KNEE, 0.13)}  # with the motor's Nm/A


def merged(table, changes):
    inner = {k: merged(table.get(k, {}), v) for k, v in changes.items() if isinstance(v, dict)}
    return table | changes | inner


@pytest.mark.parametrize(
    ("driver", "firmware", "joint"),
    [
        ("moteus", "newest", "knee"),
        ("moteus", "oldest", "small"),
        ("odrive", "newest", "small"),
        ("odrive", "oldest", "knee"),
        pytest.param("moteus", "newest", "small", marks=pytest.mark.long),
        pytest.param("moteus", "oldest", "knee", marks=pytest.mark.long),
        pytest.param("odrive", "newest", "knee", marks=pytest.mark.long),
        pytest.param("odrive", "oldest", "small", marks=pytest.mark.long),
    ],
)
def test_the_datasheet_is_right(cli, sockets, tmp_path, driver, firmware, joint):
    changes, torque_constant = JOINTS[joint]
    bench = merged(example_table(driver, "fsea"), changes)
    saved = {"hardware.torque_constant": torque_constant}
    saved |= OLDEST[driver] if firmware == "oldest" else {}
    bench["sim"]["driver_settings"] = saved
    path, options = tmp_path / "joint.toml", [f"--stream=ipc://{sockets}/stream", "--json"]

    def run():
        path.write_text(tomlkit.dumps(bench))
        experiments = "--do=sweep", "--do=plateaus", "--out", tmp_path / "runs"
        return cli("run", path, "--sim", "--lockstep", *experiments, *options)

    for _ in range(3):
        if (outcome := run()).status == 0:
            break
        asked = re.findall(r"`(\S+) = (\S+)`", outcome.err.partition("For the simulator")[2])
        assert asked, outcome.err
        saved |= {name: float(torque_constant if to == "KT" else to) for name, to in asked}
    found, truth, actuator = outcome.json, bench["sim"], bench["actuator"]

    motor, load = actuator["gear_ratio"] ** 2 * truth["motor_inertia"], truth["load_inertia"]
    resonance = math.sqrt(actuator["stiffness"] * (1 / motor + 1 / load)) / math.tau
    resonance_error = found["identification"]["resonance_hz"] / resonance - 1
    commands = np.linspace(-1, 1, 41) * bench["experiments"]["plateaus"]["amplitude"]
    # The oldest moteus takes Kt for 0.78 / 0.75 of its true value, and gives that much less.
    flowing = commands * (0.75 / 0.78 if (driver, firmware) == ("moteus", "oldest") else 1)
    fitted = np.polynomial.polynomial.polyval(commands, [0, *found["efficiency"]["coefficients"]])
    true = np.polynomial.polynomial.polyval(flowing, [0, *truth["efficiency"]])
    efficiency_error = np.abs(fitted - true).max() / true.max()
    calibrated = tomllib.loads((tmp_path / "runs" / "calibration.toml").read_text())["actuator"]
    inertia_error = calibrated["motor_inertia"] / truth["motor_inertia"] - 1
    print(
        f"{driver}, {firmware}, {joint}: resonance {resonance_error:+.2%}, efficiency "
        f"{efficiency_error:.2%}, motor inertia {inertia_error:+.2%}, to which the current loop "
        f"adds {calibrated['back_emf_share']:.0%}"
    )
    assert abs(resonance_error) < 0.01
    assert efficiency_error < 0.02
    assert abs(inertia_error) < 0.03 < calibrated["back_emf_share"]
