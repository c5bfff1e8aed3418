"""Whether a column holds what it is needed for, by its unit and its name."""

from seadaq.arrays import Floats
from seadaq.errors import InputError
from seadaq.files.importers.names import EFFORT, POSITION, parse_name
from seadaq.files.importers.table import Table
from seadaq.files.importers.units import is_factor, quantity_of


def holds_position(table: Table, spec: str) -> bool | None:
    """False for a torque or a force, and None if it is neither or does not say."""
    quantity = quantity_of(table.unit(spec))
    named = {quantity} if quantity else parse_name(table.split(spec)[0]).quantities
    return bool(named & POSITION) if named & (POSITION | EFFORT) else None


def suitable_column(
    table: Table, spec: str, needed: str, user: str, remedy: str, key: str = ""
) -> Floats:
    """The values in the SI unit `needed`. `user` needs them, and `key` names the column."""
    name, scale = table.split(spec)
    unit, key, quantity = table.unit(spec), key or user, quantity_of(needed) or ""
    where = f"column '{name}' of {table.path}"
    problem = f"and {user} needs {quantity} in {needed}"
    remedy += f'. Only if the file is labelled wrongly, write {key} = "{name}:{needed}"'
    if quantity_of(unit) not in (None, quantity):
        raise InputError(f"{where} is {quantity_of(unit)} in {unit}, {problem}: {remedy}")
    if unit and quantity_of(unit) is None and not is_factor(scale):
        raise InputError(
            f"{where} is in '{unit}', which is not a known unit: give its unit or its "
            f'factor to {needed}, as in {key} = "{name}:{needed}" or "{name}:0.001"'
        )
    if holds_position(table, spec) not in (None, quantity in POSITION):
        raise InputError(f"{where} is named as another quantity, {problem}: {remedy}")
    return table.column(spec, needs=[quantity])
