"""The exported model in MuJoCo, against closed formulas and against our simulator."""

import math

import mujoco
import numpy as np
import pytest
from scipy.linalg import eigh

from seadaq.files.mjcf import export_mjcf
from tests.files.mjcf.known_joints import EFFICIENCY, GEOMETRIES, flawed_joint, knee
from tests.files.mjcf.replay import DEFLECTION, LOAD, MOTOR, errors, replay, simulate, waveforms
from tests.support.benches import make_bench

UNDAMPED = {"motor_damping": 0, "load_damping": 0, "spring_damping": 0, "motor_friction": 0}


def resonance_hz(model):
    size = 2 * model.nv
    model.actuator_delay[:] = 0
    transition = np.zeros((size, size))
    data = mujoco.MjData(model)
    for column, start in enumerate(1e-6 * np.eye(size)):
        data.qpos, data.qvel = np.split(start, 2)
        mujoco.mj_step(model, data)
        transition[:, column] = np.r_[data.qpos, data.qvel] / 1e-6
    return np.angle(np.linalg.eigvals(transition)).max() / model.opt.timestep / math.tau


def held_spring_torque(model, deflections):
    """On the load, while the motor of the knee is moved through these deflections."""
    data, torques = mujoco.MjData(model), []
    for deflection in deflections:
        for _ in range(2):  # a slider slips at the end of a step
            data.qpos[:], data.qvel[:] = 0, 0
            data.joint("motor").qpos = 49 * deflection
            mujoco.mj_step(model, data)
        torques.append(data.qfrc_spring[0])
    return np.array(torques)


@pytest.mark.parametrize(
    ("kind", "housing", "hertz"),
    [("fsea", 0, 22.159), ("rfsea", 4.5e-4, 16.392), ("tfsea", 4.5e-4, 13.671)],
)
def test_the_papers_actuators_have_their_resonances(exported, kind, housing, hertz):
    bench = make_bench(actuator=UNDAMPED | {"type": kind, "spring_inertia": housing})
    assert resonance_hz(exported(bench)) == pytest.approx(hertz, rel=2e-4)


def test_a_general_joint_resonates_with_the_apparent_inertia(exported):
    values = GEOMETRIES["general"] | UNDAMPED | {"hysteresis": 0, "back_emf_share": 0.2}
    across = np.outer([0.04, -2], [0.04, -2])
    squares = eigh(90 * across, np.diag([1.2 * 1.3e-4, 0.15]) + 0.01 * across)[0]
    expected = math.sqrt(squares.max()) / math.tau
    assert resonance_hz(exported(knee(**values))) == pytest.approx(expected, rel=2e-4)


@pytest.mark.parametrize("rigid", [False, True])
@pytest.mark.parametrize("command", [0.3, -0.3])
def test_the_steady_speed_is_the_net_torque_over_the_damping(exported, rigid, command):
    rows = replay(exported(knee([0.9], motor_damping=3e-3), rigid=rigid), np.full(1500, command))
    speed = np.sign(command) * (0.9 * 0.3 - 0.035) / (3e-3 + 0.02 / 49**2)
    assert (rows[-1] - rows[-501])[:2] / 0.5 == pytest.approx([speed / 49, speed], rel=1e-3)


@pytest.mark.parametrize("rigid", [False, True])
def test_the_arm_rests_where_its_weight_balances_the_motor(exported, rigid):
    damped = {"motor_friction": 0, "motor_damping": 1e-3, "spring_damping": 3}
    bench = knee([0.9], gravity_torque=8.0, hangs_at=0.3, **damped)
    rest = replay(exported(bench, rigid=rigid), np.full(4000, 0.1))[-1]
    torque = 49 * 0.9 * 0.1
    assert rest[LOAD] == pytest.approx(0.3 + math.asin(torque / 8), rel=1e-3)
    assert rest[DEFLECTION] == pytest.approx(0 if rigid else torque / 330, rel=1e-3)
    assert rest[MOTOR] / 49 - rest[LOAD] == pytest.approx(rest[DEFLECTION], abs=1e-7)


@pytest.mark.parametrize("rigid", [False, True])
@pytest.mark.parametrize("step_share", [0.25, 1, 4])
def test_a_command_acts_after_the_whole_delay(exported, rigid, step_share):
    model = exported(knee(delay=0.0007, **UNDAMPED), rigid=rigid)
    model.opt.timestep *= step_share
    data = mujoco.MjData(model)
    data.ctrl[0] = 2.8
    mujoco.mj_step(model, data, round(0.02 / model.opt.timestep))
    if rigid:
        momentum = data.qvel[0] * (49 * 1.3e-4 + 0.15 / 49)
    else:
        momentum = data.qvel @ [0.15 / 49, 1.3e-4]
    assert data.time - momentum / 2.8 == pytest.approx(0.0027, abs=1e-6)


