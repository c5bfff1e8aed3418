"""The results of cyclic work and of the output impedance, as text and as JSON."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from seadaq.analysis.motion.cycles import PHASES, Cycles
from seadaq.analysis.motion.impedance import Impedance
from seadaq.model.stable_region import StableRegion
from seadaq.views.text.static import aligned, quantity

FIGURE_HEADER = ("Per cycle", "Mean", "Standard deviation", "Drift over the run, with 95% interval")
# The label and the unit of each figure.
FIGURES = {
    "duration": ("duration", "s"),
    "rms_error": ("RMS error", "{spring_torque}"),
    "mean_error": ("mean error", "{spring_torque}"),
    "output_work": ("work at the output", "J"),
    "motor_work": ("work of the motor", "J"),
    "rms_motor_torque": ("RMS motor torque", "Nm"),
    "i2t": ("I²t", "Nm²·s"),
    "heat": ("heat in the winding", "J"),
    "temperature": ("temperature", "°C"),
}
_LISTED_STIFFNESSES = 5


def tracking_text(cycles: Cycles, unit: str) -> str:
    """The share of the peak is left out where next to nothing is requested."""
    share = cycles.rms_error / cycles.peak_request if cycles.peak_request else math.inf
    of_peak = f", {share:.2%} of the peak" if share < 1 else ""
    return f"{quantity(cycles.rms_error, unit, digits=3)} RMS{of_peak}"


def cycle_facts(cycles: Cycles, units: Mapping[str, str]) -> list[tuple[str, str]]:
    unit = units["spring_torque"]
    facts = [("cycles", f"{cycles.count}, by {cycles.defined_by}"), ("sensor", cycles.signal)]
    if error := cycles.by_phase.get("error"):
        worst = int(np.abs(error.mean).argmax())
        size = quantity(float(error.mean[worst]), unit, digits=3)
        facts += [
            ("error", tracking_text(cycles, unit)),
            ("largest mean error", f"{size}, at {worst / PHASES:.0%} of the cycle"),
        ]
    spread = float(np.sqrt(np.mean(cycles.by_phase["torque"].std ** 2)))
    return [*facts, ("spread over cycles", f"{quantity(spread, unit, digits=3)} RMS")]


def figure_rows(cycles: Cycles, units: Mapping[str, str]) -> list[tuple[str, str, str, str]]:
    rows = []
    for key, (label, unit) in FIGURES.items():
        if (values := cycles.per_cycle.get(key)) is not None:
            drift, std = cycles.drift(key), _rounded(values.std(ddof=1))
            change = (
                f"{_rounded(drift.change):+.2g} ± {_rounded(drift.margin):.2g}" if drift else ""
            )
            rows.append(
                (f"{label}, {unit.format_map(units)}", f"{values.mean():.4g}", f"{std:.2g}", change)
            )
    return rows


def describe_cycles(cycles: Cycles, units: Mapping[str, str]) -> str:
    header = ("per cycle", "mean", "std", "drift over the run")
    rows = [header, *figure_rows(cycles, units)]
    has_drift = bool(rows[1][3])
    lines = [
        f"{label:<25}{mean:<11}{std:<11}{drift * has_drift}" for label, mean, std, drift in rows
    ]
    return "\n".join([aligned(cycle_facts(cycles, units)), "", *map(str.rstrip, lines)])


def cycles_json(cycles: Cycles) -> dict[str, Any]:
    figures = {key: values for key, values in cycles.per_cycle.items() if key != "start"}
    drifts = {key: cycles.drift(key) for key in figures}
    return {
        "count": cycles.count,
        "defined_by": cycles.defined_by,
        "signal": cycles.signal,
        "rms_error": cycles.rms_error,
        "peak_request": cycles.peak_request,
        "mean": {key: values.mean() for key, values in figures.items()},
        "std": {key: values.std(ddof=1) for key, values in figures.items()},
        "drift": {key: drift and drift._asdict() for key, drift in drifts.items()},
        "by_phase": {key: each._asdict() for key, each in cycles.by_phase.items()},
        "per_cycle": cycles.per_cycle,
    }


def impedance_json(found: Impedance) -> dict[str, Any]:
    return {
        "signal": found.signal,
        "frequency": found.frequency,
        "magnitude": np.abs(found.impedance),
        "phase_deg": np.angle(found.impedance, deg=True),
        "stiffness": found.stiffness,
        "damping": found.impedance.real,
        "std": found.std,
        "coherence": found.coherence,
    }


def impedance_units(units: Mapping[str, str]) -> tuple[str, str]:
    """Of a stiffness, and of a damping or an impedance."""
    return units["impedance_stiffness"], units["impedance_damping"]


def region_rows(region: StableRegion) -> list[tuple[str, str, str]]:
    """A stiffness, and the least and the most damping with it."""
    listed = np.linspace(0, region.stiffness[-1], _LISTED_STIFFNESSES)
    least, most = (np.interp(listed, region.stiffness, each) for each in region.edges[1:])
    return [
        (f"{k:.3g}", f"{a:.3g}", f"{b:.3g}") for k, a, b in zip(listed, least, most, strict=True)
    ]


def _rounded(value: float) -> float:
    """Without the rounding errors of a figure that is constant."""
    return round(float(value), 9) + 0.0
