"""Choosing the factor that converts a column to SI, from its unit and the user's scale."""

import math
from collections.abc import Sequence
from pathlib import Path

from seadaq.errors import InputError
from seadaq.files.importers.columns import Column
from seadaq.files.importers.names import is_label, parse_name
from seadaq.files.importers.units import is_factor, parse_scale, quantity_of, unit_factor

_EXAMPLE_UNITS = {"time": "ms", "angle": "deg", "length": "mm", "torque": "mNm", "force": "N"}
_EXAMPLE_UNITS |= {"mass": "g", "current": "mA", "voltage": "mV", "angular speed": "rpm"}
# A load cell that is said to give a force in kg gives it in kgf.
_WEIGHTS = {unit_factor(mass): f"{mass}f" for mass in ("kg", "g", "lb")}


def stated_unit(column: Column, *, is_time: bool = False) -> str:
    """The unit that the file gives beside the name, or the one in the name if that says more."""
    name, unit = parse_name(column.label, is_time=is_time), column.unit.strip("[]() ")
    if is_label(unit) or (unit_factor(name.unit) and not unit_factor(unit)):
        unit = name.unit
    if quantity_of(unit) == "mass" and name.quantities == {"force"}:
        return _WEIGHTS.get(unit_factor(unit), unit)
    # An accelerometer's g is standard gravity, and not a gram.
    return "gn" if unit.casefold() == "g" and "acceleration" in name.quantities else unit


def factor_to_si(
    column: Column, scale: str, needs: Sequence[str], path: Path
) -> tuple[float, str | None]:
    """The factor, and a warning. A scale replaces the file's unit, but a minus or -1 keeps it."""
    given = parse_scale(scale) if scale else 1.0
    is_time = list(needs) == ["time"]
    unit, subject = stated_unit(column, is_time=is_time), f"column '{column.name}'"
    stated = unit_factor(unit)
    according = f"{subject} is in {unit} according to the file"
    if is_factor(scale):
        agrees = stated in (None, 1) or math.isclose(abs(given), stated or 1, rel_tol=1e-3)
        return given, None if agrees else f"{according}, but was scaled by '{scale}' as asked"
    if problem := _unit_problem(column, unit, needs, is_time):
        raise InputError(f"{subject} of {path} {problem}")
    if stated is None and unit:
        return given, f"{subject} is in '{unit}', which is not a known unit: it is used as written"
    if unit == "g" and not needs and "mass" not in parse_name(column.label).quantities:
        return given, f"{subject} is in g, a mass or an acceleration: it is used as written"
    if stated in (None, 1):
        return given, None
    return given * (stated or 1), f"{according}, and was converted to SI"


def _unit_problem(column: Column, unit: str, needs: Sequence[str], is_time: bool) -> str | None:
    """Why the column cannot be read without a scale."""
    name, quantity = parse_name(column.label, is_time=is_time), quantity_of(unit)
    short = column.name if column.group else name.stem or column.name
    if quantity_of(column.unit) and unit_factor(name.unit) not in (None, unit_factor(column.unit)):
        return (
            f"is in {unit} by the row of units, and not by its name: say which is right, as in "
            f"'{short}:{unit}'"
        )
    if not unit and quantity_of(name.possible_unit) in needs:
        return (
            f"may be in {name.possible_unit}: write '{short}:{name.possible_unit}' if it is, or "
            f"'{short}:1' if it is in SI units"
        )
    if not needs or not unit or quantity in needs:
        return None
    found = f"is {quantity} in {unit}" if quantity else f"is in '{unit}', which is not a known unit"
    example = f"'{short}:{_EXAMPLE_UNITS[needs[0]]}' or " if needs[0] in _EXAMPLE_UNITS else ""
    return (
        f"{found}, and {' or '.join(needs)} is needed: give its scale, which is a unit or the "
        f"factor to SI, as in {example}'{short}:0.001'. For values in SI units, write '{short}:1'"
    )
