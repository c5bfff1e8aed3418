"""Opening a recording into arrays, against the mcap library's reader."""

import json
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
from mcap.reader import make_reader

from benchmarks.chirp import chirp_rows
from seadaq.bench.signals import ROW
from seadaq.files.bench import load_bench
from seadaq.files.recording.load import load_recording
from seadaq.files.recording.writer import RecordingWriter

ROUNDS = 5


def write_chirp(path: Path) -> None:
    """Two minutes of the built-in bench's chirp at 1 kHz, in the recorder's chunks of 0.1 s."""
    bench = load_bench(None)
    setup = {"kind": "setup", "bench": bench.model_dump()}
    writer = RecordingWriter(path, layout=ROW, units=bench.units(), row=0, setup=setup)
    writer.add_rows(chirp_rows(bench, repeat=6), 0)
    writer.finish()


def read_with_seadaq(path: Path) -> np.ndarray:
    return load_recording(path).rows


def read_with_mcap(path: Path) -> np.ndarray:
    """The library at its best: in file order, with no CRC checks and no CDR decoder."""
    with path.open("rb") as file:
        messages = make_reader(file).iter_messages("/samples", log_time_order=False)
        return np.frombuffer(b"".join([message.data[4:] for _, _, message in messages]), ROW)


def measure() -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "chirp.mcap"
        write_chirp(path)
        assert read_with_seadaq(path).tobytes() == read_with_mcap(path).tobytes()
        rows = len(read_with_seadaq(path))
        times: dict[object, list[float]] = {read_with_seadaq: [], read_with_mcap: []}
        for _ in range(ROUNDS):
            for read in (read_with_seadaq, read_with_mcap):
                began = time.perf_counter()
                read(path)
                times[read].append(time.perf_counter() - began)
        ours, theirs = (1e6 * statistics.median(each) / rows for each in times.values())
        return {
            "read_speedup": theirs / ours,
            "read_us_per_row": ours,
            "read_mcap_us_per_row": theirs,
            "recording_bytes_per_row": path.stat().st_size / rows,
        }


if __name__ == "__main__":
    print(json.dumps(measure(), indent=2))
