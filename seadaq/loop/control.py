"""A controller as the structs in cext/control."""

import math

import numpy as np

from seadaq._cext.core import EFFICIENCY_DEGREE, EFFICIENCY_SEGMENTS, ELEMENTS
from seadaq.bench.schema import Bench
from seadaq.bench.tables import controllers
from seadaq.bench.tables.controllers import Controller
from seadaq.errors import InputError
from seadaq.loop.thresholds import Struct
from seadaq.model.control_law import inverse_plant
from seadaq.model.efficiency import delivered_torque


def control_settings(bench: Bench, controller: Controller | None) -> Struct:
    actuator = bench.physical_actuator
    return {
        "closed_loop": controller is not None,
        "gear_ratio": actuator.ratio,
        "output_stiffness": actuator.gearing[0] * actuator.stiffness,
        "fade_time": bench.fade_time,
        "efficiency": _efficiency(bench),
        "torque_loop": _torque_loop(bench, controller is not None),
        "model": _virtual_model(bench, controller or Controller()),
    }


def _efficiency(bench: Bench) -> Struct:
    config = bench.efficiency
    coefficients, limit = list(config.coefficients) if config else [1.0], math.inf
    lowest, highest, density = -math.inf, math.inf, 0.0
    inverse = np.zeros(2 * EFFICIENCY_SEGMENTS + 2)
    if config and config.range:
        limit, commands = config.range, np.linspace(-config.range, config.range, 4097)
        torques = delivered_torque(coefficients, commands)
        lowest, highest = torques[0], torques[-1]
        density = EFFICIENCY_SEGMENTS / max(highest, -lowest)
        knots = (np.arange(len(inverse)) - EFFICIENCY_SEGMENTS) / density
        inverse = np.interp(knots, torques, commands)
    return {
        "degree": len(coefficients) if limit < math.inf else 1,
        "coefficients": coefficients + [0.0] * (EFFICIENCY_DEGREE - len(coefficients)),
        "range": limit,
        # A command at the end of the range has been rounded to float32 on the wire.
        "flagged_above": limit * (1 + 1e-6),
        "lowest": lowest,
        "highest": highest,
        "compensates": config is not None and config.apply == "compensate",
        "commands": inverse.tolist(),
        "segments_per_torque": density,
    }


def _torque_loop(bench: Bench, has_controller: bool) -> Struct:
    config, ratio = bench.torque_loop or controllers.TorqueLoop(), bench.actuator.ratio
    estimates = bench.efficiency is not None and bench.efficiency.apply == "estimate"
    inverse = [0.0] * 3
    if config.observer_hz:
        if not bench.actuator.has_model:
            raise InputError(
                "torque_loop.observer_hz needs actuator.motor_inertia and actuator.load_inertia: "
                "give them, name a calibration, or set it to 0"
            )
        inverse = list(inverse_plant(bench.physical_actuator.apparent_plant(), bench.device.rate))
    return config.model_dump() | {
        "enabled": has_controller and bench.torque_loop is not None,
        "per_ratio": 1 / ratio,
        "torque_limit": ratio * bench.limits.motor_torque if estimates else bench.full_torque,
        "derivative_hz": config.derivative_hz or bench.velocity_hz,
        "inverse_plant": inverse,
        "per_friction_speed": 1 / config.friction_speed,
        "per_friction_error": 1 / (config.friction_error or math.inf),
    }


def _virtual_model(bench: Bench, controller: Controller) -> Struct:
    half_tick, full = 0.5 / bench.device.rate, bench.full_torque
    elements = [_element(bench, name, each) for name, each in controller.elements.items()]
    unused = _element(bench, "", controllers.TorqueSource(kind="torque", torque=0))
    return {
        "count": len(elements),
        "per_ratio": 1 / bench.actuator.ratio,
        "half_tick": half_tick,
        "rest_stiffness": sum(
            max(spring.slopes(at)[0] for at in (spring.rest, *spring.stiff_positions(full)))
            for spring in controller.springs
        ),
        "elements": elements + [unused] * (controllers.MAX_ELEMENTS - len(elements)),
    }


def _element(bench: Bench, name: str, element: controllers.Element) -> Struct:
    keys, terms = element.model_dump(), element.terms(0.5 / bench.device.rate)
    if isinstance(element, controllers.Gravity):
        keys["torque"], keys["hangs_at"] = element.weight(bench.physical_actuator)
    return {
        "kind": ELEMENTS[element.kind],
        "identity": hash((name, element.kind, element.at)),
        "at_motor": element.at == "motor",
        "stiffness": keys.get("stiffness", 0),
        "damping": keys.get("damping", 0),
        "rest": keys.get("rest", keys.get("hangs_at", 0)),
        "torque": keys.get("torque", keys.get("max_torque", 0)),
        "term_count": len(terms),
        "terms": [*terms, *[0.0] * (controllers.MAX_SPRING_DEGREE - len(terms))],
    }
