"""What `seadaq run --do` measures, against the equations of motion and the simulated truth."""

import numpy as np
import pytest

from seadaq.bench.calibration import load_calibration
from tests.support.benches import CUBIC, SPRUNG_HOUSING
from tests.support.sampled_plant import PAPER, deflection_response

FINE = {"counts_per_turn": 2**18, "wraps_at": 2**18}
TYPES = {
    "fsea": ({"alpha": 1, "beta": 0.1}, {}),
    "rfsea": ({"alpha": 10, "beta": 1, **SPRUNG_HOUSING}, {"motor": FINE, "load": FINE}),
    "tfsea": ({"alpha": 10 / 9, "beta": 1 / 9, **SPRUNG_HOUSING}, {}),
}


@pytest.mark.parametrize(("kind", "rate"), [("fsea", 1000), ("rfsea", 400), ("tfsea", 400)])
def test_the_sweep_gives_the_frf_of_the_sampled_model(benches, cli, kind, rate):
    plant, encoders = TYPES[kind]
    actuator = {"type": kind} | (SPRUNG_HOUSING if kind != "fsea" else {})
    sweep = benches.record("sweep", device={"rate": rate}, actuator=actuator, encoders=encoders)
    frf = cli("frf", sweep.path, "--json").json
    frequency = np.array(frf["frequency"])
    inside = (frequency >= 2) & (frequency <= 40)
    measured = (np.array(frf["real"]) + 1j * np.array(frf["imag"]))[inside]
    error = np.abs(measured / deflection_response(PAPER | plant, rate, frequency[inside]) - 1)
    print(f"median error {np.median(error):.3%}")
    assert inside.sum() > 100
    assert np.median(error) < 0.02


def test_the_staircase_recovers_a_hidden_cubic_through_friction(benches):
    hidden = [0.7, 0.0, -12.0]
    run = benches.characterise("plateaus", sim={"efficiency": hidden, "motor_friction": 0.002})
    calibration, _ = load_calibration(
        run["recordings"]["plateaus"].path.with_name("calibration.toml")
    )
    command = np.linspace(-0.1, 0.1, 201)
    true, fitted = (
        np.polynomial.polynomial.polyval(command, [0, *coefficients])
        for coefficients in (hidden, calibration.efficiency.coefficients)
    )
    print(f"worst error {np.abs(fitted - true).max() / true.max():.3%} of full scale")
    assert np.abs(fitted - true).max() < 0.003 * true.max()


@pytest.mark.parametrize(
    ("apply", "expected"),
    [("compensate", 1.0 * 0.2), ("estimate", 10 * (0.85 * 0.02 - 8.0 * 0.02**3))],
)
def test_a_virtual_spring_presses_on_the_load_cell(benches, apply, expected):
    press = benches.record(
        "press",
        efficiency={"coefficients": CUBIC, "range": 0.1, "apply": apply},
        sim={"efficiency": CUBIC, "motor_friction": 0.0002},
    )
    print(f"error {press['load_cell'][-1000:].mean() / expected - 1:.3%}")
    assert press["load_cell"][-1000:].mean() == pytest.approx(expected, rel=0.015)
    assert 10 * press["torque_delivered"][-1] == pytest.approx(expected, rel=1e-3)


def test_a_device_in_amps_with_flipped_signs_and_swapped_inputs_measures_the_same(benches):
    press = benches.record(
        "press",
        device={"torque_constant": 0.03, "torque_sign": -1},
        encoders={"motor": {"sign": -1, "source": "encoder1"}, "load": {"source": "encoder0"}},
        load_cell={"scale": -1e-5},
    )
    for signal in ("load_cell", "spring_torque"):
        assert press[signal][-1000:].mean() == pytest.approx(0.2, rel=0.005)


@pytest.mark.long
def test_a_linear_actuator_is_in_metres_and_newtons(benches):
    screw = 2 * np.pi / 0.004
    linear = {"output": "linear", "gear_ratio": screw, "stiffness": 20_000}
    push = benches.record(
        "push",
        actuator=linear | {"load_inertia": 2.0, "load_damping": 5.0},
        encoders={"load": {"counts_per_turn": None, "counts_per_metre": 1e6, "wraps_at": 2**32}},
        limits={"deflection": 0.01, "travel": [-0.05, 0.05]},
        experiments={
            "push": {"kind": "step", "fixture": "locked", "excite": "output_torque"}
            | {"amplitude": 40, "duration": 4}
        },
    )
    assert (push.units["deflection"], push.units["load_cell"]) == ("m", "N")
    assert push["load_cell"][-500:].mean() == pytest.approx(40, rel=1e-3)
    assert push["deflection"][-1] == pytest.approx(40 / 20_000, rel=1e-3)


@pytest.mark.long
def test_a_run_in_lockstep_is_reproducible(benches):
    first, second = (benches.record("press") for _ in range(2))
    for signal in ("tick", "deflection", "torque_applied", "load_cell"):
        assert np.array_equal(first[signal], second[signal])
