"""The frame rate and memory of the window, offscreen, on a 10 kHz stream with 10 s in view.

Another process publishes one chirp after another on the wall clock, so the live Bode plot is
being estimated throughout. A frame counts when Qt paints it.
"""

import json
import multiprocessing
import os
import tempfile
import time

import numpy as np

from benchmarks.chirp import chirp_rows
from benchmarks.memory import resident_mb
from seadaq.daemon.publisher_thread import BATCH_TIME
from seadaq.files.bench import load_bench
from seadaq.stream.publisher import Publisher

RATE = 10_000
SPAN = 10.0
CHIRPS = 9
WARM_UP_CHIRPS = 2
CHIRP_SECONDS = 10.0
BATCH_ROWS = round(RATE * BATCH_TIME)


def publish(stream: str) -> None:
    bench = load_bench(None)
    chirp = bench.experiments["sweep"].model_copy(update={"duration": CHIRP_SECONDS - 0.6})
    device = bench.device.model_copy(update={"rate": RATE, "baud": 12_000_000})
    bench = bench.model_copy(update={"device": device, "experiments": {"sweep": chirp}})
    rows = chirp_rows(bench).copy()
    with Publisher(name="bench", stream=stream, replay=None, rate=RATE, units=bench.units()) as out:
        out.send_event({"kind": "setup", "bench": bench.model_dump()})
        began = time.monotonic()
        for take in range(CHIRPS + 1):
            names = {"experiment": "sweep", "take": take}
            out.send_event(names | {"kind": "experiment_start", "definition": chirp.model_dump()})
            for start in range(0, len(rows), BATCH_ROWS):
                while (wait := began + out.rows_sent / RATE - time.monotonic()) > 0.001:
                    out.serve(wait)
                out.send_rows(rows[start : start + BATCH_ROWS].tobytes())
                if start % (8 * BATCH_ROWS) == 0:
                    progress = {"experiment": "sweep", "progress": start / len(rows)}
                    out.send_status({"state": "armed", "rate": RATE} | progress)
            out.send_event(names | {"kind": "experiment_end", "outcome": "done"})
            rows["time"] += len(rows) / RATE


def measure_window(stream: str) -> dict[str, float]:
    os.environ["QT_QPA_PLATFORM"] = "offscreen"
    from PySide6.QtCore import QEvent, QObject

    from seadaq.views.live.app import open_window, run_window

    painted: list[float] = []

    class PaintCounter(QObject):
        def eventFilter(self, _: QObject, event: QEvent) -> bool:
            if event.type() == QEvent.Type.Paint:
                painted.append(time.monotonic())
            return False

    with open_window(stream, span=SPAN) as window:

        def peak_mb_until(chirps: int) -> float:
            sizes, rows = [], chirps * CHIRP_SECONDS * RATE
            deadline = time.monotonic() + 4 * CHIRP_SECONDS
            run_window(
                window,
                lambda: (
                    sizes.append(resident_mb())
                    or window.source.traces.rows >= rows
                    or time.monotonic() > deadline
                ),
            )
            assert window.source.traces.rows >= rows, "the window has fallen behind the stream"
            return max(sizes)

        peak_mb_until(WARM_UP_CHIRPS)
        window.signal_panels[0].plot.viewport().installEventFilter(counter := PaintCounter())
        began, cpu = time.monotonic(), time.process_time()
        peaks = [peak_mb_until(chirps + 1) for chirps in range(WARM_UP_CHIRPS, CHIRPS)]
        seconds, cpu = time.monotonic() - began, time.process_time() - cpu
        window.signal_panels[0].plot.viewport().removeEventFilter(counter)
        assert window.source.frf is not None
        each_second = np.bincount((np.array(painted) - began).astype(int))[: int(seconds)]
        return {
            "plot_fps": len(painted) / seconds,
            "plot_fps_worst_second": int(each_second.min()),
            "plot_cpu_share": cpu / seconds,
            "plot_memory_mb": max(peaks),
            "plot_memory_growth_mb": peaks[-1] - peaks[0],
            "plot_lost": window.source.lost,
        }


def measure() -> dict[str, float]:
    processes = multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as folder:
        stream = f"ipc://{folder}/stream"
        publisher = processes.Process(target=publish, args=(stream,), daemon=True)
        publisher.start()
        try:
            # A process of its own, so that the memory is the window's alone.
            with processes.Pool(1) as pool:
                return pool.apply(measure_window, (stream,))
        finally:
            publisher.kill()
            publisher.join()


if __name__ == "__main__":
    print(json.dumps(measure(), indent=2))
