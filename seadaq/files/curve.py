"""Reading the file of a `table` element: torque against angle."""

import math
from pathlib import Path

import numpy as np

from seadaq.bench.tables.controllers import MAX_TABLE_POINTS, TorqueTable
from seadaq.errors import InputError
from seadaq.files.importers.table import Table, load_table
from seadaq.files.importers.units import is_factor
from seadaq.files.quantities import holds_position, suitable_column


def read_curve(path: Path, element: TorqueTable, units: dict[str, str]) -> dict[str, list[float]]:
    """The element's `angles` and `torques`, in SI units."""
    table, position = load_table(path), units["load_angle"]
    angle = element.angle_column or _only_column(table, "angle_column", is_position=True)
    torque = element.torque_column or _only_column(table, "torque_column", is_position=False)
    angles, torques = (
        suitable_column(table, spec, unit, key, "choose another column")
        for spec, unit, key in (
            (angle, position, "angle_column"),
            (torque, units["spring_torque"], "torque_column"),
        )
    )
    if len(angles) != len(torques) or not 2 <= len(angles) <= MAX_TABLE_POINTS:
        raise InputError(
            f"{path} has {len(angles)} angles and {len(torques)} torques",
            f"a table needs from 2 to {MAX_TABLE_POINTS} rows with both",
        )
    if (missing := np.flatnonzero(~np.isfinite(angles + torques))).size:
        raise InputError(f"data row {missing[0] + 1} of {path} holds no finite number")
    name, scale = table.split(angle)
    has_unit = table.unit(angle) or is_factor(scale)
    if not has_unit and np.abs(angles).max() > (math.pi if position == "rad" else 1):
        raise InputError(
            f"column '{name}' of {path} has no unit, and reaches {np.abs(angles).max():g}",
            f'give its unit, as in angle_column = "{name}:{position}" or '
            f'"{name}:{"deg" if position == "rad" else "mm"}"',
        )
    return {"angles": angles.tolist(), "torques": torques.tolist()}


def _only_column(table: Table, key: str, *, is_position: bool) -> str:
    fitting = [name for name in table.names if holds_position(table, name) is is_position]
    if len(fitting) != 1:
        raise InputError(
            f"{table.path} has the columns {table.listed_names}", f"name one of them with `{key}`"
        )
    return fitting[0]
