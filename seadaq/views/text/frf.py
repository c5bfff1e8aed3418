"""A frequency response as JSON, as text, and in the decibels and degrees of a Bode plot."""

from dataclasses import asdict
from typing import Any

import numpy as np

from seadaq.analysis.frf.bandwidth import low_pass_bandwidth
from seadaq.analysis.frf.result import Frf
from seadaq.arrays import Complexes, Floats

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
        "bandwidth_hz": low_pass_bandwidth(frf),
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
    peak, notch = frf.resonance_hz, frf.antiresonance_hz
    lines.append("no resonance in this band" if peak is None else f"resonance: {peak:.4g} Hz")
    if notch is not None:
        lines.append(f"antiresonance: {notch:.4g} Hz")
    if frf.modes_below < frequency[-1]:
        lines.append(f"above {frf.modes_below:.3g} Hz, steps cannot tell a mode from a harmonic")
    if (bandwidth := low_pass_bandwidth(frf)) is not None:
        lines.append(f"bandwidth: {bandwidth:.3g} Hz, 3 dB below the lowest frequencies")
    if frf.harmonics_removed >= 0.001:
        lines.append(f"harmonic distortion, removed: {frf.harmonics_removed:.1%} of the response")
    if (distortion := frf.distortion) is not None:
        fractions = {
            "noise": distortion.noise_ratio,
            "odd distortion": distortion.odd_ratio,
            "even distortion": distortion.even_ratio,
        }
        found = (f"{name} {value:.2%}" for name, value in fractions.items() if value is not None)
        lines.append(f"as a fraction of the response: {', '.join(found)}")
    return "\n".join(lines)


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
