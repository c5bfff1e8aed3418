"""The stability of controllers and the predicted peaks of experiments, as text."""

import math
from collections.abc import Sequence

from seadaq.analysis.design.bandwidth import LOWEST_HZ, PredictedBandwidth
from seadaq.analysis.design.check import ControllerCheck
from seadaq.analysis.design.predict import Prediction
from seadaq.views.text.motion import region_rows


def describe_controller(check: ControllerCheck, units: dict[str, str]) -> str:
    if check.free is None or check.locked is None:
        return check.message
    lines = [
        check.message,
        f"  {'':<7}{'weakest pole':>13}{'its damping':>13}{'gain margin':>13}{'phase margin':>14}"
        f"{'peak sensitivity':>18}",
    ]
    lines += [
        f"  {name:<7}{each.frequency_hz:10.3g} Hz{each.damping_ratio:13.3f}"
        f"{_figure(each.gain_margin):>13}{_figure(each.phase_margin_deg, '°'):>14}"
        f"{_figure(each.peak_sensitivity):>18}"
        for name, each in (("free", check.free), ("locked", check.locked))
    ]
    if check.active_band_hz is not None:
        low, high = check.active_band_hz
        lines.append(f"  not passive: it can add energy to the load at {low:.3g} to {high:.3g} Hz")
    elif check.passive:
        lines.append("  passive: it stays stable against any passive load")
    if check.max_stiffness:
        unit = f" {units['spring_torque']}/{units['load_angle']}"
        largest = _figure(check.max_stiffness, unit)
        lines.append(f"  largest stable stiffness: {largest}, with no more damping")
    if check.stable_region:
        labels = (f"stiffness, {units['impedance_stiffness']}", "least damping", "most damping")
        lines.append("  a script can add:")
        lines += [
            f"    {label:<19}" + "".join(f"{cell:>9}" for cell in cells)
            for label, *cells in zip(labels, *region_rows(check.stable_region), strict=True)
        ]
    return "\n".join(lines)


def describe_bandwidths(bandwidths: Sequence[PredictedBandwidth], unit: str) -> str:
    each = (
        f"{f'{one.bandwidth_hz:.3g}' if one.bandwidth_hz else f'below {LOWEST_HZ:g}'} Hz "
        f"at {one.amplitude:g} {unit}"
        for one in bandwidths
    )
    return f"bandwidth in the spring, locked: {', '.join(each)}"


def describe_experiments(predictions: dict[str, Prediction], units: dict[str, str]) -> str:
    width = max(len(name) for name in [*predictions, "predicted peaks"])
    lines = [
        f"{'predicted peaks':<{width}}{'deflection, ' + units['deflection']:>17}"
        f"{'motor, rad/s':>14}{'demand, Nm':>12}{'travel, ' + units['load_angle']:>20}"
    ]
    for name, each in predictions.items():
        travel = " to ".join(_figure(round(end, 6) + 0) for end in each.travel)
        lines.append(
            f"{name:<{width}}{_figure(each.deflection):>17}{_figure(each.motor_speed):>14}"
            f"{each.motor_torque:12.3g}{travel:>20}{'' if each.fits else '  past a limit'}"
        )
    return "\n".join(lines)


def _figure(value: float, unit: str = "") -> str:
    if math.isnan(value):
        return "-"
    return "any" if math.isinf(value) else f"{value:.3g}{unit}"
