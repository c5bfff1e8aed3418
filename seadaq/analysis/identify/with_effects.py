"""The identification of a joint with flaws, from its equations of motion."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from seadaq.analysis.effects.record import Fixture, Record, even_records
from seadaq.analysis.effects.result import Effects
from seadaq.analysis.identify.dataset import Dataset
from seadaq.analysis.identify.result import FREQUENCIES, Identification, Measured
from seadaq.analysis.identify.validity import mark_undetermined, misfit_warnings
from seadaq.analysis.parameter import Parameter
from seadaq.bench.tables.sensing import largest_slope_error
from seadaq.model.parameters import ACTUATOR_KEYS, PARAMETERS, REQUIRED_KEYS, Scales
from seadaq.model.spring import LEAST_SLOPE, slider_stiffnesses, slope_range
from seadaq.model.transfer import resonances

_LARGEST_ERROR, _LARGEST_STD = 0.25, 0.1
_NOTICEABLE_SLOPE = 0.002


def records_in(dataset: Dataset) -> Iterator[Record]:
    for segment in dataset.segments:
        if segment.load is not None:
            angles = np.array([segment.motor, segment.load])
            fixture: Fixture = "locked" if dataset.locked else "free"
            yield from even_records(dataset.name, fixture, segment.time, angles, segment.torque)


def describes_data(effects: Effects) -> bool:
    """The equations need a deflection well above its noise, and a motor that mostly slides."""
    # How much of the slope is hysteresis may stay open, however well the equations hold.
    open_shares = {"stiffness": float(slider_stiffnesses(effects.plant).sum())}
    if "spring_inertia" in effects.parameters and "load_inertia" not in effects.parameters:
        open_shares["motor_inertia"] = math.inf  # on a locked load, a housing moves with the rotor
    is_determined = all(
        each.std < _LARGEST_STD * each.value + open_shares.get(key, 0)
        for key, each in effects.parameters.items()
        if key in REQUIRED_KEYS
    )
    error = effects.encoder_errors.get("load")
    is_an_encoders = error is None or abs(error.trend()[0]) <= 1.5 * largest_slope_error(error.span)
    rises = slope_range(effects.plant.asymmetry, effects.plant.hardening)[0] >= LEAST_SLOPE
    return is_determined and is_an_encoders and rises and effects.fit_error < _LARGEST_ERROR


def _ratio_warnings(effects: Effects) -> Iterator[str]:
    if abs(slope := effects.ratio_like_error) > _NOTICEABLE_SLOPE:
        ratio = effects.plant.gear_ratio / (1 + slope)
        yield (
            f"over these {effects.load_travel:.2g} rad the load's encoder seems to err by "
            f"{slope:+.2%} of its motion. A gear ratio of {ratio:.4g} would look the same, so "
            "check that the ratio is exact"
        )


def identification_of(
    effects: Effects, records: Sequence[Record], measured: Measured, data_warnings: Sequence[str]
) -> Identification:
    found, plant, warnings = dict(effects.parameters), effects.plant, list(data_warnings)
    found.pop("current_lag", None)
    extras = {
        key: each
        for key, each in found.items()
        if key not in FREQUENCIES and (key not in PARAMETERS or PARAMETERS[key].effect)
    }
    if extras.keys() & {"hardening", "asymmetry", "hysteresis"}:
        extras["spring_range"] = Parameter(plant.spring_range, 0.0)
    unseen = dict.fromkeys(("load_inertia", "load_damping"), Parameter(math.nan, math.nan))
    found = unseen | found | extras
    found = {key: found[key] for key in (*ACTUATOR_KEYS, *FREQUENCIES) if key in found}
    warnings += misfit_warnings(effects.residual_ratio, effects.fit_error, effects.validation_error)
    warnings += _ratio_warnings(effects)
    if "hysteresis" in extras and not effects.shows_whole_loop:
        warnings.append(
            f"the spring has hysteresis, and was deflected by at most {plant.spring_range:.2g}. A "
            "larger motion will show a wider loop, a softer spring and a lower resonance: add "
            f"{PARAMETERS['hysteresis'].remedy}"
        )
    speed = math.tau * resonances(plant).resonance_hz
    torque = min(float(np.std(each.torque)) for each in records if each.torque is not None)
    scales = Scales(torque, math.nan, speed, *[math.nan] * 5)
    locked_only = "load_inertia" not in effects.parameters
    mark_undetermined(found, plant, scales, locked_only, warnings)
    frequencies = {key: found.pop(key) for key in FREQUENCIES}
    return Identification(
        parameters=found,
        frequencies=frequencies,
        extras=extras,
        torque_reference="commanded",
        plant=plant,
        current_lag=plant.current_lag,
        residual_ratio=effects.residual_ratio,
        fit_error=effects.fit_error,
        validation_error=effects.validation_error,
        measured=measured,
        warnings=tuple(warnings),
        data_warnings=tuple(data_warnings),
        effects=effects,
    )
