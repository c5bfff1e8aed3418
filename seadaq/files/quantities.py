"""Whether a column holds what it is needed for, by its unit and its name."""

from seadaq.errors import InputError
from seadaq.files.importers.table import Table
from seadaq.files.importers.units import name_and_unit, parse_scale, quantity_of, unit_factor

# Whether each word in a column's name stands for a position, and not for a torque or a force.
_IS_POSITION = dict.fromkeys(("angle", "position", "pos", "theta", "deflection"), True)
_IS_POSITION |= dict.fromkeys(("torque", "moment", "tau", "force"), False)
_UNIT_IS_POSITION = {quantity_of(unit): unit in ("rad", "m") for unit in ("rad", "m", "Nm", "N")}


def stated_unit(table: Table, spec: str, *, of_time: bool = False) -> tuple[str, str]:
    """The column's unit, and the NAME[:SCALE] that converts it even if only the name gives it."""
    name, scale = table.split(spec)
    if unit := table.unit(spec) or (table.recording and table.recording.units.get(name)):
        return unit, spec
    unit = name_and_unit(name, of_time=of_time)[1]
    if unit_factor(unit) is None or is_factor(scale):
        return unit, spec
    return unit, f"{name}:{'-' if scale else ''}{unit}"


def is_factor(scale: str) -> bool:
    """Whether a scale converts to SI, and does not only flip the sign."""
    return scale not in ("", "-") and parse_scale(scale) != -1


def holds_position(table: Table, spec: str) -> bool | None:
    """False for a torque or a force, and None if it is neither or does not say."""
    if quantity := quantity_of(stated_unit(table, spec)[0]):
        return _UNIT_IS_POSITION.get(quantity)
    words = name_and_unit(table.split(spec)[0])[0]
    named = {_IS_POSITION[word] for word in words if word in _IS_POSITION}
    return named.pop() if len(named) == 1 else None


def with_suitable_unit(
    table: Table, spec: str, needed: str, user: str, remedy: str, key: str = ""
) -> str:
    """The NAME[:SCALE] that gives SI values. `user` needs them, and `key` names the column."""
    name, scale = table.split(spec)
    (unit, si_spec), key = stated_unit(table, spec), key or user
    where = f"column '{name}' of {table.path}"
    problem = f"and {user} needs {quantity_of(needed)} in {needed}"
    remedy += f'. Only if the file is labelled wrongly, write {key} = "{name}:{needed}"'
    if quantity_of(unit) not in (None, quantity_of(needed)):
        raise InputError(f"{where} is {quantity_of(unit)} in {unit}, {problem}: {remedy}")
    if quantity_of(unit) is None and unit.strip("-[]() ") and not is_factor(scale):
        raise InputError(
            f"{where} is in '{unit}', which is not a known unit: give its unit or its "
            f'factor to {needed}, as in {key} = "{name}:{needed}" or "{name}:0.001"'
        )
    if holds_position(table, spec) not in (None, _UNIT_IS_POSITION[quantity_of(needed)]):
        raise InputError(f"{where} is named as another quantity, {problem}: {remedy}")
    if si_spec != spec and unit_factor(unit) != 1:
        table.warnings.append(f"column '{name}' has {unit} in its name, and was converted to SI")
    return si_spec
