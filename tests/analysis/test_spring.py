import numpy as np
import pytest

from seadaq.analysis.static.spring import fit_spring
from seadaq.errors import AnalysisError

PHASE = np.linspace(0, 4 * np.pi, 4000)
DEFLECTION = 0.1 * np.sin(PHASE)


def noise(std=0.01, seed=0):
    return np.random.default_rng(seed).normal(0, std, len(PHASE))


def test_a_plain_spring_has_no_findings():
    fit = fit_spring(DEFLECTION + 3, 50 * DEFLECTION + 1 + noise())
    assert fit.stiffness == pytest.approx(50, rel=2e-4)
    assert fit.stiffness_interval[0] < 50 < fit.stiffness_interval[1]
    assert (fit.backlash, fit.hysteresis, fit.warnings) == (0, 0, ())
    assert fit.nonlinearity < 0.001


def test_backlash_and_hysteresis_are_measured_without_biasing_the_stiffness():
    engaged = DEFLECTION - np.clip(DEFLECTION, -0.005, 0.015)
    fit = fit_spring(DEFLECTION, 50 * engaged + 0.1 * np.sign(np.cos(PHASE)) + noise())
    assert fit.stiffness == pytest.approx(50, rel=0.005)
    assert fit.backlash == pytest.approx(0.02, rel=0.02)
    assert fit.hysteresis == pytest.approx(0.2, rel=0.1)


def test_a_backlash_near_the_noise_is_measured_without_biasing_the_stiffness():
    fit = fit_spring(
        DEFLECTION, 50 * (DEFLECTION - np.clip(DEFLECTION, -0.001, 0.001)) + noise(0.018)
    )
    assert fit.stiffness == pytest.approx(50, rel=0.001)
    assert fit.backlash == pytest.approx(0.002, rel=0.1)


@pytest.mark.parametrize("closing", [0, 1], ids=["parallel", "closing"])
def test_resting_at_the_ends_of_a_loop_does_not_bias_the_stiffness(closing):
    deflection = np.clip(2 * DEFLECTION, -0.1, 0.1)
    side = np.sign(np.cos(PHASE - np.pi / 3 * (np.abs(deflection) == 0.1)))
    fit = fit_spring(
        deflection, 50 * deflection + 0.4 * side * (1 - closing * (deflection / 0.1) ** 2) + noise()
    )
    assert fit.stiffness == pytest.approx(50, rel=0.003)
    assert fit.hysteresis == pytest.approx(0.8, rel=0.05)


def test_a_hardening_spring_is_nonlinear_and_has_no_backlash():
    fit = fit_spring(DEFLECTION, 50 * DEFLECTION + 500 * DEFLECTION**3 + noise())
    # The line through sin³ is 3/4 sin, and the rest peaks at a quarter of the cubic term.
    assert fit.stiffness == pytest.approx(50 + 0.75 * 500 * 0.1**2, rel=1e-3)
    assert fit.nonlinearity == pytest.approx(0.25 * 0.5 / 5.5, rel=0.03)
    assert fit.backlash == 0


def test_what_one_direction_cannot_show_is_not_a_number():
    fit = fit_spring([0, 0.01, 0.02, 0.03], [0, 0.51, 0.99, 1.5])
    assert fit.stiffness == pytest.approx(49.8)
    assert np.isnan([fit.hysteresis, fit.backlash]).all()
    assert [warning.split()[0] for warning in fit.warnings] == ["hysteresis", "backlash"]


def test_a_slipping_clamp_is_named():
    fit = fit_spring(DEFLECTION + 0.04 * (PHASE > 2), 50 * DEFLECTION + noise())
    assert "does not close" in fit.warnings[0]


@pytest.mark.parametrize(
    ("deflection", "torque", "named"),
    [
        (DEFLECTION, -50 * DEFLECTION, "opposite sign"),
        (0 * DEFLECTION, noise(), "deflection is constant"),
        (DEFLECTION, noise(), "does not follow"),
        ([0, 1], [0, 1], "too short"),
    ],
)
def test_data_that_cannot_give_a_stiffness_is_refused_with_its_cause(deflection, torque, named):
    with pytest.raises(AnalysisError, match=named):
        fit_spring(deflection, torque)
