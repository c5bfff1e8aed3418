"""Turns a fit into physical values with their doubts, or into the reason for giving none."""

import math
from dataclasses import replace

import numpy as np

from seadaq.analysis.frf.even_grid import Floats
from seadaq.analysis.identify.coordinates import Axis
from seadaq.analysis.identify.fit import Fit
from seadaq.analysis.identify.linear import Start
from seadaq.analysis.identify.result import FREQUENCIES, Identification, Parameter
from seadaq.analysis.identify.start import no_resonance, wrong_gear_ratio
from seadaq.analysis.identify.uncertainty import assess
from seadaq.bench.tables.actuator import DYNAMIC_KEYS
from seadaq.errors import AnalysisError
from seadaq.model.transfer import resonances

ALARM_RATIO, ALARM_ERROR = 3.0, 0.005
WORST_ERROR = 0.6
# Clocks drift, and an encoder without noise rounds with a bias. No residual shows either.
LEAST_RELATIVE_STD = 2e-4

_FREE_CHIRP = 'a chirp with fixture = "free", with both encoders'
_EXTRAS = {
    "load_friction": "friction at the load, of {:.3g} Nm (N on a linear output)",
    "backlash": "backlash at the output, of {:.3g} rad (m on a linear output)",
    "hardening": "a nonlinear spring, whose cubic term is {:+.1%} of its torque in this motion",
}
_REMEDIES = {
    "stiffness": 'a chirp with fixture = "locked", or `seadaq spring`',
    "motor_inertia": "a larger chirp that goes well past the resonance",
    "load_inertia": "a larger free chirp that starts well below the resonance",
    "spring_inertia": "a free and a locked chirp together, past the resonance",
    "motor_damping": "a free and a locked chirp together, at two amplitudes",
    "load_damping": "a longer free chirp from a lower frequency, together with a locked one",
    "spring_damping": "a slow free chirp through the resonance, with finer encoders",
    "motor_friction": "a smaller chirp that turns the motor both ways, or a locked staircase",
    "delay": "a chirp to a higher frequency",
}


def verdict(fit: Fit, start: Start, housing: bool, warnings: list[str]) -> Identification:
    if not math.isfinite(fit.size()):
        raise _not_this_model(fit, start, "the fit diverged")
    frame, doubt = fit.frame, assess(fit)

    def quantities(shape: Floats) -> Floats:
        values = frame.values(shape)
        found = [*(values[key] for key in DYNAMIC_KEYS), *frame.extras(shape).values()]
        return np.array([*found, frame.delay(shape), *resonances(frame.plant(shape))])

    values = quantities(fit.shape)
    slopes = np.array([quantities(fit.shape + 1e-7 * unit) - values for unit in np.eye(len(Axis))])
    variance = np.einsum("aq,ab,bq->q", slopes, doubt.covariance, slopes) * 1e14
    alarm = doubt.residual_ratio > ALARM_RATIO and doubt.fit_error > ALARM_ERROR
    least = np.full(len(values), LEAST_RELATIVE_STD)
    if alarm and start.other_gear_ratio:
        least[: len(DYNAMIC_KEYS)] += 2 * abs(start.other_gear_ratio * frame.beta / frame.alpha - 1)
        warnings.append(wrong_gear_ratio(start.other_gear_ratio, frame))
    stds = np.hypot(np.sqrt(np.abs(variance)), least * values)
    keys = (*DYNAMIC_KEYS, *frame.extras(fit.shape), "delay", *FREQUENCIES)
    found = {k: Parameter(float(v), float(s)) for k, v, s in zip(keys, values, stds, strict=True)}
    locked_only = Axis.LOAD not in fit.axes

    worst = WORST_ERROR if start.fits else WORST_ERROR / 3
    if not (doubt.fit_error < worst or doubt.residual_ratio < ALARM_RATIO * start.fits):
        raise _not_this_model(
            fit, start, f"it leaves {doubt.fit_error:.0%} of the deflection unexplained"
        )
    seen = found["compliance_antiresonance_hz" if locked_only else "resonance_hz"]
    if not seen.std < 0.15 * seen.value:
        lines = np.concatenate([piece.frequency for piece in fit.pieces])
        raise no_resonance((lines.min(), lines.max()))
    extras = {key: found.pop(key) for key in frame.extras(fit.shape)}
    extras = {key: extra for key, extra in extras.items() if abs(extra.value) > 3 * extra.std}
    warnings += [
        f"the residual shows {_EXTRAS[key].format(extra.value)}. That was fitted too, so that it "
        "biases no other value, but `[actuator]` and its predictions leave it out"
        for key, extra in extras.items()
    ]
    if start.narrowed:
        warnings.append(
            f"the response is an actuator's only near the resonance: the band was narrowed to "
            f"{start.narrowed[0]:.3g} to {start.narrowed[1]:.3g} Hz"
        )
    if alarm:
        warnings.append(
            f"the residual is {doubt.residual_ratio:.3g} times the encoders' noise and "
            f"{doubt.fit_error:.1%} of the deflection, so the model lacks something: a "
            "nonlinear spring, friction or efficiency, backlash, cogging, another mode or a "
            "disturbance. The intervals were widened for it"
        )
    if doubt.validation_error > max(2 * doubt.fit_error, ALARM_ERROR):
        warnings.append(
            f"the error is {doubt.validation_error:.1%} on data left out of the fit and "
            f"{doubt.fit_error:.1%} on the rest, so the result hangs on a narrow band: sweep "
            "wider or for longer"
        )
    if not housing:
        del found["spring_inertia"]
    _mark_undetermined(found, _negligible(fit), locked_only, warnings)
    frequencies = {key: found.pop(key) for key in FREQUENCIES}
    return Identification(
        parameters=found,
        frequencies=frequencies,
        extras=extras,
        torque_reference="commanded",
        plant=frame.plant(fit.shape),
        current_lag=frame.lag(fit.shape),
        residual_ratio=doubt.residual_ratio,
        fit_error=doubt.fit_error,
        validation_error=doubt.validation_error,
        measured=start.measured,
        warnings=tuple(warnings),
    )


