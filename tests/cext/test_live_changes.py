"""A live change never kicks: the real tick on full-size joints, by the true output torque."""

import math
import random

import numpy as np
import pytest

from seadaq.analysis.design.check import check_controller
from seadaq.analysis.design.forecast import InitialState
from seadaq.analysis.design.precheck import hold
from seadaq.analysis.design.precheck_change import ArmedState, check_change
from seadaq.bench.changes import apply_changes
from seadaq.errors import InputError
from seadaq.loop.requests import LoopRequest
from tests.support.benches import make_bench
from tests.support.closed_loop import Joint, bench_with, controller, damper, spring

PID = {"kp": 1.0, "ki": 8.0, "kd": 0.05, "observer_hz": 0.0, "derivative_weight": 1.0}
MASS = {"kind": "mass", "inertia": 2e-3, "stiffness": 0.5, "damping": 0.02}


def true_torque(joint, seconds):
    torque = joint.true_torque(seconds)
    assert joint.fault is None
    return torque


def after_change(joint, values, seconds=1.5):
    joint.bench = apply_changes(joint.bench, values)
    joint.stepper.tick.submit(LoopRequest.change(joint.bench, "c"))
    return true_torque(joint, seconds)


@pytest.mark.parametrize("held", [6.0, 60.0])
@pytest.mark.parametrize(
    ("values", "factor"),
    [
        ({"torque_loop.derivative_weight": 0.0}, 1),
        ({"torque_loop.proportional_weight": 0.0, "torque_loop.feedforward": 0.5}, 1),
        ({"torque_loop.kp": 3.0, "torque_loop.kd": 0.1, "torque_loop.derivative_hz": 100.0}, 1),
        ({"torque_loop.ki": 0.0, "torque_loop.observer_hz": 3.0}, 1),
        ({"efficiency.coefficients": [0.6]}, 1),
        ({"controllers.c.elements.drag": damper(2.0)}, 1),
        ({"actuator.stiffness": 330.0}, 300 / 330),
    ],
    ids=lambda case: ",".join(case) if isinstance(case, dict) else "",
)
def test_a_knee_keeps_its_torque_through_a_change(values, factor, held):
    elements = controller({"kind": "torque", "torque": held})
    loop = PID | {"leak": 0.0}
    joint = Joint(make_bench(joint="knee", torque_loop=loop, controllers={"c": elements}), "locked")
    before = true_torque(joint, 3)[-100:].mean()
    torque = after_change(joint, values)
    assert before == pytest.approx(1.1 * held - 0.66, abs=0.3)
    assert torque.max() < before + 0.5
    assert torque.min() > before - (1 - factor) * 1.1 * held - 0.5


def far_from_where_it_was_armed(*elements):
    joint = Joint(bench_with(damper(0.02, "motor"), *elements))
    while joint.plant.load_angle < 3:
        joint.push(0.03, 0.01)
    joint.push(0, 4)
    return joint


@pytest.mark.parametrize(
    ("elements", "values"),
    [
        ([], {"controllers.c.elements.body": MASS}),
        ([spring(0.0), MASS], {"controllers.c.elements.e1": None}),
        ([MASS], {"controllers.c.elements.e1.at": "motor"}),
    ],
    ids=["a new mass", "an element before it goes", "it changes sides"],
)
def test_a_mass_starts_at_the_joint_and_is_known_by_its_name(elements, values):
    joint = far_from_where_it_was_armed(*elements)
    rests_at = joint.plant.load_angle
    assert np.abs(after_change(joint, values)).max() < 0.002
    assert joint.plant.load_angle == pytest.approx(rests_at, abs=0.005)


def test_a_swinging_mass_swings_on_when_another_element_goes():
    def swing(values):
        joint = Joint(bench_with(spring(0.0), MASS | {"damping": 0.0}, damper(0.02, "motor")))
        joint.push(0.1, 0.1)
        joint.push(0, 0.05)
        return after_change(joint, values, 0.5)

    unchanged = swing({"controllers.c.elements.e0.stiffness": 0.0})
    assert np.ptp(unchanged) > 0.01
    np.testing.assert_allclose(swing({"controllers.c.elements.e0": None}), unchanged, atol=1e-6)


