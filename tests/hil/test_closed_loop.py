"""From an unknown actuator to a tuned controller, through the real daemon and pty."""

import contextlib
import tempfile

import numpy as np
import pytest
import tomlkit

from seadaq.bench.loading import BUILT_IN_BENCH
from seadaq.bench.schema import Bench
from seadaq.bench.signals import Flag
from seadaq.errors import DaemonError, DeviceError
from tests.support.benches import CUBIC
from tests.support.closed_loop import (
    FINE_ENCODERS,
    Joint,
    controller,
    damper,
    phasor,
    real_peak_sensitivity,
    rms,
    spring,
)
from tests.support.daemons import Benches, wait_for

SPRINGS = {f"k{tenths}": tenths / 10 * 4.8 for tenths in (1, 3, 8)}
LOCKED = {"fixture": "locked", "controller": "c", "excite": "output_torque", "amplitude": 0.05}
MOVED = {"kind": "backdrive", "amplitude": 0.5, "frequency": 1.0, "duration": 3}
SINES = (5, 20, 35, 50)


@pytest.fixture(scope="module")
def chain(tmp_path_factory):
    """One run on the built-in bench's guess of the actuator, which it must identify to tune."""
    guess = tomlkit.parse(BUILT_IN_BENCH.read_text()).unwrap()
    springs = {name: controller(spring(k), damper(0.05)) for name, k in SPRINGS.items()}
    press = LOCKED | {"kind": "step", "excite": "rest_angle", "amplitude": 0.15, "duration": 1}
    experiments = {
        "plateaus": guess["experiments"]["plateaus"],
        "sweep": guess["experiments"]["sweep"] | {"duration": 10},
        "press": None,
        "step": LOCKED | {"kind": "step", "duration": 3},
        **{f"sine{hz}": LOCKED | {"kind": "sine", "frequency": hz, "duration": 1} for hz in SINES},
        **{name: press | {"controller": name} for name in SPRINGS},
        "transparent": MOVED | {"controller": "c"},
        "unpowered": MOVED,
    }
    folder = tmp_path_factory.mktemp("chain")
    with contextlib.ExitStack() as opened:
        sockets = opened.enter_context(tempfile.TemporaryDirectory(prefix="seadaq-"))
        return Benches(opened, folder, sockets).characterise(
            "all",
            actuator=guess["actuator"] | {"stiffness_source": "nominal"},
            sim=guess["sim"],
            controllers={"c": controller(), **springs},
            torque_loop={"tune": True},
            experiments=experiments,
        )


def played(chain, name):
    rows = chain["recordings"][name].rows
    return rows[rows["flags"] & Flag.PLAYING != 0]


def with_truth(bench, **sim):
    return bench.model_copy(update={"sim": bench.sim.model_copy(update=sim)})


@pytest.fixture
def tuned(chain):
    """The bench as the daemon had it once tuned, with the simulator's truth in `sim`."""
    return chain["recordings"]["step"].bench


def test_the_gains_come_from_identified_parameters(chain, tuned):
    assert chain["recordings"]["sweep"].bench.actuator.stiffness == 5.76
    assert tuned.actuator.stiffness == pytest.approx(4.8, rel=0.002)
    assert tuned.efficiency.coefficients == pytest.approx(CUBIC, rel=0.02, abs=0.02)
    assert tuned.torque_loop.gains() == chain["torque_loop"]
    assert not [text for text in chain["warnings"] if "nominal" in text]


@pytest.mark.parametrize("hz", SINES)
def test_the_locked_bandwidth_is_at_least_50_hz(chain, hz):
    gain = abs(phasor(played(chain, f"sine{hz}")[300:900], "load_cell", hz)) / 0.05
    assert np.sqrt(0.5) < gain < 1.15


def test_a_step_overshoots_by_under_15_percent_and_settles_within_half_a_percent(tuned):
    """With the load locked at the zero: elsewhere, one count of its encoder is 3.7% of this."""
    joint = Joint(with_truth(tuned, load_cell_noise=0.0), "locked")
    torque = joint.play("step", **LOCKED, duration=2)["load_cell"][100:2100]
    assert torque.max() < 1.15 * 0.05
    assert torque[1000:].mean() == pytest.approx(0.05, rel=0.005)


