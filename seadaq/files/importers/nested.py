"""Finding the columns in nested variables, as MAT, HDF5 and NumPy files hold them.

A variable is a dict for a struct, a list for a cell or struct array, a text, a number, an array,
or a Column for an array with a unit.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from seadaq.arrays import Floats
from seadaq.errors import InputError
from seadaq.files.importers.columns import MAX_COLUMNS, Column, array_column
from seadaq.files.importers.names import parse_name
from seadaq.files.importers.units import quantity_of, unit_factor

# A wider matrix is an image or a spectrogram, not a set of signals.
_MAX_MATRIX_COLUMNS = 256
# Parts of a path that say nothing about the signal.
_GENERIC = re.compile(r"\d+|signals|values?|data", re.IGNORECASE)
_PORT = re.compile(r"(In|Out)\d+|Value")

Keys = tuple[str, ...]


def nested_columns(path: Path, variables: Any) -> list[Column]:
    columns = list(islice(_columns((), variables, None), MAX_COLUMNS + 1))
    if not columns:
        raise InputError(
            f"{path} holds no numeric vectors. MATLAB's tables, timetables and timeseries, and "
            "Python's objects, cannot be read: save plain arrays or structs, or a CSV file"
        )
    return columns


def _columns(keys: Keys, value: Any, times: Floats | None) -> Iterator[Column]:
    if isinstance(value, dict):
        yield from _struct_columns(keys, value, times)
    elif isinstance(value, list):
        yield from _list_columns(keys, value, times)
    elif isinstance(value, Column):
        yield from (replace(each, unit=value.unit) for each in _columns(keys, value.values, times))
    elif isinstance(value, np.ndarray) and value.dtype.names:
        yield from _columns(keys, {field: value[field] for field in value.dtype.names}, times)
    elif isinstance(value, np.ndarray) and value.dtype.kind in "biufmM" and value.size > 1:
        value = value.squeeze()
        if value.ndim == 1:
            yield _vector(keys or ("1",), value, times)
        elif value.ndim == 2 and min(value.shape) <= _MAX_MATRIX_COLUMNS:
            signals = value.T if value.shape[0] >= value.shape[1] else value
            for number, signal in enumerate(signals, 1):
                yield _vector((*keys, str(number)), signal, times)


def _vector(keys: Keys, values: Any, times: Floats | None) -> Column:
    column = array_column(keys[-1], values)
    # The signals of a matrix angle_deg are in degrees, and those of run_100_rpm are not in rpm.
    owner = parse_name(next((key for key in reversed(keys) if not _GENERIC.fullmatch(key)), ""))
    inherited = owner.unit if _GENERIC.fullmatch(keys[-1]) and owner.quantities else ""
    return replace(
        column,
        group=".".join(keys[:-1]),
        unit=column.unit or inherited,
        times=times if times is not None and len(times) == len(values) else None,
    )


def _list_columns(keys: Keys, items: list[Any], times: Floats | None) -> Iterator[Column]:
    """A list has one item per sample, or one per signal."""
    if _are_numbers(items):
        yield _vector(keys, np.array(items, dtype=np.float64), times)
        return
    if items and all(isinstance(item, dict) and item.keys() == items[0].keys() for item in items):
        fields = {field: [item[field] for item in items] for field in items[0]}
        if not any(isinstance(_field(item, "data", "values"), np.ndarray) for item in items):
            for field in filter(lambda field: _are_numbers(fields[field]), fields):
                yield from _list_columns((*keys, field), fields[field], times)
    for number, item in enumerate(items, 1):
        yield from _columns((*keys, str(number)), item, times)


def _are_numbers(items: list[Any]) -> bool:
    return len(items) > 1 and all(isinstance(item, int | float) for item in items)


def _struct_columns(keys: Keys, struct: dict[str, Any], times: Floats | None) -> Iterator[Column]:
    if "signals" in struct and "time" in struct and _channels(struct["signals"]):  # Simulink
        times = _seconds({"data": struct["time"]})
    for field, value in struct.items():
        if field == "Y" and (axes := _channels(struct.get("X"))):  # dSPACE
            clocks = [_seconds(axis) for axis in axes]
            for number, channel in enumerate(_channels(value), 1):
                index = channel.get("XIndex", 1)
                clock = clocks[int(index) - 1] if index in range(1, len(clocks) + 1) else None
                place = (str(number),) if isinstance(value, list) else ()
                yield from _columns((*keys, field, *place), channel, clock)
            if _channels(value):
                continue
        columns = _columns((*keys, field), value, times)
        if field.casefold() in ("data", "values"):
            columns = (_as_channel(column, keys, field, struct) for column in columns)
        yield from columns


def _as_channel(column: Column, keys: Keys, field: str, struct: dict[str, Any]) -> Column:
    """Give a signal the name and the unit that stand beside it in its struct."""
    signal = column.name.removeprefix(".".join((*keys, field)))  # ".2" in a matrix
    if not keys or not re.fullmatch(r"(\.\d+)?", signal):
        return column
    column = replace(column, unit=_text(struct, "unit", "units") or column.unit)
    if not (name := _text(struct, "name", "label", "title").strip("<>")):
        return column
    group, aliases = ".".join(keys[:-1] if keys[-1].isdecimal() else keys), [column.name]
    if block := _text(struct, "path"):
        # In a block diagram, many signals are named Out1, and their block tells them apart.
        name, aliases = f"{block}/{name}", [*aliases, *([block] if _PORT.fullmatch(name) else [])]
    return replace(column, label=name + signal, group=group, aliases=tuple(aliases))


def _channels(value: Any) -> list[dict[str, Any]]:
    """The structs of a struct array whose items each hold a signal."""
    items = value if isinstance(value, list) else [value]
    held = all(isinstance(i, dict) and _field(i, "data", "values") is not None for i in items)
    return items if held else []


def _seconds(axis: dict[str, Any]) -> Floats | None:
    values, unit = _field(axis, "data"), _text(axis, "unit") or "s"
    if not isinstance(values, np.ndarray) or values.dtype.kind not in "iuf":
        return None
    seconds = values.ravel().astype(np.float64) * (unit_factor(unit) or 1)
    return seconds if quantity_of(unit) == "time" else None


def _field(struct: dict[str, Any], *names: str) -> Any:
    return next((value for field, value in struct.items() if field.casefold() in names), None)


def _text(struct: dict[str, Any], *names: str) -> str:
    """The first of these fields that holds text."""
    values = (_field(struct, name) for name in names)
    return next(
        (value.replace('"', "").strip() for value in values if isinstance(value, str) and value), ""
    )
