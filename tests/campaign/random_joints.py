"""Random joints of the sizes that people build, with flaws that the fit does not all model."""

import math

import numpy as np

from seadaq.analysis.parameter import Parameter
from seadaq.bench.validation import validate_bench
from seadaq.campaign.results import analyse_recordings
from tests.support.draws import draws
from tests.support.simulated_runs import Run

KEYS = (
    *("stiffness", "motor_inertia", "load_inertia", "gravity_torque", "backlash", "hysteresis"),
    *("motor_damping", "load_damping", "spring_damping", "motor_friction", "gear_friction"),
    "encoder_skew",
)
EXPERIMENTS = ("sweep", "plateaus", "traverse")


def random_joint(seed):
    """A bench file whose guesses are up to 30% off. Each effect is absent one time in five."""
    random, between, perhaps = draws(seed)
    peak, ratio, twist = between(10, 200), round(between(9, 120)), between(0.1, 0.35)
    stiffness, locked = peak / twist, math.tau * between(4, 12)
    rotor = stiffness / locked**2
    load, command = rotor * between(0.25, 2), peak / ratio / 0.85
    resonance = math.sqrt(stiffness / rotor + stiffness / load)
    friction = command * between(0.008, 0.04)
    truth = {
        "stiffness": stiffness,
        "motor_inertia": rotor / ratio**2,
        "load_inertia": load,
        "motor_damping": rotor / ratio**2 * locked * between(0.03, 0.2),
        "load_damping": load * locked * between(0.002, 0.02),
        "spring_damping": stiffness / resonance * between(0.02, 0.08),
    }
    modelled = {
        "motor_friction": friction,
        "efficiency": [between(0.78, 0.95), 0, -between(0.01, 0.06) / command**2],
        "current_lag": between(3e-4, 1.2e-3),
        "gravity_torque": peak * perhaps(0.02, 0.1),
        "hangs_at": random.uniform(-0.1, 0.1),
        "backlash": math.radians(perhaps(0.1, 1)),
        "play_offset": random.uniform(-1, 1),
        "spring_range": twist,
        "hardening": perhaps(0.05, 0.3),
        "asymmetry": perhaps(0.02, 0.1) * random.choice([-1, 1]).item(),
        "hysteresis": peak * perhaps(0.01, 0.1),
        "hysteresis_deflection": twist * between(0.05, 0.15),
        "gear_friction": perhaps(0.05, 0.15),
        "back_emf_share": perhaps(0.1, 0.3),
        "motor_encoder_error": [math.radians(perhaps(0.1, high)) for high in (0.8, 0.3)],
        "load_encoder_error": [math.radians(perhaps(0.1, high)) for high in (0.8, 0.3)],
        "encoder_skew": perhaps(3e-4, 3e-3) * random.choice([-1, 1]).item(),
        "encoder_noise": between(0.3, 0.7),
        "load_cell_noise": peak * between(3e-4, 2e-3),
    }
    not_modelled = {
        "breakaway": between(0.1, 0.6),
        "breakaway_speed": between(0.3, 3),
        "cogging": friction * between(0.1, 0.6),
        "heating": between(0.01, 0.08),
        "hard_stops": [-1.15, 1.15],
        "mode_hz": resonance / math.tau * between(5, 12),
        "mode_share": between(0.1, 0.4),
        "fixture_stiffness": stiffness * between(15, 100),
        "load_cell_drift": peak * random.uniform(-1e-4, 1e-4),
        "load_cell_range": peak * between(0.75, 2),
    }
    encoder = {"counts_per_turn": 16384, "wraps_at": 16384}
    hold = {"kind": "spring", "at": "motor", "stiffness": stiffness / 2}
    drag = {"kind": "damper", "at": "motor", "damping": rotor * locked / 2}
    hertz = resonance / math.tau
    return {
        "device": {"delay_ticks": 2, "watchdog": 0.1},
        "actuator": {"type": "fsea", "gear_ratio": ratio}
        | {key: value * between(0.77, 1.3) for key, value in truth.items()},
        "encoders": {"motor": encoder, "load": encoder},
        "limits": {
            "motor_torque": 1.2 * command,
            "deflection": 1.5 * twist,
            "travel": [-1.3, 1.3],
            "motor_speed": min(2500, 30 * ratio),
        },
        "controllers": {"held": {"elements": {"hold": hold, "drag": drag}}},
        "experiments": {
            "sweep": {
                "kind": "chirp",
                "amplitude": command * between(0.08, 0.14) + 2 * friction,
                "band": [hertz / 4, 4 * hertz],
                "duration": 12,
            },
            "plateaus": {"kind": "staircase", "amplitude": command, "levels": 4, "hold": 1.2},
            "traverse": {
                "kind": "sine",
                "controller": "held",
                "excite": "rest_angle",
                "amplitude": 0.95,
                "frequency": 0.2,
                "duration": 12,
                "fade": 1.5,
            },
        },
        "sim": truth | modelled | not_modelled | {"seed": seed},
    }


def recorded(table, folder):
    run = Run(validate_bench(table, "the joint"), measures_torque=True)
    return run.record(folder, table, *EXPERIMENTS)


def truth_of(table, found):
    """What `found` should be. The spring's shares are referred to the range that it has."""
    sim = table["sim"]
    scale = found.plant.spring_range / sim["spring_range"]
    truth = {key: sim[key] for key in KEYS} | {"delay": sim["current_lag"]}
    truth |= {"hardening": sim["hardening"] * scale**2, "asymmetry": sim["asymmetry"] * scale}
    return {key: value for key, value in truth.items() if value}


def errors_and_margins(table, paths):
    """By key: the error and the half width of the 95% interval, both relative to the truth.

    Also the effects that were found, though the joint lacks them.
    """
    findings = analyse_recordings(paths).findings
    found = findings.model
    if found is None:
        return dict.fromkeys(KEYS, (1.0, 0.0)), set()
    parameters, missed = found.parameters | found.extras, Parameter(0.0, 0.0)
    return {
        key: (each.value / truth - 1, 1.96 * each.std / abs(truth))
        for key, truth in truth_of(table, found).items()
        for each in [parameters.get(key, missed)]
    }, {
        key
        for key in found.extras.keys() - {"hangs_at", "spring_range"}
        if not np.any(table["sim"].get(key, 0))
    }
