"""Random flawed joints of every type and size, of which the bench file knows next to nothing."""

import math

from tests.support.draws import draws

TYPES = ("fsea", "rfsea", "tfsea")


def unknown_joint(seed):
    """Its stiffness is given up to twice off. Each effect is absent one time in five."""
    random, between, perhaps = draws(seed)
    kind, peak = TYPES[seed % 3], between(0.5, 300)
    ratio = max(round(between(0.8, 300)), 2 if kind == "tfsea" else 1)
    alpha = {"fsea": 1, "rfsea": ratio, "tfsea": ratio / max(ratio - 1, 1)}[kind]
    beta, deflection = alpha / ratio, between(0.1, 0.35)
    stiffness, locked = peak / alpha / deflection, math.tau * between(4, 15)
    swinging = stiffness / locked**2
    housing = 0.0 if kind == "fsea" else between(0.05, 0.5)
    rotor, command = (1 - housing) * swinging * beta**2, peak / ratio / 0.85
    load = swinging * alpha**2 * between(0.2, 3)
    resonance = math.sqrt(stiffness / swinging + alpha**2 * stiffness / load)
    friction = command * between(0.008, 0.06)
    ends = [-between(0.5, 1.5), between(0.5, 1.5)]
    truth = {
        "stiffness": stiffness,
        "motor_inertia": rotor,
        "load_inertia": load,
        "spring_inertia": housing * swinging,
        "motor_damping": rotor * locked * between(0.03, 0.2),
        "load_damping": load * locked * between(0.002, 0.02),
        "spring_damping": stiffness / resonance * between(0.02, 0.08),
        "motor_friction": friction,
        "efficiency": [between(0.75, 0.95), 0, -between(0.01, 0.06) / command**2],
        "current_lag": between(3e-4, 1.2e-3),
        "gravity_torque": peak * perhaps(0.02, 0.1),
        "backlash": math.radians(perhaps(0.1, 1)) / alpha,
        "play_offset": random.uniform(-1, 1),
        "spring_range": deflection,
        "hardening": perhaps(0.05, 0.3),
        "asymmetry": perhaps(0.02, 0.1) * random.choice([-1, 1]).item(),
        "hysteresis": peak / alpha * perhaps(0.01, 0.08),
        "hysteresis_deflection": deflection * between(0.05, 0.15),
        "gear_friction": perhaps(0.05, 0.15),
        "back_emf_share": perhaps(0.1, 0.3),
        "motor_encoder_error": [math.radians(perhaps(0.1, high)) for high in (0.8, 0.3)],
        "load_encoder_error": [math.radians(perhaps(0.1, high)) for high in (0.8, 0.3)],
        "encoder_skew": perhaps(3e-4, 2e-3) * random.choice([-1, 1]).item(),
        "encoder_noise": between(0.3, 0.7),
        "load_cell_noise": peak * between(3e-4, 2e-3),
        "breakaway": between(0.1, 0.6),
        "breakaway_speed": between(0.3, 3),
        "cogging": friction * between(0.1, 0.6),
        "heating": between(0.01, 0.05),
        "hard_stops": [0.95 * end for end in ends],
        "mode_hz": resonance / math.tau * between(5, 12),
        "mode_share": between(0.1, 0.4),
        "fixture_stiffness": alpha**2 * stiffness * between(15, 100),
        "load_cell_drift": peak * random.uniform(-1e-4, 1e-4),
        "load_cell_range": peak * between(0.9, 2),
        "seed": seed,
    }
    encoder = {"counts_per_turn": 16384, "wraps_at": 16384}
    # The two large angles of an RFSEA could not resolve its deflection.
    has_spring_encoder = kind == "rfsea" or random.random() < 0.2
    return {
        "device": {"delay_ticks": 2, "watchdog": 0.1},
        "actuator": {"type": kind, "gear_ratio": ratio, "stiffness": stiffness * between(0.5, 2)},
        "encoders": {"motor": encoder, "spring" if has_spring_encoder else "load": encoder},
        "limits": {
            "motor_torque": command * between(0.9, 1.5),
            "deflection": deflection * between(1.1, 1.6),
            "travel": ends,
            "motor_speed": min(2500, max(30 * ratio, 60)),
        },
        "sim": truth,
    }
