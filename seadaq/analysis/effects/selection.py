"""Which effects the data shows: each must improve the prediction of data that was held out."""

import math
from collections.abc import Mapping
from itertools import combinations

import numpy as np

from seadaq.analysis.effects.fit import Fit, Linearised
from seadaq.analysis.effects.unknowns import PROBE, SLIDERS, Sizes, harmonics_of
from seadaq.arrays import Floats, Mask
from seadaq.bench.tables.sensing import harmonic_terms
from seadaq.model.spring import SLIDER_YIELDS

# The held-out cost is in variances, so this is four standard deviations.
_LEAST_GAIN, _LEAST_SHARE = 16.0, 0.02
_LEAST_CLARITY = 3.0
_ITERATIONS, _ROUNDS = 12, 3


def select_effects(fit: Fit, sizes: Sizes) -> set[str]:
    """Fits every effect, and then takes out the least useful one for as long as none is missed."""
    admitted = {each.group for each in fit.unknowns if each.group not in (None, PROBE)}
    # The linear part first, or its error would be taken for an effect.
    fit.solve(fit.mask({None}), 2)
    for _ in range(_ROUNDS):
        fit.solve(fit.mask({None, *admitted}), _ITERATIONS)
        kept = {group for group in admitted if not _is_negligible(group, fit, sizes)}
        linearised = fit.linearise(fit.mask({None, *admitted}))
        while useless := _least_useful(fit, linearised, kept):
            kept -= useless
        if kept == admitted:
            return kept
        step = linearised.steps(moving(fit, kept), _to_zero(fit, kept))
        fit.point = np.clip(fit.point + step * fit.sizes, fit.lowest, fit.highest)
        fit.point[~fit.mask({None, *kept})], admitted = 0, kept
    fit.solve(fit.mask({None, *admitted}), _ITERATIONS)
    return admitted


def moving(fit: Fit, groups: set[str]) -> Mask:
    """The unknowns of these groups and of none, without those at a bound."""
    return np.asarray(
        fit.mask({None, *groups}) & (fit.lowest < fit.point) & (fit.point < fit.highest)
    )


def _to_zero(fit: Fit, groups: set[str]) -> Floats:
    return np.where(fit.mask({None, *groups}), 0, -fit.point / fit.sizes)


def _least_useful(fit: Fit, linearised: Linearised, groups: set[str]) -> set[str]:
    """A group that held-out data does not need, two that cancel each other, or an unclear one."""

    def cost(kept: set[str]) -> float:
        return float(linearised.held_out_costs(moving(fit, kept), _to_zero(fit, kept)).sum())

    whole = cost(groups)
    for count in (1, 2):
        costs = {some: cost(groups - set(some)) for some in combinations(sorted(groups), count)}
        if costs and min(costs.values()) < whole + max(_LEAST_GAIN, _LEAST_SHARE * whole):
            return set(min(costs, key=costs.__getitem__))
    clarities = _clarities(fit, linearised, groups)
    least = min(sorted(groups), key=clarities.__getitem__, default=None)
    return {least} if least and clarities[least] < _LEAST_CLARITY else set()


def _clarities(fit: Fit, linearised: Linearised, groups: set[str]) -> dict[str, float]:
    """How many standard deviations each group is from 0, by the scatter between the folds too."""
    free, shared = moving(fit, groups), [each.record == "all" for each in fit.unknowns]
    covariance = linearised.covariance(free)
    point = fit.point / fit.sizes + linearised.steps(free, _to_zero(fit, groups))
    clarities = {}
    for group in groups:
        own = free & shared & fit.mask({group})
        squared = point[own] @ np.linalg.solve(covariance[np.ix_(own, own)], point[own])
        # Noise alone adds 1 for each unknown.
        clarities[group] = math.sqrt(max(squared - own.sum() + 1, 0))
    return clarities


def hysteresis_widths(values: Mapping[str, float], reach: float) -> Floats:
    """What each slider adds to the distance between the spring's two branches."""
    return np.asarray(2 * reach * SLIDER_YIELDS * [values[name] for name in SLIDERS])


def encoder_error_size(fit: Fit, place: str, point: Floats | None = None) -> float:
    """Half of how much the error changes over the readings in the records."""
    low, high = reading_range(fit, place)
    harmonics = [fit.values(0, point)[name] for name in harmonics_of(place)]
    readings = np.linspace(low, min(high, low + math.tau), 65)
    return float(np.ptp(harmonics @ harmonic_terms(readings)) / 2)


def reading_range(fit: Fit, place: str) -> tuple[float, float]:
    index = fit.rig.places.index(place)
    angles = [each.record.angles[index] for each in fit.equations]
    zero = fit.rig.zero_readings[index]
    return zero + float(min(map(np.min, angles))), zero + float(max(map(np.max, angles)))


def _is_negligible(group: str, fit: Fit, sizes: Sizes) -> bool:
    """Precise data shows even the errors of the method itself. They are smaller than this."""
    values, rig = fit.values(0), fit.rig
    torque = rig.alpha * values["stiffness"] * sizes.swing
    if group.endswith("_encoder_error"):
        place = group.removesuffix("_encoder_error")
        return encoder_error_size(fit, place) < 1e-4
    size, least = {
        "backlash": (values["play"], max(0.5 * sizes.noise, 0.002 * sizes.swing)),
        "hardening": (values["hardening"], 0.004),
        "asymmetry": (values["asymmetry"], 0.002),
        "hysteresis": (
            hysteresis_widths(values, sizes.reach).sum(),
            0.002 * values["stiffness"] * sizes.reach,
        ),
        "gear_friction": (values["gear_friction"], 0.01),
        "load_friction": (values["load_friction"], 0.005 * torque),
        "gravity": (math.hypot(values["gravity_sine"], values["gravity_cosine"]), 0.005 * torque),
        "encoder_skew": (values["encoder_skew"], 5e-5),
    }.get(group, (1.0, 0.0))
    return bool(abs(size) < least)
