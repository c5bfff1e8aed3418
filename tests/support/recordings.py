"""Rows, events and recordings for tests that need no daemon."""

import numpy as np
import tomlkit

from seadaq.bench.signals import ROW, signal_units
from seadaq.files.recording.writer import RecordingWriter
from tests.support.benches import make_bench

EPOCH = 1_700_000_000.0


def make_rows(count, first=0, rate=1000, **signals):
    """Rows whose signals are a fixed function of the tick, unless they are given."""
    rows = np.zeros(count, ROW)
    rows["tick"] = np.arange(first, first + count)
    for number, name in enumerate(ROW.names):
        if ROW[name].kind == "f":
            rows[name] = np.sin(rows["tick"] * 0.01 * number)
    rows["time"] = rows["tick"] / rate
    rows["host_time"] = EPOCH + rows["time"]
    for name, values in signals.items():
        rows[name] = values
    return rows


def make_event(kind, row=0, **fields):
    time = row / 1000
    return {
        "kind": kind,
        "row": row,
        "time": time,
        "host_time": EPOCH + time,
        "message": kind,
    } | fields


def setup_event(bench, row=0):
    return make_event(
        "setup",
        row,
        bench=bench.model_dump(mode="json"),
        bench_text="format = 1\n",
        calibration_text=None,
        versions={"seadaq": "0.1.0"},
        simulated=True,
    )


def start_event(bench, name, row=0, take=1):
    experiment = bench.experiments[name]
    return make_event(
        "experiment_start",
        row,
        experiment=name,
        take=take,
        definition=experiment.model_dump(mode="json"),
        units=bench.units(experiment.excite),
        duration=getattr(experiment, "duration", 1.0),
    )


def end_event(name, row, take=1, outcome="done"):
    return make_event("experiment_end", row, experiment=name, take=take, outcome=outcome, reason="")


def write_recording(path, rows, bench=None, name="sweep", setup=None, **options):
    """The recording of `rows` as the experiment `name` of `bench`."""
    bench = bench or make_bench()
    start = start_event(bench, name) if name else None
    writer = RecordingWriter(
        path,
        layout=rows.dtype,
        units=start["units"] if start else signal_units(),
        row=0,
        setup=setup_event(bench) | (setup or {}),
        experiment=start,
        **options,
    )
    writer.add_rows(rows, 0)
    if name:
        writer.add_event(end_event(name, len(rows)))
    writer.finish()
    return path


def write_with(path, rows, bench, name, outcome="done", *, table=None, day=0, sets=None, **setup):
    """A recording from this `day`, whose bench file is `table`, with a `set` of `sets` halfway."""
    start, rows, half = start_event(bench, name), rows.copy(), len(rows) // 2
    rows["host_time"] = 1.7e9 + 86400 * day + rows["time"]
    setup |= {"bench_text": tomlkit.dumps(table)} if table else {}
    path.parent.mkdir(exist_ok=True)
    writer = RecordingWriter(
        path,
        layout=rows.dtype,
        units=start["units"],
        row=0,
        setup=setup_event(bench) | setup,
        experiment=start,
        started=float(np.min(rows["host_time"])),
    )
    writer.add_rows(rows[:half], 0)
    if sets:
        writer.add_event(make_event("set", half, values=sets))
    writer.add_rows(rows[half:], half)
    writer.add_event(end_event(name, len(rows), outcome=outcome))
    writer.finish()
    return path
