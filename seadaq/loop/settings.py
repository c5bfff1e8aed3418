"""A bench and a controller as the tick's `Settings` struct, in cext/core/state.pxd."""

from seadaq.bench.schema import Bench
from seadaq.loop import sensing, thresholds
from seadaq.loop.control import control_settings
from seadaq.loop.thresholds import Struct


def tick_settings(bench: Bench, controller: str | None = None) -> Struct:
    """Everything that the tick needs. With no `controller` the loop is open."""
    config = None if controller is None else bench.controllers[controller]
    return {
        "timing": thresholds.timing(bench),
        "geometry": sensing.geometry(bench),
        "sensing_identity": hash(bench.sensing),
        "limits": thresholds.limits(bench),
        "gap_bounds": thresholds.gap_bounds(bench),
        "plausibility": thresholds.torque_bounds(bench, has_controller=config is not None),
        "energy_guard": thresholds.energy_guard(bench),
        "zeroing": thresholds.standstill(bench, share=0.002, duration=0.5, timeout=10),
        "settling": thresholds.standstill(bench, share=0.01, duration=0.25, timeout=30),
        "observer": sensing.observer(bench),
        "control": control_settings(bench, config),
    }
