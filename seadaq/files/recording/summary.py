"""A summary of a recording, computed in constant memory."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

from seadaq.bench.signals import Flag
from seadaq.files.recording.scan import RecordingScan

_NOT_MEASUREMENTS = ("tick", "time", "host_time", "flags", "lost")
_SETUP_EVENTS = ("setup", "experiment_start")


def summarise_recording(path: Path) -> tuple[dict[str, Any], list[str]]:
    """The summary, ready for JSON, and the warnings."""
    scan = RecordingScan(path)
    names = [name for name, _ in scan.start["dtype"] if name not in _NOT_MEASUREMENTS]
    lowest, highest = np.full((2, len(names)), np.nan)
    flagged = dict.fromkeys((Flag.LATE, Flag.SATURATED), 0)
    for rows in scan.groups():
        lowest = np.fmin(lowest, [np.fmin.reduce(rows[name]) for name in names])
        highest = np.fmax(highest, [np.fmax.reduce(rows[name]) for name in names])
        for flag in flagged if "flags" in (rows.dtype.names or ()) else ():
            flagged[flag] += int(np.count_nonzero(rows["flags"] & flag))
    bench, units, started = scan.setup.get("bench") or {}, scan.units, scan.start.get("host_time")
    summary = {
        "format": scan.start["format"],
        "parts": scan.paths,
        "name": bench.get("name"),
        "simulated": scan.setup.get("simulated"),
        "versions": scan.setup.get("versions"),
        "started": started and datetime.fromtimestamp(started, UTC).isoformat(timespec="seconds"),
        "experiment": scan.experiment.get("experiment"),
        "definition": scan.experiment.get("definition"),
        "outcome": scan.outcome,
        "intact": scan.intact,
        "rate": bench.get("device", {}).get("rate"),
        "duration": scan.duration,
        "rows": scan.rows,
        "lost": scan.lost,
        "late": flagged[Flag.LATE],
        "saturated": flagged[Flag.SATURATED],
        "signals": {
            name: {"unit": units.get(name, ""), "min": low, "max": high}
            for name, low, high in zip(names, lowest, highest, strict=True)
            if not np.isnan(low)
        },
        "events": [event for event in scan.events if event["kind"] not in _SETUP_EVENTS],
    }
    return summary, scan.warnings
