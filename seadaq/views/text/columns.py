"""A table as text."""

import shutil
from collections.abc import Sequence

_WIDTH_WITHOUT_TERMINAL = 160


def in_columns(rows: Sequence[Sequence[str]]) -> str:
    """Columns that do not fit the terminal go into further blocks, each after the first column."""
    room = shutil.get_terminal_size((_WIDTH_WITHOUT_TERMINAL, 0)).columns
    widths = [max(map(len, column)) + 2 for column in zip(*rows, strict=True)]
    blocks = [[0]]
    for index in range(1, len(widths)):
        if len(blocks[-1]) > 1 and sum(widths[each] for each in (*blocks[-1], index)) > room + 2:
            blocks.append([0])
        blocks[-1].append(index)
    return "\n\n".join(
        "\n".join("".join(row[k].ljust(widths[k]) for k in block).rstrip() for row in rows)
        for block in blocks
    )
