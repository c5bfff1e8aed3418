"""A knee with every flaw of a real one: calibrated, corrected in the tick, and tuned."""

import re

import numpy as np
import pytest
import tomlkit

from seadaq import load_recording
from seadaq._cext.core import Stepper
from seadaq.analysis.control_runs import tracking_of_run
from seadaq.analysis.design.bandwidth import predict_bandwidths
from seadaq.analysis.design.tune import tune_bench
from seadaq.bench.validation import validate_bench
from seadaq.campaign.results import analyse_recordings, write_results
from seadaq.errors import DaemonError
from seadaq.files.bench import load_bench
from seadaq.loop.requests import LoopRequest
from seadaq.loop.settings import tick_settings
from seadaq.model.efficiency import delivered_torque
from tests.campaign.random_joints import errors_and_margins, random_joint, recorded
from tests.support.benches import EVERY_FLAW, JOINTS, TRAVERSE, bench_table, merged
from tests.support.closed_loop import rms
from tests.support.simulated_runs import Run

KNEE = bench_table("knee", sim=EVERY_FLAW, torque_loop=None, experiments={"traverse": TRAVERSE})
EFFECTS = {
    *("gravity", "backlash", "hardening", "asymmetry", "hysteresis", "gear_friction"),
    *("motor_encoder_error", "load_encoder_error", "encoder_skew"),
}


def calibrated(folder, table, *names):
    run = Run(validate_bench(table, "the joint"), measures_torque=True)
    return analyse_recordings(run.record(folder, table, *names))


def under(folder, table):
    """The bench of `table`, with the calibration in `folder`."""
    (folder / "bench.toml").write_text(tomlkit.dumps({"calibration": "calibration.toml"} | table))
    return load_bench(folder / "bench.toml")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("knee")


@pytest.fixture(scope="module")
def results(folder):
    found = calibrated(folder, KNEE, "sweep", "plateaus", "traverse")
    (folder / "calibration.toml").write_text(found.calibration.to_toml())
    return found


@pytest.fixture(scope="module")
def knee(results, folder):
    """After a power cycle, which leaves it at the other end of its backlash."""
    return under(folder, merged(KNEE, {"sim": {"play_offset": -0.7}}))


def with_truth(run, seconds):
    """The rows, and the true torque at each of them."""
    rows, torques = [], []
    for _ in range(round(1000 * seconds)):
        torques.append(run.actuator.plant.output_torque)
        rows.append(run.stepper.run_against(run.actuator, 1))
    assert "fault" not in [event[0] for event in run.stepper.tick.take_events()]
    return np.concatenate(rows), np.array(torques)


def swing_error(bench):
    run = Run(bench)
    run.actuator.plant.set_fixture("moved", 1.0, 0.5)
    rows, truth = with_truth(run, 4)
    assert np.ptp(rows["load_angle"]) > 1.95
    return rms(rows["spring_torque"] - truth)


def predicted_and_measured(bench, tuning):
    tuned = bench.model_copy(update={"torque_loop": tuning.torque_loop})
    for each in tuning.bandwidths:
        chirp = tuned.experiments["bandwidth"].model_copy(update={"amplitude": each.amplitude})
        rows = Run(tuned.model_copy(update={"experiments": {"c": chirp}}), "zero", "locked").play(
            "c"
        )
        measured = tracking_of_run(rows, tuned, chirp).bandwidth.bandwidth_hz
        print(
            f"{each.amplitude:g} Nm: {each.bandwidth_hz:.1f} Hz predicted, {measured:.1f} measured"
        )
        yield each.bandwidth_hz, measured


def test_every_effect_is_named_and_the_values_are_within_their_intervals(results):
    assert results.as_json()["effects"].keys() == EFFECTS
    assert results.findings.left_out == {}
    found, stds = results.calibration.actuator, results.calibration.uncertainty
    tolerances = dict.fromkeys(("stiffness", "motor_inertia", "load_inertia"), 0.02)
    for key, tolerance in (tolerances | {"gravity_torque": 0.02, "backlash": 0.15}).items():
        truth = KNEE["sim"][key]
        print(f"{key}: {found[key] / truth - 1:+.2%}, interval ±{1.96 * stds[key] / truth:.2%}")
        assert abs(found[key] - truth) < min(tolerance * truth, 1.96 * stds[key]), key
    assert found["back_emf_share"] == pytest.approx(0.16 * 0.88, rel=0.05)


