"""A frequency response as JSON, as text, and in the decibels and degrees of a Bode plot."""

from dataclasses import asdict
from typing import Any

import numpy as np

from seadaq.analysis.frf.result import Frf
from seadaq.analysis.measurement import Measurement
from seadaq.arrays import Complexes, Floats
from seadaq.views.text.static import measurement_text

_TABLE_ROWS = 16


def frf_json(frf: Frf) -> dict[str, Any]:
    return {
        "frequency": frf.frequency,
        "real": frf.response.real,
        "imag": frf.response.imag,
        "std": frf.std,
        "coherence": frf.coherence,
        "method": frf.method,
        "resonance_hz": frf.resonance_hz,
        "antiresonance_hz": frf.antiresonance_hz,
        "bandwidth_hz": frf.bandwidth_hz,
        "bandwidth": frf.bandwidth and frf.bandwidth.as_json(),
        "harmonics_removed": frf.harmonics_removed,
        "distortion": frf.distortion and asdict(frf.distortion),
    }


def describe_frf(frf: Frf, title: str) -> str:
    frequency = frf.frequency
    lines = [
        f"{title}: {len(frequency)} frequencies from {frequency[0]:.4g} to {frequency[-1]:.4g} Hz "
        f"(method: {frf.method})",
        f"{'Hz':>9} {'dB':>8} {'degrees':>8} {'std':>8} {'coherence':>10}",
    ]
    shown = np.searchsorted(frequency, np.geomspace(frequency[0], frequency[-1], _TABLE_ROWS))
    for line in np.unique(np.minimum(shown, len(frequency) - 1)):
        magnitude = max(float(abs(frf.response[line])), 1e-300)
        lines.append(
            f"{frequency[line]:9.4g} {20 * np.log10(magnitude):8.2f} "
            f"{np.degrees(np.angle(frf.response[line])):8.1f} "
            f"{min(frf.std[line] / magnitude, 9.99):8.2%} {frf.coherence[line]:10.3f}"
        )
    return "\n".join([*lines, *(f"{label}: {value}" for label, value in frf_rows(frf))])


def frf_rows(frf: Frf) -> list[tuple[str, str]]:
    peak, notch = frf.resonance_hz, frf.antiresonance_hz
    rows = [("resonance", "none in this band" if peak is None else f"{peak:.4g} Hz")]
    if notch is not None:
        rows.append(("antiresonance", f"{notch:.4g} Hz"))
    if frf.modes_below < frf.frequency[-1]:
        rows.append((f"above {frf.modes_below:.3g} Hz", "steps cannot tell a mode from a harmonic"))
    if found := frf.bandwidth:
        hertz = measurement_text(Measurement(found.bandwidth_hz, "Hz", found.bandwidth_interval))
        gain = f"{found.gain:.3g}" + " at the lowest frequencies" * (frf.static_gain is None)
        rows.append(("bandwidth", f"{found.outside or hertz}, 3 dB below a gain of {gain}"))
    elif frf.role == "plant in a loop":
        remedy = "take excitation as the input, and load_cell or spring_torque as the output"
        rows.append(("bandwidth", f"this is the plant alone. For the controller's, {remedy}"))
    if frf.harmonics_removed >= 0.001:
        rows.append(
            ("harmonic distortion, removed", f"{frf.harmonics_removed:.1%} of the response")
        )
    if (distortion := frf.distortion) is not None:
        fractions = {
            "noise": distortion.noise_ratio,
            "odd distortion": distortion.odd_ratio,
            "even distortion": distortion.even_ratio,
        }
        shares = (f"{name} {value:.2%}" for name, value in fractions.items() if value is not None)
        rows.append(("as a fraction of the response", ", ".join(shares)))
    return rows


def decibels(values: Floats | Complexes) -> Floats:
    return np.asarray(20 * np.log10(np.maximum(np.abs(values), 1e-20)), dtype=np.float64)


def unwrapped_degrees(response: Complexes, clear: Any) -> Floats:
    """Unwraps along the frequencies marked `clear` only, so that noise cannot add whole turns."""
    phase = np.angle(response)
    if np.count_nonzero(clear) > 1:
        guide = np.interp(np.arange(len(phase)), np.flatnonzero(clear), np.unwrap(phase[clear]))
        guide -= 2 * np.pi * (guide[0] > 0.75 * np.pi)
        phase += 2 * np.pi * np.round((guide - phase) / (2 * np.pi))
    return np.asarray(np.degrees(phase), dtype=np.float64)
