"""Ten minutes at 10 kHz in closed loop, with the recorder, two subscribers and a stalled one."""

import argparse
import json
import multiprocessing
import sys
import time
from pathlib import Path

import msgpack
import numpy as np
import zmq

from benchmarks import hosts
from benchmarks.compiling import ROOT
from benchmarks.memory import resident_mb
from seadaq.files.recording.scan import RecordingScan, RowChunk

RATE, SECONDS, ECHO_SECONDS, WARM_UP = 10_000, 600, 30, 60
MAX_MB, MAX_GROWTH_MB = 150, 2


def subscriber(context: zmq.Context[zmq.Socket[bytes]], stream: str) -> zmq.Socket[bytes]:
    socket = context.socket(zmq.SUB)
    socket.subscribe(b"samples")
    socket.connect(stream)
    return socket


def rows_missed(stream: str, seconds: float) -> int:
    """By a subscriber that asks for no replay."""
    with zmq.Context() as context, subscriber(context, stream) as socket:
        end, expected, missed = time.monotonic() + seconds, None, 0
        while time.monotonic() < end:
            batch = msgpack.unpackb(socket.recv_multipart()[1])
            missed += 0 if expected is None else batch["first"] - expected
            row_type = np.dtype([tuple(field) for field in batch["dtype"]])
            expected = batch["first"] + len(batch["rows"]) // row_type.itemsize
        return missed


def rows_and_gaps(recording: Path) -> tuple[int, int]:
    """By the device's own ticks."""
    blocks = (item for item in RecordingScan(recording) if isinstance(item, RowChunk))
    ticks = np.concatenate([block.rows["tick"].copy() for block in blocks])
    return len(ticks), int(np.abs(np.diff(ticks) - 1).sum())


def lateness(timing: hosts.Timing) -> dict[str, float]:
    return {
        "late_percent": 100 * float(timing.late.mean()),
        "past_3_ticks_percent": 100 * float((timing.seconds > 3 / RATE).mean()),
    }


def lateness_of_echo() -> dict[str, float]:
    with hosts.echo(RATE) as host:
        return lateness(host.timed(ECHO_SECONDS))


def soak(seconds: float) -> dict[str, float]:
    with (
        multiprocessing.get_context("spawn").Pool(2) as pool,
        zmq.Context() as context,
        hosts.daemon(RATE, seconds=seconds + 2) as host,
        context.socket(zmq.SUB) as stalled,
    ):
        # With no room of its own, it leaves the whole backlog with the daemon.
        stalled.rcvhwm, stalled.linger = 1, 0
        stalled.subscribe(b"")
        stalled.connect(host.stream)
        live = pool.starmap_async(rows_missed, [(host.stream, seconds)] * 2, chunksize=1)
        host.start_timing(seconds)
        began, sizes = time.monotonic(), []
        while time.monotonic() - began < seconds:
            sizes.append(resident_mb(host.process.pid))
            assert not host.recording.done(), host.recording.result()
            time.sleep(1)
        timing = host.finish_timing()
        achieved = seconds * RATE / (time.monotonic() - began)
        recording = host.recording.result()
        assert recording is not None
        rows, gaps = rows_and_gaps(recording)
        return {
            "rate_hz": achieved,
            "rows_recorded": rows,
            "rows_missing_in_recording": gaps + max(round((seconds + 2) * RATE) - rows, 0),
            "rows_lost_by_daemon": host.client.status()["lost"],
            "rows_missed_by_subscribers": sum(live.get()),
            "memory_mb": max(sizes),
            "memory_growth_mb": max(sizes[WARM_UP:]) - sizes[WARM_UP],
            "cpu_share": timing.cpu * RATE,
        } | lateness(timing)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=SECONDS)
    seconds = parser.parse_args().seconds
    if seconds < 1.5 * WARM_UP:
        parser.error(f"give at least {1.5 * WARM_UP:g} s, since the first {WARM_UP} s warm up")
    with hosts.cores_awake():
        before, figures, after = lateness_of_echo(), soak(seconds), lateness_of_echo()
    figures |= {f"echo_{key}": (before[key] + after[key]) / 2 for key in before}
    print(text := json.dumps(figures, indent=2))
    (ROOT / "build/soak.json").write_text(text)
    limits = {key: 0 for key in figures if key.startswith(("rows_miss", "rows_lost"))}
    limits |= {"memory_mb": MAX_MB, "memory_growth_mb": MAX_GROWTH_MB}
    failed = [key for key, limit in limits.items() if figures[key] > limit]
    print(f"failed: {', '.join(failed)}" if failed else "passed")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