def random_joint(draw):
    """Calibrated, of 3 to 150 Nm, with friction, lag and noise, and able to hold within 0.5 Nm."""

    def between(low, high):
        return math.exp(draw.uniform(math.log(low), math.log(high)))

    full, ratio, speed = between(3, 150), between(6, 120), math.tau * between(3, 20)
    stiffness, efficiency = full / between(0.12, 0.4), draw.uniform(0.6, 0.95)
    inertia = stiffness / speed**2 / ratio**2
    kp, friction = between(0.3, 3), between(0.003, 0.05) * full / ratio
    loop = {"kp": kp, "kd": 1.6 * math.sqrt(1 + kp) / speed, "leak": 0.0, "derivative_hz": 150.0}
    loop |= draw.choice([{"ki": 0.15 * speed * (1 + kp)}, {"observer_hz": 0.08 * speed}])
    actuator = {
        "gear_ratio": ratio,
        "stiffness": stiffness,
        "motor_inertia": inertia,
        "motor_damping": between(0.02, 0.2) * inertia * speed,
        "load_inertia": between(0.3, 3) * inertia * ratio**2,
        "load_damping": 0.02 * stiffness / speed,
        "motor_friction": friction,
    }
    flaws = {
        "efficiency": [efficiency],
        "backlash": draw.uniform(0, 0.2) / stiffness,
        "current_lag": between(1e-4, 1e-3),
        "encoder_noise": 0.3,
        "seed": draw.randrange(1000),
    }
    elements = {
        "push": {"kind": "torque", "torque": draw.choice([-1, 1]) * between(0.03, 0.4) * full},
        "pull": spring(between(0.02, 0.2) * stiffness, rest=draw.uniform(-0.1, 0.1)),
        "drag": damper(0.1 * stiffness / speed),
    }
    counts = max(2**14, 2 ** math.ceil(math.log2(math.tau * stiffness / 0.02)))
    return make_bench(
        encoders={"load": {"counts_per_turn": counts, "wraps_at": counts}},
        actuator=actuator,
        efficiency={"coefficients": [efficiency]},
        limits={"motor_torque": full / ratio / efficiency, "deflection": 0.5, "motor_speed": 2500},
        torque_loop=loop,
        controllers={"soft": None, "c": {"elements": elements}},
        experiments=None,
        sim=flaws,
    )


def random_change(draw, bench):
    table, values = bench.model_dump(), {}
    speed, parts = bench.actuator.locked_resonance, table["controllers"]["c"]["elements"]

    def scaled(value, most=5):
        return value * most ** draw.uniform(-1, 1)

    loop = table["torque_loop"] or {"kp": 1.0, "kd": 2 / speed}
    choices = {
        "torque_loop.kp": scaled(loop["kp"]),
        "torque_loop.kd": scaled(loop["kd"], 3),
        "torque_loop.ki": draw.choice([0.0, scaled(0.1 * speed)]),
        "torque_loop.observer_hz": draw.choice([0.0, scaled(0.05 * speed, 3)]),
        "torque_loop.feedforward": draw.choice([0.0, 1.0, draw.uniform(0, 1.5)]),
        "torque_loop.proportional_weight": draw.choice([0.0, 1.0, draw.random()]),
        "torque_loop.derivative_weight": draw.choice([0.0, 1.0, draw.random()]),
        "torque_loop.derivative_hz": draw.uniform(40, 400),
        "torque_loop.leak": draw.choice([0.0, 0.1, scaled(1.0)]),
        "torque_loop.friction": draw.uniform(0, 0.7) * bench.actuator.motor_friction,
        "torque_loop": None,
        "filters.velocity_hz": draw.uniform(40, 400),
        "actuator.stiffness": scaled(bench.actuator.stiffness, 1.4),
        "actuator.motor_inertia": scaled(bench.actuator.motor_inertia, 1.2),
        "efficiency.coefficients": [scaled(bench.sim.efficiency[0], 1.5)],
        "controllers.c.elements.push.torque": draw.choice([-1, 1, 1])
        * scaled(parts["push"]["torque"]),
        "controllers.c.elements.pull.stiffness": scaled(parts["pull"]["stiffness"]),
        "controllers.c.elements.pull.rest": draw.uniform(-0.5, 0.5),
        "controllers.c.elements.drag.damping": scaled(parts["drag"]["damping"]),
        "controllers.c.elements.body": {
            "kind": "mass",
            "inertia": scaled(0.3 * bench.actuator.load_inertia),
            "stiffness": 0.05 * bench.actuator.stiffness,
            "damping": parts["drag"]["damping"],
        },
    }
    for key in draw.sample(sorted(choices), draw.choice([1, 1, 2, 3])):
        values[key] = choices[key]
    return values


def request_of(bench, true_stiffness):
    """The loop makes the spring's reading equal the request, so the stiffness sets its unit."""
    parts = bench.controllers["c"].elements
    request = parts["push"].torque + parts["pull"].stiffness * parts["pull"].rest
    return request * (true_stiffness / bench.actuator.stiffness if bench.torque_loop else 1)


def is_accepted(joint, after):
    tick = joint.stepper.tick
    armed = ArmedState(hold("c"), InitialState(anchors=tick.anchors), "locked", tick.disturbance)
    return not any(each.refuses for each in check_change(joint.bench, after, armed))


@pytest.mark.parametrize("seed", range(8))
def test_no_accepted_change_takes_the_torque_outside_its_two_requests(seed):
    draw = random.Random(seed)
    while not check_controller(bench := random_joint(draw), "c").stable:
        pass
    joint, stiffness, accepted = Joint(bench, "locked"), bench.actuator.stiffness, 0
    true_torque(joint, 3)
    while accepted < 8:
        values = random_change(draw, joint.bench)
        try:
            after = apply_changes(joint.bench, values)
        except InputError:
            continue
        if not is_accepted(joint, after):
            continue
        accepted += 1
        low, high = sorted(request_of(each, stiffness) for each in (joint.bench, after))
        torque, room = after_change(joint, values, 3), 0.1 * (high - low) + 0.5
        assert low - room < torque.min(), values
        assert torque.max() < high + room, values
