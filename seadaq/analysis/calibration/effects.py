"""How the effects of new recordings join those of the bench file and an earlier calibration."""

import math
from collections.abc import Iterator
from typing import Any

from seadaq.analysis.calibration.measure import Accepted
from seadaq.analysis.effects.recordings import has_measured_curve
from seadaq.analysis.findings import Findings
from seadaq.analysis.identify.validity import lacks_something
from seadaq.bench.tables.sensing import Sensing
from seadaq.model.parameters import ACTUATOR_KEYS, PARAMETERS, TRAVERSE

_OF_THE_CURVE = frozenset({"hardening", "asymmetry", "hysteresis"})
_COVERED_TRAVEL = 0.75


def with_effects(
    actuator: dict[str, Any], uncertainty: dict[str, Any], findings: Findings, accepted: Accepted
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The two tables with the effects that were found, and with 0 for those that were not."""
    actuator, uncertainty, effects = dict(actuator), dict(uncertainty), accepted.effects
    found = effects.parameters if effects else {}
    examined = _examined(findings, accepted)
    for key in ACTUATOR_KEYS:
        if PARAMETERS[key].effect in examined and key not in found:
            uncertainty.pop(key, None)
            actuator.pop(key, None)
            actuator |= {key: 0.0} if getattr(findings.config.actuator, key) else {}
        elif PARAMETERS[key].effect and key in found and not accepted.effects_are_the_models:
            actuator[key], uncertainty[key] = found[key].value, found[key].std
    if effects and found.keys() & _OF_THE_CURVE:
        actuator["spring_range"] = effects.plant.spring_range
    if effects and "hysteresis" in found:
        actuator["hysteresis_shares"] = list(effects.plant.hysteresis_shares)
    if accepted.efficiency and "gear_friction" not in examined:
        uncertainty.pop("gear_friction", None)
        if (share := accepted.efficiency.gear_friction) or findings.before.actuator.gear_friction:
            actuator["gear_friction"] = min(share, PARAMETERS["gear_friction"].allowed[1])
    uncertainty.pop("spring_range", None)
    return actuator, uncertainty


def merged_sensing(findings: Findings, accepted: Accepted) -> Sensing | None:
    """An earlier correction stays if these recordings cover less of the encoder's turn."""
    earlier, new = findings.before.sensing, accepted.sensing or Sensing()
    examined, kept = _examined(findings, accepted), {}
    if "encoder_skew" not in examined:
        kept["encoder_skew"] = earlier.encoder_skew
    merged: dict[str, Any] = dict(new) | kept
    for place in ("motor", "load"):
        before, now = earlier.error_of(place), new.error_of(place)
        if before and not (now and now.span > 0.9 * before.span):
            merged[f"{place}_encoder_error"] = before
    # `hangs_at` counts from these counts, so the two change together.
    keeps_gravity = findings.before.actuator.gravity_torque and "gravity" not in examined
    if earlier.relaxed_counts and (keeps_gravity or not examined):
        merged["relaxed_counts"] = earlier.relaxed_counts
    sensing = Sensing.model_validate(merged)
    return None if sensing == Sensing() == findings.config.sensing else sensing


def uncorrected_warnings(findings: Findings) -> Iterator[str]:
    """Where an encoder's error was found, but will stay in the torque."""
    bench, effects = findings.bench, findings.effects
    unit, travel = bench.units()["spring_torque"], bench.limits.travel
    for place in effects.encoder_errors if effects else ():
        assert effects is not None
        cost = effects.costs[f"{place}_encoder_error"]
        if not bench.is_absolute(place) and cost > bench.torque_count:
            yield (
                f"the {place} encoder's error of up to {cost:.2g} {unit} is not corrected, since "
                "that needs an absolute encoder, whose wraps_at is its counts_per_turn"
            )
    if effects and "load_encoder_error" in effects.examined and bench.is_absolute("load"):
        error = bench.sensing.load_encoder_error
        known = max(effects.load_travel, error.span if error else 0)
        wanted = min(travel[1] - travel[0], math.tau) if travel else math.tau
        if known < _COVERED_TRAVEL * wanted:
            yield (
                f"the load encoder's error is known over only {known:.2g} of {wanted:.2g} rad of "
                f"travel: add {TRAVERSE}"
            )


def _examined(findings: Findings, accepted: Accepted) -> frozenset[str]:
    """The effects that the accepted recordings would have shown."""
    if accepted.effects:
        return accepted.effects.examined
    examined = _OF_THE_CURVE | {"backlash"} if accepted.spring else frozenset()
    found = accepted.identification
    if found is None or found.extras or lacks_something(found.residual_ratio, found.fit_error):
        return examined
    examined |= (
        {"backlash"} if has_measured_curve(findings.before) else _OF_THE_CURVE | {"backlash"}
    )
    is_free = found.parameters["load_inertia"].determined
    return examined | {"gravity", "encoder_skew"} if is_free else examined
