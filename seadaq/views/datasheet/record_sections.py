"""The sections on the recordings themselves."""

import hashlib
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import Any

import numpy as np
import tomlkit

from seadaq.analysis.findings import Findings
from seadaq.bench.signals import Flag
from seadaq.files.recording.load import Recording
from seadaq.version import __version__
from seadaq.views.datasheet.actuator_sections import Recordings
from seadaq.views.datasheet.blocks import Block, Listing, Table, Text, plot
from seadaq.views.datasheet.plots import plot_signals
from seadaq.views.text.findings import amplitude_of
from seadaq.views.text.static import quantity

_COUNTED_FLAGS = {
    "Late": Flag.LATE,
    "At the limit": Flag.SATURATED,
    "Past the calibration": Flag.BEYOND_RANGE,
}
_MOST_TRACES = 8


def started(recording: Recording) -> str:
    return f"{datetime.fromtimestamp(recording.started, UTC):%Y-%m-%d %H:%M} UTC"


def other_recordings(findings: Findings, recordings: Recordings) -> Iterator[Block]:
    """Those that no other section draws."""
    drawn = {findings.spring_source} if findings.spring else set()
    drawn |= {*findings.responses, *findings.trackings, *findings.steps, *findings.renderings}
    drawn |= {*findings.transparencies}
    others = [
        name for name, recording in recordings.items() if name not in drawn and len(recording)
    ]
    for name in others[:_MOST_TRACES]:
        faults = [event for event in recordings[name].events if event["kind"] == "fault"]
        cause = f", with the fault: {faults[0].get('message')}" if faults else ""
        yield plot(plot_signals(recordings[name]), f"{name}{cause}")
    if others[_MOST_TRACES:]:
        yield Text(f"Not drawn: {', '.join(others[_MOST_TRACES:])}.")


def timing(findings: Findings, recordings: Recordings) -> Iterator[Block]:
    rows = []
    for name, recording in recordings.items():
        ends = [event for event in recording.events if event["kind"] == "experiment_end"]
        counted = (ends[0].get("timing") if ends else None) or {}
        flags = recording.rows["flags"]
        flagged = (np.count_nonzero(flags & flag) for flag in _COUNTED_FLAGS.values())
        counts = (recording.bench.device.rate, len(recording), recording.lost, *flagged)
        rows.append(
            (
                name,
                *(f"{count:,.0f}" for count in counts),
                str(counted.get("bad_frames", "")),
                *(_latency(counted, share) for share in (0.5, 0.99, 1)),
            )
        )
    counts_labels = ("Rate, Hz", "Rows", "Lost", *_COUNTED_FLAGS, "Bad frames")
    yield Table(rows, ("Recording", *counts_labels, "Median", "99%", "Longest"))
    yield Text("The last three columns give the time from reading a sample to sending its answer.")
    devices = [recording.setup.get("device") for recording in recordings.values()]
    if any(isinstance(device, dict) and device.get("lockstep") for device in devices):
        yield Text(
            "In lockstep the simulator waits for each answer, so no command can be late and this "
            "says nothing about real-time behaviour."
        )


def _latency(counted: Mapping[str, Any], share: float) -> str:
    """Each bin of the histogram ends at its edge, but for the last, which is open."""
    edges, total = counted.get("latency_edges"), np.cumsum(counted.get("latency_counts") or [0])
    if not edges or not total[-1]:
        return ""
    index = int(np.searchsorted(total, share * total[-1]))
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
    yield Table(rows, ("File", "Experiment", "Amplitude", "Started", "Outcome", "SHA-256"))
    setups = [recording.setup for recording in recordings.values()]
    facts = [("analysed by", f"seadaq {__version__}")]
    for label, key in (("recorded with", "versions"), ("device", "device")):
        texts = dict.fromkeys(_listed(setup.get(key)) for setup in setups)
        facts += [(label, text) for text in texts if text]
    yield Table(facts)
    loops = (recording.bench.torque_loop for recording in recordings.values())
    for loop in dict.fromkeys(loop for loop in loops if loop is not None and not loop.tune):
        gains = tomlkit.dumps({"torque_loop": loop.gains()})
        yield Listing("Torque loop in force", gains)
    for title, key in (("Bench file", "bench_text"), ("Calibration in force", "calibration_text")):
        users: dict[str, list[str]] = {}
        for name, recording in recordings.items():
            if text := recording.setup.get(key):
                users.setdefault(str(text), []).append(name)
        for text, names in users.items():
            yield Listing(title + f" for {', '.join(names)}" * (len(names) < len(setups)), text)
    if findings.calibration.actuator or findings.calibration.efficiency:
        yield Listing("The resulting calibration.toml", findings.calibration.to_toml())


def _listed(facts: object) -> str:
    if not isinstance(facts, dict):
        return str(facts or "")
    return ", ".join(
        f"{key.replace('_', ' ')} {quantity(value) if isinstance(value, float) else value}"
        for key, value in facts.items()
        if value is not None and key != "warnings"
    )
