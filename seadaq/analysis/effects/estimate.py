"""A joint's values and effects, with their uncertainty, from its records."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from seadaq.analysis.effects.equations import Equations
from seadaq.analysis.effects.evidence import evidence_of
from seadaq.analysis.effects.fit import Fit, Linearised
from seadaq.analysis.effects.record import Record, Rig
from seadaq.analysis.effects.result import Effects
from seadaq.analysis.effects.selection import (
    encoder_error_size,
    hysteresis_widths,
    moving,
    reading_range,
    select_effects,
)
from seadaq.analysis.effects.sliding import sliding_torques
from seadaq.analysis.effects.unknowns import (
    PROBE,
    SETS,
    SLIDERS,
    UNNAMED,
    Sizes,
    harmonics_of,
    list_unknowns,
)
from seadaq.analysis.numerics import encoder_noise
from seadaq.analysis.parameter import Parameter
from seadaq.arrays import Floats
from seadaq.bench.tables.sensing import EncoderError, harmonic_terms
from seadaq.model.parameters import PARAMETERS
from seadaq.model.plant import USUAL_HYSTERESIS_SHARES, Plant
from seadaq.model.transfer import resonances

MAX_RECORDS = 32
# The window lasts this many radians of the resonance, which then passes it at 60%.
_WINDOW_ANGLE = 7.7
_FEWEST_POSITIONS = 24
# What an equation leaves unexplained can bias a value by this share of it. Most of the motor's is
# friction and cogging, which average out.
_BIAS, _LEAST_RELATIVE_STD = {"load": 0.25, "cell": 0.25, "motor": 0.1}, 1e-3
_EFFECT_BIAS = 2.0  # times as much, since an effect is a small difference of large torques
_UNSLIPPED = 0.4  # of the longest slider's stiffness. After a small sweep, all of theirs
_LARGE_MOTION = 0.4  # of the working deflection
# No law of friction, hysteresis, rigid bodies or damping describes a real joint better than this.
_LAW_STD = {"hysteresis": 0.05, "gear_friction": 0.025, "motor_friction": 0.015}
_LAW_STD |= dict.fromkeys(("motor_inertia", "load_inertia"), 0.002)
_LAW_STD |= dict.fromkeys(("motor_damping", "load_damping", "spring_damping"), 0.05)


def fit_effects(records: Sequence[Record], rig: Rig, start: Plant, speed: float) -> Effects | None:
    """`start` has rough values, and `speed` is its resonance in rad/s. None for too little data."""
    records = sorted(records, key=lambda record: -record.angles.shape[1])[:MAX_RECORDS]
    if not records or (sizes := _sizes(records, rig, speed)).swing <= 0:
        return None
    equations = [Equations(record, rig, sizes, _WINDOW_ANGLE / speed) for record in records]
    if not (equations := [each for each in equations if each.count >= _FEWEST_POSITIONS]):
        return None
    records = [each.record for each in equations]
    fit = Fit(equations, list_unknowns(records, rig, start, sizes), rig)
    try:
        with np.errstate(all="ignore"):
            return _result(fit, sizes, select_effects(fit, sizes))
    except np.linalg.LinAlgError:
        return None


def _sizes(records: Sequence[Record], rig: Rig, speed: float) -> Sizes:
    weights = rig.weights[:, 2]
    deflections = [weights @ record.angles for record in records]
    noise = max(math.hypot(*weights * [*map(encoder_noise, each.angles)]) for each in records)
    torques = [np.abs(record.torque).max() for record in records if record.torque is not None]
    # A record may start loaded, and a file's deflection may have any offset.
    reach = max(np.abs(each - np.median(each[:20])).max() for each in deflections)
    swing = min(float(np.std(each)) for each in deflections)
    reach = rig.known.get("spring_range", float(reach))
    return Sizes(speed, reach, max(swing, 0.01 * reach), noise, float(max(torques, default=0)))


def _result(fit: Fit, sizes: Sizes, admitted: set[str]) -> Effects:
    linearised = fit.linearise(np.ones(len(fit.point), dtype=bool))
    unexplained = _unexplained(fit)
    residual_ratio, fit_error = max(unexplained.values(), key=lambda pair: pair[1])
    held_out = linearised.held_out_costs(moving(fit, admitted), np.zeros(len(fit.point)))
    # The median, since a chirp's slowest stretch cannot be predicted from the others.
    growth = float(np.median(held_out / (linearised.costs + 1e-300)))
    validation_error = fit_error * math.sqrt(max(growth, 1))
    model_error = math.hypot(*(_BIAS[name] * error for name, (_, error) in unexplained.items()))
    named = admitted - set(UNNAMED)
    values = _quantities(fit, sizes, named, fit.point)
    variances = _variances(fit, sizes, linearised, admitted)
    parameters = {}
    for (key, value), variance in zip(values.items(), variances, strict=True):
        is_effect = key not in PARAMETERS or PARAMETERS[key].effect
        bias = _EFFECT_BIAS if is_effect and not key.endswith("_hz") else 1.0
        scale = 1.0 if key == "hangs_at" else abs(value)
        least = _LAW_STD.get(key, _LEAST_RELATIVE_STD)
        if key == "hysteresis" and not _shows_whole_loop(fit, sizes):
            least = 1.0  # a small sweep shows only the start of the loop
        share = math.hypot(bias * model_error, least)
        parameters[key] = Parameter(value, math.hypot(math.sqrt(variance), share * scale))
    errors = {
        place: _encoder_error(fit, place) for place in ("motor", "load") if _has(place, named)
    }
    groups = {unknown.group for unknown in fit.unknowns if unknown.record == "all"}
    return Effects(
        parameters=parameters,
        plant=_plant(fit, sizes, fit.point),
        examined=frozenset(each for each in groups if each and each not in (PROBE, *UNNAMED)),
        evidence={effect: evidence_of(fit, effect) for effect in sorted(named)},
        encoder_errors=errors,
        relaxed_angles=_relaxed_angles(fit, linearised.covariance(moving(fit, admitted))),
        reading_ranges={place: reading_range(fit, place) for place in fit.rig.places},
        sliding=sliding_torques(fit),
        has_load_cell=_has_load_cell(fit),
        shows_whole_loop=_shows_whole_loop(fit, sizes),
        gain_error=max(abs(fit.values(n)["gain_error"]) for n in range(len(fit.equations))),
        residual_ratio=residual_ratio,
        fit_error=fit_error,
        validation_error=validation_error,
    )


def _has_load_cell(fit: Fit) -> bool:
    return any("cell" in each for each in fit.scatters)


def _shows_whole_loop(fit: Fit, sizes: Sizes) -> bool:
    return _has_load_cell(fit) or sizes.reach > _LARGE_MOTION * fit.rig.working_deflection


def _has(place: str, effects: set[str]) -> bool:
    return f"{place}_encoder_error" in effects


def _plant(fit: Fit, sizes: Sizes, point: Floats) -> Plant:
    values, rig = fit.values(0, point), fit.rig
    widths = hysteresis_widths(values, sizes.reach)
    is_loop = widths.sum() > 0
    shares = tuple((widths / widths.sum()).tolist()) if is_loop else USUAL_HYSTERESIS_SHARES
    own = {key: values[key] for key in PARAMETERS} | {
        "backlash": values["play"] / rig.alpha,
        "hysteresis": float(widths.sum()),
        "spring_range": sizes.reach,
        "gravity_torque": math.hypot(values["gravity_sine"], values["gravity_cosine"]),
        "hangs_at": math.atan2(-values["gravity_cosine"], values["gravity_sine"]) + 0.0,
        "current_lag": math.sqrt(max(values["lag_squared"], 0)),
        # The equations keep the first encoder's time, and the tick keeps the newer encoder's.
        "delay": values["delay"] + min(values["encoder_skew"], 0),
    }
    # A body that the records do not move gets a stand-in.
    own["motor_inertia"] = own["motor_inertia"] or rig.beta**2 * own["stiffness"] / sizes.speed**2
    own["load_inertia"] = own["load_inertia"] or own["motor_inertia"] * (rig.alpha / rig.beta) ** 2
    return Plant(alpha=rig.alpha, beta=rig.beta, hysteresis_shares=shares, **own)


def _quantities(fit: Fit, sizes: Sizes, effects: set[str], point: Floats) -> dict[str, float]:
    plant, fitted = _plant(fit, sizes, point), {each.name for each in fit.unknowns}
    found = {
        key: getattr(plant, key)
        for key, spec in PARAMETERS.items()
        if spec.effect in effects or (not spec.effect and key in {*fitted, *fit.rig.known})
    }
    if "encoder_skew" in effects:
        found["encoder_skew"] = fit.values(0, point)["encoder_skew"]
    for place in fit.rig.places:
        if _has(place, effects):
            found[f"{place}_encoder_error"] = encoder_error_size(fit, place, point)
    return found | (resonances(plant)._asdict() if "motor_inertia" in fitted else {})


def _variances(fit: Fit, sizes: Sizes, linearised: Linearised, admitted: set[str]) -> Floats:
    """From the fit's covariance, and from how far everything left out would move each value."""
    # An inertia that has run into its bound is not thereby known.
    named, free = admitted - set(UNNAMED), moving(fit, admitted) | fit.mask({None})

    def quantities(step: Floats) -> Floats:
        return np.array(list(_quantities(fit, sizes, named, fit.point + step * fit.sizes).values()))

    still = np.zeros(len(free))
    shared = [index for index, each in enumerate(fit.unknowns) if each.record == "all"]
    slopes, values = np.zeros((len(free), len(quantities(still)))), quantities(still)
    for index in shared:
        unknown, step = fit.unknowns[index], still.copy()
        step[index] = unknown.step / unknown.size if unknown.step else 1e-6
        slopes[index] = (quantities(step) - values) / step[index]
    left_out = ~fit.mask({None, *admitted})
    shift = fit.bounded_step(linearised, moving(fit, admitted) | left_out) @ slopes
    # Friction that has not slipped within these records looks like stiffness.
    sliders = [fit.values(0)[name] for name in SLIDERS]
    is_whole = _shows_whole_loop(fit, sizes)
    unslipped = (_UNSLIPPED * sliders[-1] if is_whole else sum(sliders)) / fit.sizes
    unslipped *= [each.name == "stiffness" for each in fit.unknowns]
    shift = np.hypot(shift, unslipped @ slopes)
    return np.asarray(
        np.einsum("aq,ab,bq->q", slopes, linearised.covariance(free), slopes) + shift**2
    )