def _not_this_model(fit: Fit, start: Start, symptom: str) -> AnalysisError:
    if start.other_gear_ratio:
        return AnalysisError(wrong_gear_ratio(start.other_gear_ratio, fit.frame))
    return AnalysisError(
        f"the model does not describe the data: {symptom}. Check that the columns are a torque "
        "and angles, and --type; narrow --band to the first resonance; or excite harder, if "
        "friction or backlash rules the motion"
    )


def _negligible(fit: Fit) -> dict[str, float]:
    """A value that may be zero is known well enough once its doubt is this small."""
    plant, speed = fit.frame.plant(fit.shape), fit.frame.speed
    damping = 0.02 * (plant.motor_damping + plant.load_damping / plant.gear_ratio**2)
    damping += 1e-4 * plant.motor_inertia * speed
    return {
        "motor_damping": damping,
        "load_damping": damping * plant.gear_ratio**2,
        "spring_damping": damping / plant.beta**2,
        "spring_inertia": 0.005 * plant.stiffness / speed**2,
        "motor_friction": 0.002 * fit.frame.torque,
        "delay": 0.005 / speed,
    }


def _mark_undetermined(
    found: dict[str, Parameter],
    negligible: dict[str, float],
    locked_only: bool,
    warnings: list[str],
) -> None:
    hidden = []
    if locked_only:
        hidden = ["load_inertia", "load_damping", "spring_damping"]
        if "spring_inertia" in found:
            hidden += ["spring_inertia", "motor_inertia", "motor_damping"]
        warnings.append(
            f"with a locked load the data cannot fix {', '.join(hidden)}: add {_FREE_CHIRP}"
        )
        hidden += ["resonance_hz", "motor_antiresonance_hz"]
    for key, parameter in found.items():
        if key in hidden:
            found[key] = Parameter(math.nan, math.nan, False, _FREE_CHIRP)
        elif key in _REMEDIES and not (
            parameter.std < max(abs(parameter.value) / 3, negligible.get(key, 0))
        ):
            found[key] = replace(parameter, determined=False, remedy=_REMEDIES[key])
            warnings.append(f"the data cannot fix {key}: add {_REMEDIES[key]}")