@pytest.mark.parametrize("rigid", [False, True])
def test_a_command_is_clamped_at_the_torque_limit(exported, rigid):
    model = exported(knee(motor_damping=0.01, load_damping=0), rigid=rigid)
    motor = replay(model, np.full(1000, -100))[:, MOTOR]
    assert (motor[-1] - motor[-101]) / 0.1 == pytest.approx(-(2.8 - 0.035) / 0.01, rel=1e-3)


def test_a_motor_below_its_friction_does_not_creep(exported):
    assert abs(replay(exported(knee()), np.full(1000, 0.03))[-1, MOTOR]) < 1e-4


@pytest.mark.parametrize("command", [-2.8, -1.0, 0.2, 1.5, 2.8])
def test_the_motor_delivers_the_efficiency_polynomial(exported, command):
    model = exported(knee(EFFICIENCY, motor_friction=0, motor_damping=8e-3))
    deflection = replay(model, np.full(500, command), locked=True)[-1, DEFLECTION]
    delivered = 0.88 * command + 0.004 * command**2 - 0.008 * command**3
    assert 330 * deflection / 49 == pytest.approx(delivered, rel=1e-3)


@pytest.mark.parametrize("hardening", [0.3, -0.15])
def test_the_spring_has_its_backlash_its_curve_and_then_its_tangent(exported, hardening):
    bench = knee(backlash=0.02, hardening=hardening, asymmetry=0.1, spring_range=0.2)
    deflections = np.array([-0.61, -0.21, -0.11, -0.009, 0.009, 0.11, 0.21, 0.61])
    share = np.array([-3, -1, -0.5, 0, 0, 0.5, 1, 3])
    inside = np.clip(share, -1, 1)
    curve = inside + 0.1 * inside**2 + hardening * inside**3
    curve += (1 + 0.2 * inside + 3 * hardening * inside**2) * (share - inside)
    assert held_spring_torque(exported(bench), deflections) == pytest.approx(330 * 0.2 * curve)


def test_loading_and_unloading_are_the_hysteresis_apart(exported):
    path = np.r_[np.linspace(0, 0.2, 101), np.linspace(0.2, -0.2, 201), np.linspace(-0.2, 0, 101)]
    torques = held_spring_torque(exported(knee(hysteresis=4.0, spring_range=0.2)), path)
    assert torques[[201, -1]] == pytest.approx([-2, 2], rel=1e-3)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("cone", [0, 1])
def test_friction_grows_with_the_load_both_ways(exported, sign, cone):
    model = exported(knee(gear_friction=0.1, motor_damping=0.016))
    model.opt.cone = cone
    rows = replay(model, sign * np.repeat([2.0, 1.0], 1000), locked=True)
    transmitted = sign * 330 * rows[[999, -1], DEFLECTION] / 49
    assert transmitted == pytest.approx([(2 - 0.035) / 1.1, (1 + 0.035) / 0.9], rel=3e-3)


@pytest.mark.parametrize("locked", [False, True])
@pytest.mark.parametrize("geometry", GEOMETRIES)
def test_with_the_true_values_it_follows_the_simulator(exported, geometry, locked):
    bench = flawed_joint(geometry)
    commands = (1.5 if locked else 2.5) * waveforms(bench)["fast"][:1500]
    rows, truth = replay(exported(bench), commands, locked), simulate(bench, commands, locked)
    assert errors(rows, truth, locked).max() < 0.05
    assert np.linalg.norm((rows - truth)[:, MOTOR]) < 0.05 * np.linalg.norm(truth[:, MOTOR])


@pytest.mark.parametrize("integrator", ["EULER", "RK4", "IMPLICITFAST"])
def test_the_largest_timestep_stays_close_to_the_files_own(tmp_path, integrator):
    export = export_mjcf(bench := flawed_joint(), tmp_path / "joint.xml")
    model = mujoco.MjModel.from_xml_path(str(export.path))
    commands = 2.5 * waveforms(bench)["fast"][:1500]
    fine = replay(model, commands)
    model.opt.timestep = export.largest_timestep
    model.opt.integrator = getattr(mujoco.mjtIntegrator, f"mjINT_{integrator}")
    assert errors(replay(model, commands), fine).max() < 0.1
