"""A false trip is a fault too: no guard and no precheck may stop a sound joint."""

import pytest

from seadaq.analysis.design.check import check_controller
from seadaq.analysis.design.predict import predict_experiment
from seadaq.model.parameters import TORQUE_KEYS
from seadaq.sim.actuator import true_plant
from tests.support.benches import JOINTS, make_bench
from tests.support.closed_loop import Joint

# Factors on the true stiffness, and on the true inertias and dampings.
GUESSES = [(0.7, 0.7), (0.7, 1.3), (1.3, 0.7), (1.3, 1.3)]


def guessed(name, factors, *, calibrated):
    """The joint as a bench file that is 30% off. A calibrated one claims to know better."""
    bench = make_bench(joint=name)
    truth = {key: getattr(true_plant(bench), key) for key in TORQUE_KEYS}
    nominal = {key: value * factors[key != "stiffness"] for key, value in truth.items()}
    changes = {"actuator": nominal | {"motor_friction": 0.0}, "sim": truth}
    if calibrated:
        changes["actuator"] |= {"stiffness_source": "measured"}
        changes["efficiency"] = {"coefficients": [bench.sim.efficiency[0] * factors[1]]}
    return changes


def peak_command(bench, experiment):
    if experiment.kind == "backdrive":
        return bench.limits.motor_torque
    peak = experiment.amplitude + experiment.offset
    return peak / (bench.actuator.ratio if experiment.excite == "output_torque" else 1)


@pytest.mark.parametrize("calibrated", [False, True], ids=["nominal", "calibrated"])
@pytest.mark.parametrize("name", JOINTS)
def test_no_guard_stops_a_joint_whose_file_is_30_percent_off(name, calibrated):
    for factors in GUESSES:
        changes = guessed(name, factors, calibrated=calibrated)
        for experiment in make_bench(joint=name).experiments.values():
            friction = 0.2 * peak_command(make_bench(joint=name), experiment)
            changes["sim"]["motor_friction"] = max(
                friction, JOINTS[name]["sim"].get("motor_friction", 0)
            )
            bench = make_bench(joint=name, **changes)
            case = factors, experiment
            assert check_controller(bench, experiment.controller).stable, case
            prediction = predict_experiment(bench, name, experiment)
            assert prediction is None or not prediction.refused, (prediction.message, case)
            joint = Joint(
                bench, "locked" if experiment.fixture == "locked" else "free", experiment.controller
            )
            if experiment.kind == "backdrive":
                joint.plant.set_fixture("moved", experiment.amplitude, experiment.frequency)
            joint.play(**experiment.model_dump())
            assert joint.fault is None, case