def _unexplained(fit: Fit) -> dict[str, tuple[float, float]]:
    """For each equation, its residual over the encoders' noise, and over its largest torque."""
    sums: defaultdict[str, Floats] = defaultdict(lambda: np.full(3, 1e-300))
    for number, equations in enumerate(fit.equations):
        values = fit.values(number)
        for name, residual in equations.residuals(values).items():
            scatter = fit.scatters[number][name]
            torque = equations.driving_torque(name, values)
            sizes = np.array([residual, np.full(len(residual), scatter.noise**0.5), torque])
            # With the fit's weights, so that a push on a hard stop does not count.
            sums[name] += np.sum((sizes * scatter.weights) ** 2, axis=1)
    if len(sums) > 1:
        sums.pop("cell", None)  # its noise is not the encoders'
    return {name: (math.sqrt(a / b), math.sqrt(a / c)) for name, (a, b, c) in sums.items()}


def _encoder_error(fit: Fit, place: str) -> EncoderError:
    low, high = reading_range(fit, place)
    low, high = (0, math.tau) if high - low >= math.tau else (low, high)
    first, second, third, fourth = (fit.values(0)[name] for name in harmonics_of(place))
    return EncoderError(harmonics=(first, second, third, fourth), range=(float(low), float(high)))


def _relaxed_angles(fit: Fit, covariance: Floats) -> tuple[float, float]:
    """From the record that shows the centre best. A small motion keeps the set of earlier ones."""
    centres = [index for index, each in enumerate(fit.unknowns) if each.name == "centre"]
    is_small = ["cell" not in each for each in fit.scatters]
    variances = np.diag(covariance)[centres] * fit.sizes[centres] ** 2
    number = np.lexsort((variances, is_small))[0]
    rig, values = fit.rig, fit.values(number)
    index = int("spring" in rig.places)
    relaxed = fit.equations[number].relaxed_deflection(values) + values[SETS[-1]]
    corrected = relaxed / rig.weights[index, 2]
    harmonics = np.array([values[name] for name in harmonics_of(rig.places[index])])
    zero, angle = rig.zero_readings[index], corrected
    for _ in range(4):
        angle = corrected + harmonics @ (harmonic_terms(zero + angle) - harmonic_terms(zero))
    return (0.0, float(angle)) if index else (float(angle), 0.0)
