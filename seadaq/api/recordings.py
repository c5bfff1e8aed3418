"""Copying a recording, as `seadaq export` and `seadaq recover` do."""

import os
import warnings
from pathlib import Path

from seadaq.files import export
from seadaq.files.recording import recovery


def export_recording(
    path: str | os.PathLike[str],
    to: str | os.PathLike[str],
    *,
    calibration: str | os.PathLike[str] | None = None,
) -> Path:
    """Copy a recording's signals to a .csv, .mat or .parquet file, in SI units, and return `to`.

    With a `calibration` file, the angles and torques are computed again. An earlier file is kept
    under a numbered name. Whatever the recording lacks becomes a Python warning.
    """
    redone = None if calibration is None else Path(calibration)
    scan, _ = export.export_recording(Path(path), Path(to), redone)
    for warning in scan.warnings:
        warnings.warn(warning, stacklevel=2)
    return Path(to)


def recover_recording(
    path: str | os.PathLike[str], to: str | os.PathLike[str] | None = None
) -> Path:
    """Copy the intact data of a damaged recording to a valid one, and return its path.

    The default is NAME-recovered.mcap, or `path` itself if that is intact.
    """
    return recovery.recover_recording(Path(path), None if to is None else Path(to))[0]
