"""Reading the channels of a National Instruments TDMS file."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from nptdms import TdmsFile
from nptdms.log import log_manager

from seadaq.arrays import Floats
from seadaq.files.importers.columns import (
    Column,
    array_column,
    check_column_count,
    check_unpacked_size,
    join_groups,
    reading_as,
)
from seadaq.files.importers.units import quantity_of, unit_factor


def read_tdms(path: Path) -> list[Column]:
    log_manager.set_level(logging.ERROR)
    # Given a path, the library would trust an index file beside it.
    with reading_as("TDMS", path), path.open("rb") as file:
        groups = TdmsFile.read_metadata(file).groups()
        lengths = [len(channel) for group in groups for channel in group.channels()]
        check_column_count(path, len(lengths))
        check_unpacked_size(path, 8 * sum(lengths))
        file.seek(0)
        content = TdmsFile.read(file)
        columns = join_groups({group.name: _columns(group) for group in content.groups()})
    if not content.file_status.incomplete_final_segment:
        return columns
    warning = f"{path} is cut short, and was read up to its last whole sample"
    return [replace(column, warnings=(warning,)) for column in columns]


def _columns(group: Any) -> list[Column]:
    channels = [channel for channel in group.channels() if len(channel)]
    starts = [each.properties["wf_start_time"] for each in channels if _has_start(each)]
    clocks: dict[tuple[float, float, int], Floats] = {}  # channels share the array of their times
    columns = []
    for channel in channels:
        properties, times = channel.properties, None
        x_unit = str(properties.get("wf_xunit_string") or "s")
        step = float(properties.get("wf_increment", 1))
        # LabVIEW writes an increment of 1 for values that have no times.
        if step > 0 and step != 1 and quantity_of(x_unit) == "time":
            seconds = unit_factor(x_unit) or 1
            start, step = seconds * float(properties.get("wf_start_offset", 0)), seconds * step
            if _has_start(channel):
                delay = (properties["wf_start_time"] - min(starts)) / np.timedelta64(1, "s")
                start += step * round(delay / step)
            if (key := (start, step, len(channel))) not in clocks:
                clocks[key] = start + step * np.arange(len(channel), dtype=np.float64)
            times = clocks[key]
        column = array_column(channel.name, channel[:], str(properties.get("unit_string", "")))
        columns.append(replace(column, times=times))
    return columns


def _has_start(channel: Any) -> bool:
    return isinstance(channel.properties.get("wf_start_time"), np.datetime64)
