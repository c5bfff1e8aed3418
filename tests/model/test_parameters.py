"""The table of plant parameters, and the linearisation of a plant."""

import dataclasses
import math

import numpy as np
import pytest
import scipy.linalg

from seadaq.bench.signals import signal_units
from seadaq.model import Plant, paper_plant, resonances, transfer_function
from seadaq.model.parameters import ACTUATOR_KEYS, PARAMETERS, actuator_units, rescale_torque
from seadaq.model.sampled import state_space


def test_every_parameter_is_documented_and_every_calibrated_one_has_a_remedy():
    assert all(key in Plant.__doc__ for key in PARAMETERS)
    assert all(PARAMETERS[key].remedy for key in ACTUATOR_KEYS)


def test_only_numbers_that_scale_with_torque_are_rescaled():
    kept = {"load_inertia": None, "delay": 1e-3, "efficiency": [0.1], "gear_ratio": 10}
    assert rescale_torque(kept | {"stiffness": 4}, 0.5) == kept | {"stiffness": 2}


def test_units_follow_the_body_on_a_linear_actuator():
    units = actuator_units(signal_units(linear=True, deflection="rad"))
    assert [units[f"{body}_inertia"] for body in ("motor", "spring")] == ["kg m²", "kg m²"]
    assert (units["load_inertia"], units["stiffness"]) == ("kg", "Nm/rad")


def test_a_hardening_spring_is_linearised_at_its_deflection():
    plant = dataclasses.replace(paper_plant(), hardening=0.2, asymmetry=0.05, spring_range=0.1)
    slopes = [plant.linearised(deflection=x).spring.stiffness for x in (None, 0.0, -0.1, 0.3)]
    assert slopes == pytest.approx([4.8, 4.8, 1.5 * 4.8, 1.7 * 4.8])


def test_the_linear_models_agree_on_a_stiffness_to_the_ground():
    plant = paper_plant("tfsea").linearised()
    plant = plant._replace(
        motor=plant.motor._replace(stiffness=0.01), load=plant.load._replace(stiffness=2.0)
    )
    a, b, c, _ = state_space(plant, locked=False)
    expected = c[0] @ np.linalg.solve(2j * np.pi * 7 * np.eye(4) - a, b[:, 0])
    assert transfer_function(plant, "motor_angle").response(7) == pytest.approx(expected)
    squares = scipy.linalg.eigvals(-a[2:, :2]).real
    assert resonances(plant).resonance_hz == pytest.approx(math.sqrt(squares.max()) / math.tau)
