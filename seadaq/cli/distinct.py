"""Loading the files of a command, so that each row counts once."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

from seadaq.analysis.calibration.pooling import copies
from seadaq.files.importers.table import Table, load_table


def load_distinct(files: Sequence[Path]) -> tuple[list[Table], list[str]]:
    """The tables, and a warning for each file that only repeats another."""
    tables = {file: load_table(file) for file in dict.fromkeys(files)}
    recordings = {file: table.recording for file, table in tables.items()}
    repeats = copies({file: each.rows for file, each in recordings.items() if each is not None})
    first_with: dict[bytes, Path] = {}
    for file in (file for file, each in recordings.items() if each is None and len(tables) > 1):
        with file.open("rb") as content:
            digest = hashlib.file_digest(content, "sha256").digest()
        if first_with.setdefault(digest, file) != file:
            repeats[file] = first_with[digest]
    warnings = [f"{copy} repeats the rows of {of}: it was left out" for copy, of in repeats.items()]
    return [table for file, table in tables.items() if file not in repeats], warnings
