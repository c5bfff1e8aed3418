"""Turns a fit into physical values with their uncertainty, or raises if the fit is not valid."""

import math
from dataclasses import replace

import numpy as np

from seadaq.analysis.identify.coordinates import AXIS
from seadaq.analysis.identify.fit import Fit
from seadaq.analysis.identify.initial_guess import no_resonance, wrong_gear_ratio
from seadaq.analysis.identify.linear import InitialGuess
from seadaq.analysis.identify.result import FREQUENCIES, Identification
from seadaq.analysis.identify.uncertainty import estimate_uncertainty
from seadaq.analysis.parameter import Parameter
from seadaq.arrays import Floats
from seadaq.errors import AnalysisError
from seadaq.model.parameters import ACTUATOR_KEYS, PARAMETERS, TORQUE_KEYS, Scales
from seadaq.model.plant import Plant
from seadaq.model.transfer import resonances

ALARM_RATIO, ALARM_ERROR = 3.0, 0.005
WORST_ERROR = 0.6
_NOTABLE_VALIDATION_ERROR = 0.02  # the refits of a clean, noisy record reach half of this
# Clocks drift, and an encoder without noise rounds with a bias. No residual shows either.
LEAST_RELATIVE_STD = 2e-4

_FREE_CHIRP = 'a chirp with fixture = "free", with both encoders'
_KEYS = (*PARAMETERS, *FREQUENCIES)


def make_result(
    fit: Fit, guess: InitialGuess, housing: bool, warnings: list[str]
) -> Identification:
    if not math.isfinite(fit.log_error()):
        raise _model_mismatch(fit, guess, "the fit diverged")
    scaling, quality, data_warnings = fit.scaling, estimate_uncertainty(fit), tuple(warnings)

    def quantities(coordinates: Floats) -> Floats:
        plant = scaling.plant(coordinates)
        return np.array([*(getattr(plant, key) for key in PARAMETERS), *resonances(plant)])

    values = quantities(fit.coordinates)
    slopes = [quantities(moved) - values for moved in fit.coordinates + 1e-7 * np.eye(len(AXIS))]
    variance = np.einsum("aq,ab,bq->q", slopes, quality.covariance, slopes) * 1e14
    alarm = lacks_something(quality.residual_ratio, quality.fit_error)
    least = np.full(len(values), LEAST_RELATIVE_STD)
    if alarm and guess.other_gear_ratio:
        ratio_error = abs(guess.other_gear_ratio * scaling.beta / scaling.alpha - 1)
        least[np.isin(_KEYS, TORQUE_KEYS)] += 2 * ratio_error
        warnings.append(wrong_gear_ratio(guess.other_gear_ratio, scaling))
    stds = np.hypot(np.sqrt(np.abs(variance)), least * values)
    found = {k: Parameter(float(v), float(s)) for k, v, s in zip(_KEYS, values, stds, strict=True)}
    locked_only = AXIS["inertia_ratio"] not in fit.axes

    worst = WORST_ERROR if guess.fits else WORST_ERROR / 3
    if not (quality.fit_error < worst or quality.residual_ratio < ALARM_RATIO * guess.fits):
        raise _model_mismatch(
            fit, guess, f"it leaves {quality.fit_error:.0%} of the deflection unexplained"
        )
    seen = found["compliance_antiresonance_hz" if locked_only else "resonance_hz"]
    if not seen.std < 0.15 * seen.value:
        lines = np.concatenate([spectrum.frequency for spectrum in fit.spectra])
        raise no_resonance((lines.min(), lines.max()))
    optional = {key: found.pop(key) for key, spec in PARAMETERS.items() if spec.effect}
    extras = {key: each for key, each in optional.items() if AXIS.get(key) in fit.axes}
    found = {key: each for key, each in found.items() if key in (*ACTUATOR_KEYS, *FREQUENCIES)}
    if "hardening" in extras:
        # The stiffness is the slope at zero torque, so a calibration needs the curve with it.
        extras["spring_range"] = Parameter(scaling.spring_range, 0.0)
        found |= {key: extras[key] for key in ("hardening", "spring_range")}
    if guess.narrowed:
        warnings.append(
            f"the model fits the response only near the resonance: the band was narrowed to "
            f"{guess.narrowed[0]:.3g} to {guess.narrowed[1]:.3g} Hz"
        )
    warnings += misfit_warnings(quality.residual_ratio, quality.fit_error, quality.validation_error)
    if not housing:
        del found["spring_inertia"]
    plant = scaling.plant(fit.coordinates)
    mark_undetermined(found, plant, scaling.scales(fit.coordinates), locked_only, warnings)
    frequencies = {key: found.pop(key) for key in FREQUENCIES}
    return Identification(
        parameters=found,
        frequencies=frequencies,
        extras=extras,
        torque_reference="commanded",
        plant=plant,
        current_lag=plant.current_lag,
        residual_ratio=quality.residual_ratio,
        fit_error=quality.fit_error,
        validation_error=quality.validation_error,
        measured=guess.measured,
        warnings=tuple(warnings),
        data_warnings=data_warnings,
    )


def lacks_something(residual_ratio: float, fit_error: float) -> bool:
    return residual_ratio > ALARM_RATIO and fit_error > ALARM_ERROR


def misfit_warnings(residual_ratio: float, fit_error: float, validation_error: float) -> list[str]:
    warnings = []
    if lacks_something(residual_ratio, fit_error):
        warnings.append(
            f"the residual is {residual_ratio:.3g} times the encoders' noise and {fit_error:.1%} "
            "of the deflection, so the model lacks something, such as cogging, another mode, a "
            "curved efficiency or a disturbance. The intervals were widened for it"
        )
    if validation_error > max(2 * fit_error, _NOTABLE_VALIDATION_ERROR):
        warnings.append(
            f"the error is {validation_error:.1%} on data left out of the fit and {fit_error:.1%} "
            "on the rest, so the result depends on a narrow band: sweep wider or for longer"
        )
    return warnings


def _model_mismatch(fit: Fit, guess: InitialGuess, symptom: str) -> AnalysisError:
    if guess.other_gear_ratio:
        return AnalysisError(wrong_gear_ratio(guess.other_gear_ratio, fit.scaling))
    return AnalysisError(
        f"the model does not describe the data: {symptom}. Check that the columns are a torque "
        "and angles, and --type; narrow --band to the first resonance; or excite harder, if "
        "friction or backlash dominates the motion"
    )


def mark_undetermined(
    found: dict[str, Parameter],
    plant: Plant,
    scales: Scales,
    locked_only: bool,
    warnings: list[str],
) -> None:
    hidden = []
    if locked_only:
        hidden = [key for key, spec in PARAMETERS.items() if spec.needs_free_load and key in found]
        if "spring_inertia" in found:
            # A sprung housing then moves together with the motor.
            hidden += ["spring_inertia", "motor_inertia", "motor_damping"]
        warnings.append(
            f"with a locked load, {', '.join(hidden)} are not identifiable: add {_FREE_CHIRP}"
        )
        hidden += ["resonance_hz", "motor_antiresonance_hz"]
    for key, parameter in found.items():
        if key in hidden:
            found[key] = Parameter(math.nan, math.nan, False, _FREE_CHIRP)
        elif (spec := PARAMETERS.get(key)) and not (
            spec.effect
            or parameter.std < max(abs(parameter.value) / 3, spec.negligible(plant, scales))
        ):
            found[key] = replace(parameter, determined=False, remedy=spec.remedy)
            warnings.append(f"{key} is not identifiable from this data: add {spec.remedy}")
