"""A bench and a controller as the tick's `Settings` struct, in cext/core/state.pxd."""

from seadaq._cext.core import PLACES
from seadaq.bench.schema import Bench
from seadaq.loop import thresholds
from seadaq.loop.control import control_settings
from seadaq.loop.thresholds import Struct

# Motor angle, load angle and deflection for one unit of each encoder, the other being still.
_OUTPUTS = ("to_motor", "to_load", "to_deflection")


def tick_settings(bench: Bench, controller: str | None = None) -> Struct:
    """Everything that the tick needs. With no `controller` the loop is open."""
    config = None if controller is None else bench.controllers[controller]
    return {
        "timing": thresholds.timing(bench),
        "geometry": _geometry(bench),
        "limits": thresholds.limits(bench),
        "gap_bounds": thresholds.gap_bounds(bench),
        "plausibility": thresholds.torque_bounds(bench, has_controller=config is not None),
        "energy_guard": thresholds.energy_guard(bench),
        "zeroing": thresholds.standstill(bench, share=0.002, duration=0.5, timeout=10),
        "settling": thresholds.standstill(bench, share=0.01, duration=0.25, timeout=30),
        "observer": _observer(bench),
        "control": control_settings(bench, config),
    }


def _geometry(bench: Bench) -> Struct:
    alpha, beta = bench.actuator.gearing
    fitted, per_count = bench.encoders.fitted, thresholds.deflections_per_count(bench)
    factors: dict[tuple[str, ...], tuple[tuple[float, ...], ...]] = {
        ("motor", "load"): ((1, 0, beta), (0, 1, -alpha)),
        ("motor", "spring"): ((1, beta / alpha, 0), (0, -1 / alpha, 1)),
        ("load", "spring"): ((alpha / beta, 1, 0), (1 / beta, 0, 1)),
    }
    encoders = [
        {
            "place": PLACES[place],
            "wraps_at": 2**32 if bench.counts_turns(encoder) else encoder.wraps_at,
            "step": encoder.sign * encoder.step,
            "deflection_per_count": per_count[index],
            **dict(zip(_OUTPUTS, factors[tuple(fitted)][index], strict=True)),
        }
        for index, (place, encoder) in enumerate(fitted.items())
    ]
    return {
        "encoders": encoders,
        "output_stiffness": alpha * bench.physical_actuator.stiffness,
        "velocity_hz": bench.velocity_hz,
        # The guards have their own filter, so that no setting of the user's can hide a runaway.
        "guard_velocity_hz": max(bench.velocity_hz, 50),
    }


def _observer(bench: Bench) -> Struct:
    actuator = bench.physical_actuator
    alpha, beta = actuator.gearing
    return {
        "filter_hz": bench.filters.external_torque_hz or 0.02 * bench.device.rate,
        "momentum_of_load": (actuator.load_inertia or 0) + alpha**2 * actuator.spring_inertia,
        "momentum_of_motor": -alpha * beta * actuator.spring_inertia,
        "drag_of_load": actuator.load_damping + alpha**2 * actuator.spring_damping,
        "drag_of_motor": -alpha * beta * actuator.spring_damping,
    }
