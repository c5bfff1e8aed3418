"""Loading the files of a command without duplicates."""

import filecmp
import itertools
from collections.abc import Sequence
from pathlib import Path

from seadaq.analysis.calibration.pooling import find_copies
from seadaq.files.importers.table import Table, load_table


def load_distinct(files: Sequence[Path]) -> tuple[list[Table], list[str]]:
    """The tables, and a warning for each file that is a copy of another."""
    tables = {file: load_table(file) for file in dict.fromkeys(files)}
    recordings = {file: table.recording for file, table in tables.items()}
    repeats = find_copies(
        {file: each.rows for file, each in recordings.items() if each is not None}
    )
    imported = [file for file, recording in recordings.items() if recording is None]
    for earlier, file in itertools.combinations(imported, 2):
        if file not in repeats and filecmp.cmp(earlier, file, shallow=False):
            repeats[file] = earlier
    warnings = [f"{copy} repeats the rows of {of}: it was left out" for copy, of in repeats.items()]
    return [table for file, table in tables.items() if file not in repeats], warnings
