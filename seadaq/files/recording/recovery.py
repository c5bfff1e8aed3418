"""Copying the intact data of a damaged recording to a valid file that other programs can open."""

import math
from pathlib import Path
from typing import BinaryIO

from seadaq.atomic_write import write_file
from seadaq.files.mcap.reader import RowChunk
from seadaq.files.recording.scan import RecordingScan
from seadaq.files.recording.writer import RecordingWriter, unused_path


def recover_recording(path: Path, to: Path | None = None) -> tuple[Path, RecordingScan]:
    """Returns the path of the valid recording, and the scan of `path`, which is not modified.

    An intact recording is not copied unless `to` is given.
    """
    scan = RecordingScan(path)
    if to is None:
        for _ in scan:
            pass
        if scan.intact:
            return path, scan
        to, scan = unused_path(path.parent, f"{path.stem}-recovered"), RecordingScan(path)
    write_file(to, lambda file: _copy(scan, to, file), if_exists="refuse")
    return to, scan


def _copy(scan: RecordingScan, to: Path, file: BinaryIO) -> None:
    writer = RecordingWriter(
        to,
        layout=scan.layout,
        units=scan.units,
        row=scan.start["row"],
        setup=scan.setup,
        experiment=scan.experiment or None,
        started=scan.start.get("host_time"),
        part_bytes=math.inf,  # only a single file can be written atomically
        create=lambda _: file,
    )
    try:
        for item in scan:
            if isinstance(item, RowChunk):
                writer.add_rows(item.rows, item.first)
            else:
                writer.add_event(item)
        if not (scan.intact and scan.complete):
            state = "damaged" if scan.complete else "cut short, so its end is missing"
            message = f"recovered from {scan.path.name}, which was {state}"
            fields = {"row": scan.next_row, "complete": scan.complete, "message": message}
            writer.add_event({"kind": "recovered"} | fields)
        writer.finish(scan.next_row)
    finally:
        writer.abandon()
