"""What an oscilloscope's export states beside its rows: the times, and the channels' units."""

import re
from dataclasses import replace

import numpy as np

from seadaq.files.importers.columns import Column
from seadaq.files.importers.names import parse_name
from seadaq.files.importers.text.cells import read_number
from seadaq.files.importers.units import is_unit, quantity_of, unit_factor

_CHANNEL = re.compile(r"(ch|c|channel|math|ref)? ?\d|channel [a-h]|math", re.IGNORECASE)
_SETTING_COLUMNS = 3


def with_scope_settings(columns: list[Column], head: list[list[str]]) -> list[Column]:
    """`head` has the cells of the first lines. Columns that are no scope's stay as they are."""
    settings = {cells[0]: cells for cells in head if len(cells) > 1}
    labels = [column.label.casefold() for column in columns]
    if {"x", "start", "increment"} <= set(labels):
        return _timed_by_increment(columns)
    if "Record Length" in settings and labels == ["1", "2", "3", "4", "5"]:
        # Older Tektronix models put their settings to the left of the rows.
        time, channel = columns[_SETTING_COLUMNS:]
        settings = {key: cells[:2] for key, cells in settings.items()}
        source = settings.get("Source", ["", "CH1"])[1]
        columns = [replace(time, label="Time"), replace(channel, label=source)]
        return [*_settings_columns(time), *_as_scope(columns, settings)]
    return _as_scope(columns, settings)


def _settings_columns(beside: Column) -> list[Column]:
    problem = "it holds the oscilloscope's settings"
    return [Column(str(k + 1), beside.values, problem=problem) for k in range(_SETTING_COLUMNS)]


def _timed_by_increment(columns: list[Column]) -> list[Column]:
    """Rigol numbers the samples, and has the first time and the step in its row of units."""
    named = {column.label.casefold(): column for column in columns}
    x, settings = named["x"], (named["start"], named["increment"])
    start, step = (read_number(column.unit) for column in settings)
    if start is None or step is None or not step > 0:
        return columns
    times = start + step * np.asarray(x.values, dtype=np.float64)
    kept = (replace(x, values=times, unit="s") if c is x else c for c in columns)
    return [replace(column, times=times) for column in kept if column not in settings]


def _as_scope(columns: list[Column], settings: dict[str, list[str]]) -> list[Column]:
    time, *channels = columns
    name = parse_name(time.label)
    # Siglent's "Horizontal Units" are those of its screen, and not of the rows.
    is_scope_time = name.words == ["time"] and "Horizontal Units" in settings
    unit = time.unit or name.unit or ("s" if is_scope_time else "")
    are_channels = all(_CHANNEL.fullmatch(parse_name(each.label).stem) for each in channels)
    if not channels or not are_channels or time.problem or quantity_of(unit) != "time":
        return columns
    times = np.asarray(time.values, dtype=np.float64) * (unit_factor(unit) or 1)
    stated = [cell.rpartition(":")[2] for cell in settings.get("Vertical Units", [])]
    units = [cell for cell in stated if cell and cell != "Vertical Units"]
    if len(units) != len(channels):
        units = [""] * len(channels)
    return [replace(time, unit=unit, times=times)] + [
        replace(
            channel,
            unit=channel.unit if is_unit(channel.unit) else vertical or channel.unit,
            times=times,
            aliases=(f"CH{channel.label}",) if channel.label.isdecimal() else (),
        )
        for channel, vertical in zip(channels, units, strict=True)
    ]
