"""The fit and the simulator share no code, so their force laws are compared here."""

import dataclasses

import numpy as np
import pytest

from seadaq._cext.core import spring_torques
from seadaq._cext.plant import SimulatedPlant, roll_out
from seadaq.bench.tables.simulation import SimSettings
from seadaq.model import paper_plant
from seadaq.model.parameters import SIM_KEYS
from seadaq.model.plant import TYPES
from seadaq.model.spring import output_law
from tests.support.sampled_plant import log_chirp

COMMAND = log_chirp(duration=2.0, band=(2, 60))
EFFECTS = {
    "linear": {},
    "friction": {"motor_friction": 2e-3},
    "lag": {"current_lag": 2e-3, "delay": 2e-3},
    "backlash": {"backlash": 2e-4, "spring_damping": 0.0},
    "hardening": {"hardening": 0.3, "spring_range": 0.2},
    "all": {
        "motor_friction": 1e-3,
        "current_lag": 1e-3,
        "delay": 1e-3,
        "backlash": 2e-4,
        "spring_damping": 0.0,
    },
}


def difference(plant, fixture="free"):
    """The larger of the errors in the motor angle and the deflection, relative to their peaks."""
    simulated, rows = SimulatedPlant(plant, SimSettings(fixture=fixture)), []
    for torque in COMMAND.tolist():
        motor, load = simulated.motor_angle, simulated.load_angle
        rows.append((motor, plant.beta * motor - plant.alpha * load))
        # Short steps, so that what differs is the force laws and not the integration.
        for _ in range(20):
            simulated.advance(torque, 5e-5)
    time, expected = np.arange(len(COMMAND)) / 1000, np.transpose(rows)
    found = roll_out(plant, time, COMMAND, [0] * 4, locked=fixture == "locked", longest_step=2e-5)
    return (np.abs(found - expected).max(axis=1) / np.abs(expected).max(axis=1)).max()


@pytest.mark.parametrize("fixture", ["free", "locked"])
@pytest.mark.parametrize("effect", EFFECTS)
@pytest.mark.parametrize("kind", TYPES)
def test_both_give_the_same_motion(kind, effect, fixture):
    plant = dataclasses.replace(paper_plant(kind), **EFFECTS[effect])
    assert difference(plant, fixture) < 1e-3


def test_every_simulated_parameter_is_compared():
    used = {key for key, value in vars(paper_plant("tfsea")).items() if value}
    in_the_equations = {"gravity_torque", "hangs_at", "gear_friction", "asymmetry", "hysteresis"}
    assert used.union(in_the_equations, *EFFECTS.values()) >= set(SIM_KEYS)


def test_the_ticks_spring_gives_the_simulators_torque():
    spring = {"backlash": 0.01, "hardening": 0.3, "asymmetry": -0.1, "spring_range": 0.1}
    plant = dataclasses.replace(paper_plant(), **spring)
    simulated, gaps, torques = SimulatedPlant(plant, SimSettings(fixture="locked")), [], []
    for torque in 0.09 * np.sin(np.linspace(0, 12, 3000)):
        simulated.advance(torque, 1e-3)
        gaps.append(plant.beta * simulated.motor_angle)
        torques.append(simulated.output_torque)
    assert max(gaps) > 1.2 * plant.spring_range
    assert spring_torques(output_law(plant), np.array(gaps)) == pytest.approx(torques, abs=1e-12)


def test_only_the_fit_damps_the_spring_inside_the_backlash():
    plant = dataclasses.replace(paper_plant(), backlash=0.01, spring_damping=0.005)
    assert difference(plant) > 0.01
    assert difference(dataclasses.replace(plant, backlash=0.0)) < 1e-3
    assert difference(dataclasses.replace(plant, spring_damping=0.0)) < 1e-3
