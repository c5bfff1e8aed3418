"""The actuator alone, attached to a robot as the manual shows."""

import mujoco
import numpy as np
import pytest

from seadaq.files.mjcf import export_mjcf
from tests.files.mjcf.known_joints import EFFECTS, EFFICIENCY, flawed_joint, knee
from tests.files.mjcf.replay import LOAD, errors, replay, simulate, waveforms

# Its defaults and its angles in degrees must not reach the actuator.
ROBOT = """
<mujoco>
  <default>
    <joint damping="5" armature="1" frictionloss="2"/> <tendon stiffness="9"/> <geom margin="0.1"/>
  </default>
  <worldbody>
    <site name="left" euler="90 0 0"/> <site name="right" pos="0 1 0" euler="90 0 0"/>
  </worldbody>
</mujoco>
"""


def attach(robot, export, prefix, site, mass, arm, inertia):
    """The link hangs down from the joint."""
    robot.option.timestep = export.timestep
    robot.attach(mujoco.MjSpec.from_file(str(export.path)), prefix=prefix, site=site)
    link = robot.body(f"{prefix}output").add_body(name=f"{prefix}link")
    link.mass, link.ipos, link.inertia = mass, [0, -arm, 0], [inertia] * 3
    link.explicitinertial = True
    return link


@pytest.mark.parametrize("saved", [False, True])
def test_two_actuators_each_move_their_own_link(tmp_path, saved):
    export = export_mjcf(flawed_joint(), tmp_path / "sea.xml", actuator_only=True)
    robot, links = mujoco.MjSpec.from_string(ROBOT), {"left": (3, 0.2, 0.1), "right": (2, 0.3, 0.2)}
    for side, link in links.items():
        attach(robot, export, f"{side}_", side, *link)
    model = mujoco.MjModel.from_xml_string(robot.to_xml()) if saved else robot.compile()
    commands = np.outer(waveforms(flawed_joint())["fast"][:1500], [2.5, -2])
    rows = np.hsplit(replay(model, commands), 2)
    assert model.sensor("right_deflection").adr == 5
    for (mass, arm, inertia), command, sensors in zip(
        links.values(), commands.T, rows, strict=True
    ):
        load = {"load_inertia": inertia + mass * arm**2, "gravity_torque": 9.81 * mass * arm}
        bench = knee(EFFICIENCY, **EFFECTS | load | {"load_damping": 0, "hangs_at": 0})
        assert errors(sensors, simulate(bench, command)).max() < 0.05


@pytest.mark.parametrize("rigid", [False, True])
def test_a_hip_carries_a_knee_and_both_links(tmp_path, rigid):
    bench = knee(EFFICIENCY, motor_friction=0, motor_damping=3e-3, spring_damping=3)
    export = export_mjcf(bench, tmp_path / "sea.xml", actuator_only=True, rigid=rigid)
    robot = mujoco.MjSpec.from_string(ROBOT)
    attach(robot, export, "hip_", "left", 4, 0.2, 0.1).add_site(name="knee", pos=[0, -0.4, 0])
    attach(robot, export, "knee_", "knee", 6, 0.3, 0.1)
    hip, knee_angle = replay(robot.compile(), np.tile([0.3, 0.1], (7000, 1)))[-1, LOAD::3]
    shank = 9.81 * 6 * 0.3 * np.sin(hip + knee_angle)
    thigh = 9.81 * (4 * 0.2 + 6 * 0.4) * np.sin(hip)
    assert [thigh + shank, shank] == pytest.approx(49 * 0.88 * np.array([0.3, 0.1]), rel=5e-3)


def test_no_force_of_the_actuator_pushes_a_floating_robot(tmp_path):
    export = export_mjcf(flawed_joint(), tmp_path / "sea.xml", actuator_only=True)
    robot = mujoco.MjSpec()
    robot.option.gravity = [0, 0, 0]
    trunk = robot.worldbody.add_body(name="trunk")
    trunk.add_freejoint()
    trunk.add_geom(size=[0.3, 0, 0], mass=10)
    trunk.add_site(name="hip")
    attach(robot, export, "hip_", "hip", 0.05, 0, 0.15)
    model = robot.compile()
    data = mujoco.MjData(model)
    data.ctrl[0] = 1
    mujoco.mj_step(model, data, 1000)
    spin = data.qvel[5]
    link_momentum = 0.15 * (spin + data.joint("hip_load").qvel[0])
    assert link_momentum > 0.5
    assert 0.4 * 10 * 0.3**2 * spin == pytest.approx(-link_momentum, rel=1e-3)
    assert np.abs(data.qvel[:5]).max() < 1e-5
