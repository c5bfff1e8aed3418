"""The sections on the recordings themselves."""

import hashlib
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import Any

import numpy as np
import tomlkit

from seadaq.analysis.findings import Findings
from seadaq.bench.signals import Flag
from seadaq.files.recording.load import Recording, Recordings
from seadaq.version import __version__
from seadaq.views.datasheet.blocks import Block, HtmlTable, Listing, Paragraph, Plot
from seadaq.views.datasheet.plots import plot_signals
from seadaq.views.text.findings import amplitude_of
from seadaq.views.text.static import quantity

_COUNTED_FLAGS = {
    "Late": Flag.LATE,
    "At the limit": Flag.SATURATED,
    "Past the calibration": Flag.BEYOND_RANGE,
}
_SETUP_FILES = {"bench_text": "Bench file", "calibration_text": "Calibration that was used"}
_MAX_PLOTS = 8


def started(recording: Recording) -> str:
    return f"{datetime.fromtimestamp(recording.started, UTC):%Y-%m-%d %H:%M} UTC"


def other_recordings(findings: Findings, recordings: Recordings) -> Iterator[Block]:
    """Plots of the recordings that no other section shows."""
    drawn = {findings.spring_source} if findings.spring else set()
    drawn |= {*findings.responses, *findings.trackings, *findings.steps, *findings.renderings}
    drawn |= {*findings.transparencies, *findings.cycles, *findings.impedances}
    others = [name for name in recordings if name not in drawn and len(recordings[name])]
    for name in others[:_MAX_PLOTS]:
        faults = [event for event in recordings[name].events if event["kind"] == "fault"]
        cause = f", with the fault: {faults[0].get('message')}" if faults else ""
        yield Plot(plot_signals(recordings[name]), f"{name}: its signals{cause}", name)
    if others[_MAX_PLOTS:]:
        yield Paragraph(f"Not drawn: {', '.join(others[_MAX_PLOTS:])}.")


def timing(findings: Findings, recordings: Recordings) -> Iterator[Block]:
    rows = []
    for name, recording in recordings.items():
        ends = [event for event in recording.events if event["kind"] == "experiment_end"]
        statistics = (ends[0].get("timing") if ends else None) or {}
        flags = recording.rows["flags"]
        flagged = (np.count_nonzero(flags & flag) for flag in _COUNTED_FLAGS.values())
        counts = (recording.bench.device.rate, len(recording), recording.lost, *flagged)
        cells = [*(f"{count:,.0f}" for count in counts), str(statistics.get("bad_frames", ""))]
        latencies = [_latency(statistics, quantile) for quantile in (0.5, 0.99, 1)]
        rows.append([name, *cells, *latencies])
    counts_labels = ("Rate, Hz", "Rows", "Lost", *_COUNTED_FLAGS, "Bad frames")
    yield HtmlTable(rows, ("Recording", *counts_labels, "Median", "99%", "Longest"))
    yield Paragraph(
        "The last three columns give the time from reading a sample to sending its command."
    )
    devices = [recording.setup.get("device") for recording in recordings.values()]
    if any(isinstance(device, dict) and device.get("lockstep") for device in devices):
        yield Paragraph(
            "In lockstep the simulator waits for each command, so none can be late and this table "
            "says nothing about real-time behaviour."
        )


def _latency(statistics: Mapping[str, Any], quantile: float) -> str:
    """A quantile, as the upper edge of its bin in the histogram. The last bin has no upper edge."""
    edges = statistics.get("latency_edges")
    total = np.cumsum(statistics.get("latency_counts") or [0])
    if not edges or not total[-1]:
        return ""
    index = int(np.searchsorted(total, quantile * total[-1]))
    if index >= len(edges) - 1:
        return f"> {edges[-2] * 1e6:,.0f} µs"
    return f"≤ {edges[index] * 1e6:,.0f} µs"


def provenance(findings: Findings, recordings: Recordings) -> Iterator[Block]:
    rows = []
    for recording in recordings.values():
        experiment = recording.experiment
        played = f"{experiment.kind}, {experiment.fixture}" if experiment else "none"
        with recording.path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()[:12]
        outcome, size = recording.outcome or "cut short", amplitude_of(recording)
        rows.append((recording.path.name, played, size, started(recording), outcome, digest))
    yield HtmlTable(rows, ("File", "Experiment", "Amplitude", "Started", "Outcome", "SHA-256"))
    if notes := [(name, each.note) for name, each in recordings.items() if each.note]:
        yield HtmlTable(notes, ("Recording", "Note"))
    setups = [recording.setup for recording in recordings.values()]
    fields = [("analysed by", f"seadaq {__version__}")]
    for label, key in (("recorded with", "versions"), ("device", "device")):
        texts = dict.fromkeys(_listed(setup.get(key)) for setup in setups)
        fields += [(label, text) for text in texts if text]
    yield HtmlTable(fields)
    loops = (recording.bench.torque_loop for recording in recordings.values())
    for loop in dict.fromkeys(loop for loop in loops if loop is not None and not loop.tune):
        gains = tomlkit.dumps({"torque_loop": loop.gains()})
        yield Listing("Torque loop that was used", gains)
    for key, title in _SETUP_FILES.items():
        users: dict[str, list[str]] = {}
        for name, recording in recordings.items():
            if text := recording.setup.get(key):
                users.setdefault(str(text), []).append(name)
        for text, names in users.items():
            yield Listing(title + f" for {', '.join(names)}" * (len(names) < len(setups)), text)
    if findings.calibration.actuator or findings.calibration.efficiency:
        yield Listing("The resulting calibration.toml", findings.calibration.to_toml())


def _listed(fields: object) -> str:
    if not isinstance(fields, dict):
        return str(fields or "")
    return ", ".join(
        f"{key if '.' in key else key.replace('_', ' ')} {_shown(value)}"
        for key, value in fields.items()
        if value not in (None, {}) and key != "warnings"
    )


def _shown(value: object) -> str:
    if isinstance(value, dict):
        return f"({_listed(value)})"
    return quantity(value) if isinstance(value, float) else str(value)