def test_after_the_load_has_moved_a_step_is_right_to_one_count_of_its_encoder(chain):
    rows = chain["recordings"]["step"].rows
    torque = np.convolve(played(chain, "step")["load_cell"], np.ones(4) / 4, "valid")
    assert torque.max() < 1.15 * 0.05
    assert abs(torque[500:].mean() - 0.05) < 0.005 * 0.05 + 4.8 * 2 * np.pi / 16384
    assert rows["spring_torque"][-2500:].mean() == pytest.approx(0.05, rel=0.005)


@pytest.mark.parametrize("fixture", ["free", "locked"])
def test_the_peak_sensitivity_on_the_true_actuator_is_at_most_2(tuned, fixture):
    linear = with_truth(tuned, motor_friction=0.0).model_dump()
    linear["encoders"], linear["torque_loop"]["friction"] = FINE_ENCODERS, 0.0
    assert real_peak_sensitivity(Bench.model_validate(linear), fixture) <= 2


@pytest.mark.parametrize("name", ["c", *SPRINGS])
@pytest.mark.parametrize("factor", [1 / 3, 1, 3, 10])
def test_stable_from_a_third_to_ten_times_the_load(tuned, name, factor):
    joint = Joint(with_truth(tuned, load_inertia=factor * 6.5e-4), name=name)
    for torque in (0.1, -0.1):
        joint.push(torque, 0.03)
    assert rms(joint.push(0.0, 3.0)["spring_torque"][-1000:]) < 0.003
    assert joint.fault is None


@pytest.mark.parametrize("name", SPRINGS)
def test_a_spring_presses_on_the_load_cell_as_requested(chain, name):
    assert played(chain, name)["load_cell"][400:].mean() == pytest.approx(
        0.15 * SPRINGS[name], rel=0.02
    )


def test_moving_the_load_meets_a_fifth_of_the_unpowered_torque(chain):
    def felt_torque(name):
        rows = played(chain, name)[1000:]
        assert np.ptp(rows["load_angle"]) == pytest.approx(1.0, rel=0.01)
        # The load cell's noise alone is a fifth of the unpowered torque.
        return np.sqrt(rms(rows["load_cell"]) ** 2 - 0.002**2)

    assert felt_torque("transparent") <= felt_torque("unpowered") / 5


def test_an_unstable_design_is_refused_and_when_forced_the_guard_trips(benches):
    stiff = controller(spring(3.0, "motor", rest=0.02))
    running = benches.in_process(controllers={"stiff": stiff}, sim={"fixture": "locked"})
    client = running.client
    client.zero()
    with pytest.raises(DaemonError, match=r"stability ends at 1\.9.*--force"):
        client.arm("stiff")
    client.arm("soft")
    with pytest.raises(DaemonError, match="unstable"):
        client.set({"controllers.soft.elements.pull.stiffness": 30.0})
    assert not running.simulator.true_torque().any()

    with pytest.warns(UserWarning, match="unstable"):
        client.arm("stiff", force=True)
    fault = running.fault()
    assert (fault["cause"], fault["unit"]) == ("oscillation", "J")
    assert np.abs(running.simulator.true_torque()).max() < 0.06


def test_an_experiment_within_the_models_uncertainty_runs_after_a_warning(benches):
    running = benches.in_process().arm()
    keys = {"fixture": "locked", "amplitude": 0.04, "duration": 5}
    with pytest.raises(DeviceError, match="a fault ended sweep"):
        running.client.do("sweep", **keys)
    wait_for(lambda: any("would fit" in str(notice) for notice in running.daemon.publisher.notices))


def test_a_static_outside_torque_at_an_efficiency_of_a_half(benches):
    running = benches.in_process(
        efficiency={"coefficients": 0.5}, sim={"efficiency": 0.5, "motor_friction": 0.0002}
    ).arm("soft")
    running.simulator.inject("outside_torque", value=0.2)
    running.pass_ticks(2000)
    assert running.client.status()["signals"]["external_torque"] == pytest.approx(0.2, rel=0.03)
