"""The Bode plot of a measured frequency response."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from seadaq.analysis.frf.distortion import Distortion
from seadaq.analysis.frf.result import Frf
from seadaq.analysis.identify.result import Identification
from seadaq.arrays import Complexes, Floats
from seadaq.model.sampled import sampled_model
from seadaq.views.colours import COLOURS, MEASURED, MODEL, MUTED
from seadaq.views.plots.figure import add_legend, as_label, draw_band, new_figure, plain_log_ticks
from seadaq.views.text.frf import decibels, unwrapped_degrees

# The error is complex, so its component in one direction has 1/√2 of `std`.
_INTERVAL = 1.96 / np.sqrt(2)
_MAX_POINTS = 600


def decimated(frf: Frf) -> Frf:
    """Frequencies that are evenly spaced on a log axis, plus the peak and the notch."""
    kept = np.zeros(len(frf.frequency), dtype=bool)
    even = np.geomspace(frf.frequency[0], frf.frequency[-1], _MAX_POINTS)
    kept[np.minimum(np.searchsorted(frf.frequency, even), len(kept) - 1)] = True
    kept[[np.abs(frf.response).argmax(), np.abs(frf.response).argmin()]] = True
    return frf.select(kept)


def plot_frf(frf: Frf, *, title: str) -> Figure:
    """Magnitude and phase with their 95% band, coherence, and any distortion."""
    heights = [3, 2, 1] if frf.distortion is None else [3, 2, 1, 2.5]
    figure, axes = new_figure(len(heights), sharex=True, height_ratios=heights)
    draw_bode(axes[0], axes[1], frf, model=None)
    if frf.bandwidth and frf.bandwidth_hz:
        axes[0].plot(frf.bandwidth_hz, frf.bandwidth.level_db, "o", color=MODEL, label="−3 dB")
        add_legend(axes[0])
    axes[0].set_title(as_label(title), loc="left")
    axes[2].plot(frf.frequency, frf.coherence, color=MEASURED, linewidth=1)
    axes[2].set(ylabel="coherence", ylim=(-0.05, 1.05))
    if frf.distortion is not None:
        _draw_distortion(axes[3], frf.distortion)
    axes[-1].set_xlabel("frequency (Hz)")
    plain_log_ticks(axes[-1])
    return figure


def plot_identification(found: Identification) -> Figure:
    """The measured responses beside the fitted model's, which here leaves out the friction."""
    measured = found.measured
    model = sampled_model(found.plant, measured.rate, locked=measured.locked)
    dead_time = found.parameters["delay"].value - found.current_lag
    figure, axes = new_figure(2, len(measured.responses), sharex=True, squeeze=False)

    def response(output: str, frequency: Floats) -> Complexes:
        s = 2j * np.pi * frequency
        lag = np.exp(-s * dead_time) / (1 + s * found.current_lag)
        return np.asarray(model.response(frequency, output) * lag)

    for (top, bottom), (output, frf) in zip(axes.T, measured.responses.items(), strict=True):
        draw_bode(top, bottom, frf, partial(response, output))
        top.set_title(f"torque to {output}", loc="left")
        bottom.set_xlabel("frequency (Hz)")
        plain_log_ticks(bottom)
    return figure


def bode_curves(frf: Frf) -> tuple[tuple[Floats, Floats], tuple[tuple[Floats, Floats], ...]]:
    """The magnitude in dB and the phase in degrees, and the 95% limits of each."""
    magnitude = np.maximum(np.abs(frf.response), 1e-300)
    relative_error = _INTERVAL * frf.std / magnitude
    level = decibels(magnitude)
    phase = unwrapped_degrees(frf.response, relative_error < 0.5)
    phase_error = np.degrees(np.arcsin(np.minimum(relative_error, 1)))
    lowest = level + decibels(np.maximum(1 - relative_error, 0.01))
    highest = level + decibels(1 + relative_error)
    return (level, phase), ((lowest, highest), (phase - phase_error, phase + phase_error))


def draw_bode(
    magnitude_axes: Any, phase_axes: Any, frf: Frf, model: Callable[[Floats], Complexes] | None
) -> None:
    """`model` maps frequencies in Hz to the response that is drawn for comparison."""
    (level, phase), bands = bode_curves(frf)
    panels = (magnitude_axes, phase_axes)
    marker = "." if len(level) < 100 else ""
    for panel, values, band in zip(panels, (level, phase), bands, strict=True):
        panel.semilogx(
            frf.frequency, values, color=MEASURED, linewidth=1.3, marker=marker, label="measured"
        )
        limits = panel.get_ylim()
        draw_band(panel, frf.frequency, band, "95% limit", color=MEASURED, alpha=0.2, label="95%")
        panel.set_ylim(limits)
    if model is not None:
        expected = model(frf.frequency)
        expected_phase = np.degrees(np.unwrap(np.angle(expected)))
        expected_phase += 360 * np.round(np.median(phase - expected_phase) / 360)
        for panel, values in zip(panels, (decibels(expected), expected_phase), strict=True):
            panel.plot(frf.frequency, values, "--", color=MODEL, linewidth=1.1, label="model")
            low, high = panel.get_ylim()
            room = (high - low) / 3  # for a peak or notch that friction has flattened
            panel.set_ylim(
                np.clip(values.min(), low - room, low), np.clip(values.max(), high, high + room)
            )
    magnitude_axes.set_ylabel("magnitude (dB)")
    add_legend(magnitude_axes)
    phase_axes.set_ylabel("phase (°)")


def _draw_distortion(panel: Any, distortion: Distortion) -> None:
    labels = {"excited": "response", "odd": "odd distortion", "even": "even distortion"}
    for (kind, label), colour in zip(labels.items(), COLOURS, strict=False):
        if (lines := distortion.kind == kind).any():
            level = decibels(distortion.amplitude[lines])
            panel.plot(distortion.frequency[lines], level, ".", ms=4, color=colour, label=label)
    noise = decibels(distortion.noise)
    panel.plot(distortion.frequency, noise, color=MUTED, linewidth=0.7, label="noise")
    panel.set_ylabel("output (dB)")
    panel.legend(frameon=False, fontsize=8, ncols=4)
