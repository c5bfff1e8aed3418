"""The feedforward of `[torque_loop]`, as the struct in cext/control/feedforward.pxd."""

import math

from seadaq.bench.schema import Bench
from seadaq.bench.tables.controllers import Controller, TorqueLoop
from seadaq.loop.thresholds import Struct
from seadaq.model.control_law import ControlLaw, winding_terms
from seadaq.model.state_observer import StateObserver, smoothing

_HANDOVER_HZ = 10.0  # at which the load's feedforward fades in and out
_WEIGHTS = ("load_rotor", "load_friction", "wave_winding", "wave_delay", "wave_friction")


def open_loop_law(bench: Bench) -> ControlLaw:
    """The law that passes its set-point straight to the motor."""
    return ControlLaw(
        model=bench.physical_actuator.apparent_plant().linearised(),
        rate=bench.device.rate,
        velocity_hz=bench.velocity_hz,
        delay=bench.loop_delay,
        skew=bench.deflection_skew,
        alignment_hz=bench.alignment_hz,
    )


def feedforward_settings(bench: Bench, loop: TorqueLoop, controller: Controller) -> Struct:
    actuator, rate = bench.physical_actuator, bench.device.rate
    # The compensation from the measured speed cancels a part of the friction already.
    friction = loop.friction_feedforward * actuator.motor_friction - loop.friction
    gear_friction = loop.friction_feedforward * actuator.gear_friction
    gear_friction -= loop.gear_friction if loop.friction else 0
    settings = dict.fromkeys(_WEIGHTS, [0.0] * 3) | {
        "load_gain": smoothing(loop.state_hz, rate),
        "factor": [c.load_feedforward or 0 for c in (controller, controller.tracking_in_motion)],
        "factor_gain": smoothing(_HANDOVER_HZ, rate),
        "wave_gain": smoothing(loop.preview_hz, rate),
        "wave_steady": 1 - loop.feedforward + loop.kp * (1 - loop.proportional_weight),
        "friction": max(friction, 0) * actuator.ratio,
        "gear_friction": max(gear_friction, 0),
        "preview_time": 0.0,
    }
    if not actuator.has_model:
        return settings
    law, shares = open_loop_law(bench), (loop.inertia_feedforward, loop.damping_feedforward)
    settings["load_rotor"] = law.rotor_weights(loop.state_hz, *shares)
    if not loop.preview_hz:
        return settings
    # Near rest, the friction that is fed forward rises with the speed.
    per_speed = max(friction, 0) * actuator.ratio**2 / loop.friction_speed
    observer, delay = StateObserver(loop.preview_hz, rate), law.delay + 0.5 / rate
    return settings | {
        "load_friction": law.load_weights(loop.state_hz, per_speed, 0.0),
        "wave_winding": observer.weights(*_winding(bench, loop, law, delay)),
        "wave_delay": observer.weights(delay, -(delay**2) / 2),
        "wave_friction": observer.weights(per_speed / law.model.output_stiffness, 0.0),
        "preview_time": observer.lag + delay,
    }


def _winding(bench: Bench, loop: TorqueLoop, law: ControlLaw, delay: float) -> tuple[float, float]:
    """The command for the waveform's first and second derivative, `delay` seconds ahead.

    While the spring follows, the loop's derivative term brakes it, unless its weight is 1.
    """
    on_slope, on_curvature = winding_terms(law.model)
    braking = loop.kd * (1 - loop.derivative_weight)
    derivative_lag = 1 / (math.tau * (loop.derivative_hz or bench.velocity_hz))
    return on_slope + braking, on_curvature - braking * (delay + derivative_lag)
