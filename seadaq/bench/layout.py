"""Row layouts (NumPy dtypes) of streams and recordings, which another version may have written."""

import functools
import re
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from seadaq.arrays import Rows
from seadaq.bench.signals import ROW

Layout: TypeAlias = np.dtype[np.void]

MAX_SIGNALS = 1024
ROS_TYPES = {"<i8": "int64", "<f8": "float64", "<i4": "int32", "<u4": "uint32", "<f4": "float32"}


def describe_layout(layout: Layout) -> list[list[str]]:
    return [[name, layout[name].str] for name in layout.names or ()]


def parse_layout(pairs: Any) -> Layout:
    """The layout that `describe_layout` gave; ValueError or TypeError for anything else."""
    return _parse(tuple(map(tuple, pairs)))


@functools.lru_cache(maxsize=4)
def _parse(pairs: tuple[tuple[str, str], ...]) -> Layout:
    valid = all(re.fullmatch(r"[a-z]\w*", name) and kind in ROS_TYPES for name, kind in pairs)
    if not valid or len(pairs) > MAX_SIGNALS or ("time", "<f8") not in pairs:
        raise ValueError("not a row layout")
    return np.dtype(list(pairs))


def join_rows(parts: Sequence[Rows]) -> Rows:
    """Like `np.concatenate`, but many times faster, because it does not copy field by field."""
    layout = parts[0].dtype
    raw = np.dtype(f"V{layout.itemsize}")
    return np.concatenate([part.view(raw) for part in parts]).view(layout)


def with_every_signal(rows: Rows) -> Rows:
    """`rows` with every missing signal added, filled with NaN or 0."""
    present = describe_layout(rows.dtype)
    absent = [pair for pair in describe_layout(ROW) if pair[0] not in (rows.dtype.names or ())]
    if not absent:
        return rows
    widened = np.zeros(len(rows), parse_layout(present + absent))
    widened[[name for name, _ in present]] = rows
    for name, kind in absent:
        widened[name] = np.nan if kind.startswith("<f") else 0
    return widened