def test_the_sensed_torque_is_right_over_the_whole_travel(knee):
    errors = swing_error(knee), swing_error(validate_bench(KNEE, "the knee"))
    print(f"{errors[0]:.2f} Nm RMS, and {errors[1]:.2f} without the calibration")
    assert errors[0] < 0.2 < errors[1]


def test_a_tuned_step_lands_and_the_bandwidth_is_as_predicted(knee):
    tuning = tune_bench(knee, amplitudes=[2, 10])
    for predicted, measured in predicted_and_measured(knee, tuning):
        assert predicted == pytest.approx(measured, rel=0.25)
    run = Run(knee.model_copy(update={"torque_loop": tuning.torque_loop}), "zero", "locked")
    run.stepper.tick.submit(LoopRequest.set_point("output_torque", 5.0, 10))
    settled = with_truth(run, 1)[1][500:]
    print(f"a step of 5 Nm lands at {settled.mean():.2f}")
    assert settled == pytest.approx(5, abs=0.25)
    # A damper at the load differentiates its encoder's noise, which the loop must not do again.
    commands = with_truth(Run(run.bench, "stance"), 1)[0]["torque_command"]
    assert rms(commands) < 0.25 * 2.8


def test_gravity_is_no_external_torque_and_its_element_holds_the_arm_after_any_zero(knee, folder):
    table = merged(KNEE, {"controllers": {"held": {"elements": {"w": {"kind": "gravity"}}}}})
    bench = under(folder, table)
    run = Run(bench)
    run.stepper.tick.stop()
    # The new zero is taken with the arm raised and clamped.
    run.actuator.plant.set_fixture("moved", 0.8, 0.25)
    run.stepper.run_against(run.actuator, 3000)
    run.actuator.plant.set_fixture("locked")
    run.execute(LoopRequest.zero(force=True))
    run.execute(LoopRequest.arm(bench, "held"))
    run.actuator.plant.set_fixture("free")
    raised = run.actuator.plant.load_angle
    rows = run.stepper.run_against(run.actuator, 3000)[-1000:]
    weight = 5 * np.sin(raised - 0.05)
    assert abs(weight) > 3.5
    assert run.actuator.plant.load_angle == pytest.approx(raised, abs=0.03)
    assert rows["torque_request"].mean() == pytest.approx(weight, abs=0.15)
    assert rows["external_torque"].mean() == pytest.approx(0, abs=0.3)


def test_the_set_that_a_staircase_leaves_in_the_spring_is_no_torque_after_a_restart(knee):
    run = Run(knee)
    run.play("plateaus")
    run.stepper.tick.stop()
    run.stepper.run_against(run.actuator, 1500)
    run.stepper = Stepper(tick_settings(knee))
    run.execute(LoopRequest.zero())
    rows, truth = with_truth(run, 0.3)
    assert abs(np.mean(rows["deflection"])) * 330 > 1.5
    assert np.mean(rows["spring_torque"] - truth) == pytest.approx(0, abs=0.2)


def test_a_recording_is_redone_under_the_calibration(knee, folder, cli, tmp_path):
    run = Run(validate_bench(KNEE, "the knee"))
    (path,) = run.record(tmp_path, KNEE, "unpowered")
    expected = Run(under(folder, KNEE)).play("unpowered")
    redone = load_recording(path, calibration=folder / "calibration.toml")
    assert rms(load_recording(path)["spring_torque"] - expected["spring_torque"]) > 0.5
    for name, error in {"load_angle": 1e-9, "deflection": 1e-5, "spring_torque": 0.02}.items():
        assert rms((redone[name] - expected[name])[50:]) < error, name
    assert redone.bench.actuator.backlash == knee.actuator.backlash

    options = ("--to", tmp_path / "out.csv", "--calibration", folder / "calibration.toml")
    assert cli("export", path, *options).status == 0
    exported = np.genfromtxt(tmp_path / "out.csv", delimiter=",", names=True)
    np.testing.assert_array_equal(exported["spring_torque"], redone["spring_torque"])


