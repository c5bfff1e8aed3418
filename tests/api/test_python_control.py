"""python-control itself finds the margins and the bandwidth that seadaq reports."""

import math

import control
import numpy as np
import pytest

import seadaq
from tests.api.recorded import record
from tests.motion.knee import knee
from tests.support.benches import SPRUNG_HOUSING, make_bench

LOOP = {"kp": 1.5, "kd": 0.0195, "derivative_hz": 300, "ki": 50}
BENCHES = {
    "knee": lambda: knee(experiments=None, controllers={"swing": None}),
    "tfsea": lambda: make_bench(
        actuator={"type": "tfsea", **SPRUNG_HOUSING}, torque_loop=LOOP, experiments=None
    ),
}


def margins_of(system):
    gains, phases, distances, *_ = control.stability_margins(system, returnall=True)
    return gains[gains > 1].min(), np.abs(phases).min(), 1 / distances.min()


@pytest.mark.parametrize("name", ["knee", pytest.param("tfsea", marks=pytest.mark.long)])
def test_the_nominal_and_the_worst_margins(name):
    checked = seadaq.check(BENCHES[name]())
    for controller, found in checked.controllers.items():
        for fixture, worst in (("free", found.free), ("locked", found.locked)):
            nominal = worst.nominal
            gain, phase, *_ = control.margin(checked.to_control(controller, fixture))
            assert (gain, phase) == pytest.approx(
                (nominal.gain_margin, nominal.phase_margin_deg), rel=0.003
            )
            every = [margins_of(each) for each in checked.cases_to_control(controller, fixture)]
            gains, phases, peaks = np.transpose(every)
            assert (gains.min(), phases.min(), peaks.max()) == pytest.approx(
                (worst.gain_margin, worst.phase_margin_deg, worst.peak_sensitivity), rel=0.005
            )


@pytest.mark.long
def test_the_bandwidth_of_a_tuned_loop():
    tuned = seadaq.tune(BENCHES["knee"]())
    half_power = -10 * math.log10(2)
    found = control.bandwidth(tuned.to_control(closed=True), half_power) / math.tau
    assert found == pytest.approx(tuned.linear_bandwidth_hz, rel=0.005)
    exact = tuned.to_control(closed=True, discrete=True)
    gain = exact.frequency_response([math.tau * tuned.linear_bandwidth_hz]).magnitude
    assert (exact.dt, gain.item()) == (0.001, pytest.approx(math.sqrt(0.5), rel=1e-4))
    assert control.step_info(exact)["Overshoot"] == pytest.approx(100 * tuned.overshoot, abs=0.5)


def test_a_measured_response_has_our_bandwidth_and_is_near_the_model(tmp_path):
    ideal = {"motor_friction": 0, "backlash": 0}
    changes = {"actuator": ideal, "sim": ideal, "torque_loop": {"friction": 0}}
    run = seadaq.load_recording(record(tmp_path / "sweep.mcap", "bandwidth", **changes))
    found = seadaq.estimate_frf(run, "excitation", "spring_torque")
    measured = found.to_control()
    assert isinstance(measured, control.FrequencyResponseData)
    speed = math.tau * found.bandwidth_hz
    assert abs(measured.eval(speed)) == pytest.approx(math.sqrt(0.5), rel=0.005)
    bench = run.bench.model_copy(update={"experiments": {}, "controllers": {}})
    model = seadaq.check(bench).to_control(closed=True)
    assert control.bandwidth(model) == pytest.approx(speed, rel=0.03)


def test_models():
    plant = seadaq.model.paper_plant("fsea")
    locked = plant.to_control("output_torque", locked=True)
    # The motor swings on the spring at sqrt(K / (N² Jm)), and the gear multiplies its torque by N.
    assert abs(locked.poles()) == pytest.approx(math.sqrt(4.8 / (100 * 4e-6)))
    assert locked.dcgain() == pytest.approx(10)
    sampled = seadaq.model.sampled_model(plant, 1000, locked=True).to_control("output_torque")
    expected = control.c2d(locked, 0.001).frequency_response([50.0]).complex
    assert sampled.frequency_response([50.0]).complex == pytest.approx(expected)
