"""The feedforward for a torque loop whose feedback is tuned.

On a free load, the feedforward from the load's motion closes a loop of its own. So it is searched
for like a gain, and not simply set to the whole rotor.
"""

import itertools
from dataclasses import replace

import numpy as np

from seadaq.analysis.design.check import check_controller
from seadaq.analysis.design.loop_model import control_laws
from seadaq.analysis.design.pendulum import keeps_swinging
from seadaq.arrays import Floats
from seadaq.bench.schema import Bench
from seadaq.bench.tables.controllers import Controller
from seadaq.model.closed_loop import PlantCase, PlantCases, close_loop, least_damping
from seadaq.model.control_law import ControlLaw
from seadaq.model.tuning import BACKDRIVE_HZ, GOAL_MARGIN, GainEvaluator, Goals

_SHARES = (0.0, 0.2, 0.35, 0.5, 0.6, 0.7, 0.8, 0.85, 0.9)
_STATE_FACTORS = (1.5, 2, 3, 4, 6, 8)  # of the locked resonance
_PREVIEW_FACTOR = 3  # of the bandwidth
_HIGHEST_POLE = 1 / 8  # of the rate
_FRICTION_SHARE = 0.95
# The least damped pole keeps half of its damping ratio, or this much.
_DAMPING_RATIO = 0.02
_MORE_NOISE = 1.03  # the factor on a noise that is at its goal already
_MOTION_HZ = (BACKDRIVE_HZ, 2 * BACKDRIVE_HZ, 3 * BACKDRIVE_HZ)  # a stride and its harmonics
_ATTEMPTS = 8
# A limb that holds the load is a spring with this damping ratio, and one of these resonances.
_LIMB_DAMPING, _LIMB_FACTORS = 0.3, (0.25, 0.5, 1, 2)
_KEYS = ("inertia_feedforward", "damping_feedforward", "state_hz")


def with_feedforward(
    tuned: Bench, evaluator: GainEvaluator, goals: Goals, any_load: PlantCases, bandwidth_hz: float
) -> tuple[Bench, float]:
    """The bench with the best feedforward, and the noise with it if it adds any."""
    highest = _HIGHEST_POLE * tuned.device.rate
    tuned = _with_keys(tuned, {"preview_hz": min(_PREVIEW_FACTOR * bandwidth_hz, highest)})
    # More than the rotor really has would be a negative inertia, or a negative friction.
    if "motor_inertia" not in tuned.uncertainty:
        return tuned, 0.0
    tuned = _with_keys(tuned, {"friction_feedforward": _FRICTION_SHARE})
    poles = np.unique(np.minimum(np.multiply(_STATE_FACTORS, evaluator.resonance_hz), highest))
    points = np.array([*itertools.product(_SHARES, _SHARES, poles)])
    law = _law_with(tuned, points)
    backdrive, noise, sensitivity = _figures(evaluator, law)
    cases = PlantCases([*any_load.cases, *_held(evaluator)], law.rate)
    damping = least_damping(close_loop(cases, law))
    fits = (
        (damping >= np.minimum(damping[0] / 2, _DAMPING_RATIO)).all(axis=-1)
        & (noise <= max(GOAL_MARGIN * goals.noise, _MORE_NOISE * noise[0]))
        & (sensitivity <= GOAL_MARGIN * goals.controller_sensitivity)
        & (backdrive < backdrive[0])
    )
    # Of equally good ones, take the quieter.
    best_first = np.argsort(np.log(backdrive) + np.log(noise) / 2)
    tracking = tuned.tracking_in_motion().controllers
    affected = [name for name, each in tracking.items() if each.load_feedforward]
    for index in best_first[fits[best_first]][::2][:_ATTEMPTS]:
        trial = _with_keys(tuned, dict(zip(_KEYS, points[index], strict=True)))
        is_stable = all(
            check_controller(trial.tracking_in_motion(), name).stable for name in affected
        )
        if is_stable and not keeps_swinging(trial, load_feedforward=1.0):
            return trial, float(noise[index])
    return tuned, 0.0


def _held(evaluator: GainEvaluator) -> list[PlantCase]:
    case, cases = evaluator.cases.cases[0], []
    for speed in np.multiply(_LIMB_FACTORS, 2 * np.pi * evaluator.resonance_hz):
        stiffness, damping = case.plant.load_inertia * speed * np.array([speed, 2 * _LIMB_DAMPING])
        plant = replace(case.plant, load_stiffness=stiffness, load_damping=damping)
        cases.append(replace(case, plant=plant, locked=False))
    return cases


def _with_keys(bench: Bench, keys: dict[str, float]) -> Bench:
    assert bench.torque_loop is not None
    rounded = {key: float(f"{value:.3g}") for key, value in keys.items()}
    return bench.model_copy(update={"torque_loop": bench.torque_loop.model_copy(update=rounded)})


def _law_with(bench: Bench, points: Floats) -> ControlLaw:
    law = control_laws(bench, Controller().tracking_in_motion)[0]
    assert law.gains is not None
    return replace(law, gains=replace(law.gains, **dict(zip(_KEYS, points.T, strict=True))))


def _figures(evaluator: GainEvaluator, law: ControlLaw) -> tuple[Floats, Floats, Floats]:
    """By candidate: the mean back-drive ratio, the noise and the peak sensitivity."""
    frequency, response = evaluator.frequency, law.response(evaluator.frequency)
    distance = 1 - evaluator.cases.fed_back(evaluator.response, response)
    on_motor, on_load, _ = response
    power = np.trapezoid(np.abs(on_load / distance[0]) ** 2, frequency, axis=0)
    count = evaluator.torque_count / law.model.output_stiffness
    noise = count * np.sqrt(power / (6 * law.rate)) / evaluator.full_torque
    at = np.searchsorted(frequency, _MOTION_HZ)
    s, motor = 2j * np.pi * frequency[at, None], law.model.motor
    rotor = (motor.inertia * s + motor.damping) * s * (law.model.alpha / law.model.beta) ** 2
    # What the command gives the rotor, if it turns with the load and so leaves the spring relaxed.
    given = (on_motor + on_load)[at] * np.exp(-s * (law.delay + 0.5 / law.rate))
    backdrive = np.abs((1 - evaluator.cases.cases[0].gain * given / rotor) / distance[0, at])
    return backdrive.mean(axis=0), noise, 1 / np.abs(distance).min(axis=(0, 1))