def test_the_datasheet_has_a_picture_a_size_and_a_torque_for_each_effect(results, tmp_path):
    page = write_results(results, tmp_path)["report"].read_text()
    section = page.split('id="effects"')[1].split("</section>")[0]
    assert section.count("<img") == section.count("of full torque") == len(EFFECTS) + 1
    assert "is missing" not in section
    shown = re.search(r"gravity</t[dh]>\s*<td[^>]*>([\d.]+) ± ", section)
    assert float(shown[1]) == pytest.approx(5, rel=0.02)


@pytest.mark.long
def test_a_later_sweep_keeps_the_curve_and_the_wider_encoder_correction(knee, results, tmp_path):
    run = Run(knee, measures_torque=True)
    text = results.calibration.to_toml()
    again = analyse_recordings(run.record(tmp_path, KNEE, "sweep", calibration_text=text))
    old, new = results.calibration, again.calibration
    assert again.measured
    for key in ("stiffness", "hardening", "asymmetry", "hysteresis", "spring_range"):
        assert new.actuator[key] == pytest.approx(old.actuator[key], rel=1e-6), key
    assert new.sensing.load_encoder_error == old.sensing.load_encoder_error
    assert new.actuator["gravity_torque"] == old.actuator["gravity_torque"]
    assert new.actuator["load_inertia"] == pytest.approx(0.15, rel=0.02)
    assert swing_error(again.findings.bench) < 0.2


@pytest.mark.long
def test_without_a_traverse_the_uncorrected_travel_is_named(tmp_path):
    warnings = calibrated(tmp_path, KNEE, "sweep", "plateaus").warnings
    assert any("known over only" in each and "traverse" in each for each in warnings)


@pytest.mark.long
def test_encoders_that_are_not_absolute_get_no_correction_that_needs_their_phase(tmp_path):
    counting = {"wraps_at": 2**32}
    table = merged(KNEE, {"encoders": {"motor": counting, "load": {"absolute": False}}})
    results = calibrated(tmp_path, table, "sweep", "plateaus", "traverse")
    assert results.calibration.sensing.model_dump(exclude_none=True).keys() == {"encoder_skew"}
    assert any("load encoder's error" in each and "absolute" in each for each in results.warnings)
    assert results.calibration.actuator["stiffness"] == pytest.approx(330, rel=0.02)


def test_the_ankles_bandwidth_is_as_predicted(tmp_path):
    chirp = KNEE["experiments"]["bandwidth"] | {"band": [0.5, 80]}
    table = bench_table("ankle", experiments={"bandwidth": chirp})
    results = calibrated(tmp_path, table, "sweep", "plateaus")
    assert results.as_json()["effects"].keys() == {"backlash"}
    tuning = tune_bench(results.findings.bench, amplitudes=[2, 10])
    pairs = list(predicted_and_measured(results.findings.bench, tuning))
    assert pairs[0][1] < tuning.linear_bandwidth_hz / 2
    for predicted, measured in pairs:
        assert predicted == pytest.approx(measured, rel=0.25)


@pytest.mark.parametrize(
    "seed", [0, 4, *(pytest.param(n, marks=pytest.mark.long) for n in (37, 50))]
)
def test_a_random_joint_is_within_its_intervals(tmp_path, seed):
    table = random_joint(seed)
    found, invented = errors_and_margins(table, recorded(table, tmp_path))
    assert not invented
    for key in ("stiffness", "motor_inertia", "load_inertia", "gravity_torque", "backlash"):
        error, margin = found.get(key, (0, 0))
        assert abs(error) <= margin < (0.05 if "inertia" in key else 0.1), key


@pytest.mark.parametrize("joint", ["ball_screw", pytest.param("knee", marks=pytest.mark.long)])
def test_a_joint_with_only_friction_and_lag_gets_no_effect(tmp_path, joint):
    table = bench_table(joint, sim={"backlash": 0.0}, torque_loop=None)
    results = calibrated(tmp_path, table, "sweep", "plateaus")
    assert (results.as_json()["effects"], results.findings.identification.extras) == ({}, {})
    assert results.calibration.sensing is None
    for key in ("stiffness", "motor_inertia", "load_inertia"):
        assert results.calibration.actuator[key] == pytest.approx(table["sim"][key], rel=0.004)


@pytest.mark.long
def test_a_run_of_the_daemon_corrects_and_tunes_itself_and_refuses_a_moved_encoder(benches):
    changes = {"joint": "knee", "sim": EVERY_FLAW | {"load_cell_drift": 0.0}}
    loop = dict.fromkeys(JOINTS["knee"]["torque_loop"]) | {"tune": True}
    result = benches.characterise("sweep", "plateaus", "bandwidth", torque_loop=loop, **changes)
    swept = result["recordings"]["bandwidth"]
    (predicted,) = predict_bandwidths(swept.bench)
    assert predicted.amplitude == 2
    measured = result["bandwidth"]["bandwidth"]["bandwidth_hz"]
    assert predicted.bandwidth_hz == pytest.approx(measured, rel=0.25)
    # Before the calibration, the staircase has left a set of about 2 Nm in the spring.
    assert abs(np.mean(swept["load_cell"] - swept["spring_torque"])) < 0.7

    calibration = str(swept.path.with_name("calibration.toml"))
    running = benches.in_process(calibration=calibration, **changes)
    running.client.zero()
    running = benches.in_process(calibration=calibration, **merged(changes, {"sim": {"seed": 11}}))
    with pytest.raises(DaemonError, match="an encoder has moved"):
        running.client.zero()
    with pytest.warns(UserWarning, match="direction of gravity"):
        running.client.zero(force=True)


@pytest.mark.long
def test_a_calibration_after_an_encoder_was_remounted_keeps_nothing_of_the_old_one(
    knee, results, tmp_path
):
    table = merged(KNEE, {"sim": {"seed": 11}, "experiments": {"traverse": {"amplitude": 0.6}}})
    bench = knee.model_copy(update={"sim": validate_bench(table, "").sim})
    bench = bench.model_copy(update={"experiments": validate_bench(table, "").experiments})
    run, text = Run(bench, measures_torque=True, forces_zero=True), results.calibration.to_toml()
    paths = run.record(tmp_path, table, "sweep", "plateaus", "traverse", calibration_text=text)
    again = Run(analyse_recordings(paths).findings.bench)
    again.actuator.plant.set_fixture("moved", 0.5, 0.5)
    rows, truth = with_truth(again, 4)
    assert rms(rows["spring_torque"] - truth) < 0.2


@pytest.mark.parametrize(
    "names", [["plateaus"], pytest.param(["sweep", "plateaus"], marks=pytest.mark.long)]
)
def test_a_hardening_spring_does_not_bend_the_efficiency(tmp_path, names):
    sim = {"efficiency": [0.9], "hardening": 0.4, "backlash": 0.0, "motor_friction": 0.06}
    efficiency = calibrated(tmp_path, bench_table("knee", sim=sim), *names).calibration.efficiency
    commands = np.linspace(-2.5, 2.5, 51)
    found = delivered_torque(efficiency.coefficients, commands)
    assert found == pytest.approx(0.9 * commands, abs=0.004 * 2.25)


@pytest.mark.long
def test_flaws_that_are_not_modelled_leave_the_values_inside_their_intervals(tmp_path):
    flaws = ("breakaway", "cogging", "heating", "mode_hz", "fixture_stiffness", "load_cell_drift")
    sim = {key: EVERY_FLAW[key] for key in flaws} | {"backlash": 0.0}
    results = calibrated(tmp_path, bench_table("knee", sim=sim), "sweep", "plateaus")
    assert results.as_json()["effects"] == {}
    found, stds = results.calibration.actuator, results.calibration.uncertainty
    for key in ("stiffness", "motor_inertia", "load_inertia"):
        assert found[key] == pytest.approx(KNEE["sim"][key], abs=1.96 * stds[key])
    low, high = results.findings.spring.stiffness_interval
    assert low < 330 < high


@pytest.mark.long
def test_a_sweep_alone_says_that_it_shows_only_a_part_of_the_hysteresis(tmp_path):
    results = calibrated(tmp_path, KNEE, "sweep")
    low, high = results.findings.identification.frequencies["compliance_antiresonance_hz"].interval
    assert low < np.sqrt(330 / 1.3e-4) / 49 / (2 * np.pi) < high
    assert any("a wider loop" in each for each in results.warnings)
