"""Reading the waveform of a `file` experiment: its values, their unit and their clock."""

import re
from pathlib import Path
from typing import get_args

import numpy as np
from numpy.typing import NDArray

from seadaq.bench.tables.experiments import Excite, Waveform
from seadaq.errors import InputError
from seadaq.files.importers.table import Table, load_table
from seadaq.files.importers.units import name_and_unit, parse_scale, quantity_of, unit_factor

Floats = NDArray[np.float64]

MAX_TABLE_SAMPLES = 20_000_000
NO_CLOCK = "none"
"""The experiment's `time` that plays a row a tick, whatever other columns there are."""

# A name's words without its unit, joined. A name that is only a unit of time is a clock too.
_CLOCK_NAMES = {"t", "time", "times", "timestamp", "tout", "elapsed", "elapsedtime", "clock"}
_STRUCT_PREFIX = re.compile(r"^(\w+\.)+(?=\w)")
# Whether each word in a column's name stands for a position, and not for a torque or a force.
_IS_POSITION = dict.fromkeys(("angle", "position", "pos", "theta", "deflection"), True)
_IS_POSITION |= dict.fromkeys(("torque", "moment", "tau", "force"), False)
_PLAIN_WORDS = {"", "torque", "tau", "u", "x", "y", "command", "cmd", "input", "signal", "value"}
_PLAIN_WORDS |= {"wave", "waveform", "excitation", "applied", "measured", "data", "column", "ref"}
_PLAIN_WORDS |= {"m", "min", "max", "gain"}
# A clock with no unit, and with steps and a span of at least these, may well count milliseconds.
_COARSE_STEP, _LONG_SPAN = 0.5, 50
_GAP_IN_STEPS = 2.5
_JUMP_SHARE_OF_PEAK = 0.05


def read_waveform(
    path: Path, experiment: Waveform, rate: float, unit: str
) -> tuple[Floats, list[str]]:
    """A value a tick, and warnings. `unit` is the SI unit of what the experiment excites."""
    table = load_table(path)
    column, clock = _choose_columns(table, experiment)
    values = table.column(_with_suitable_unit(table, column, experiment.excite, unit))
    if clock is None:
        times = np.arange(len(values)) / rate
        if experiment.time is None:
            table.warnings.append(
                f"{path} has no clock, so a row is a tick and it lasts {len(values) / rate:.3g} s: "
                f'add a column of times, or confirm that with time = "{NO_CLOCK}"'
            )
    else:
        times = table.column(_with_unit_of_time(table, clock))
    _check_rows(path, values, times, rate)
    times = times - times[0]
    if clock is not None:
        _check_seconds(table, clock, times)
    # The margin is for the rounding of Unix times, which could cost the last tick.
    ticks = np.arange(int(times[-1] * rate + 0.01) + 1) / rate
    if len(ticks) < 2:
        raise InputError(
            f"{path} lasts {times[-1]:g} s, which is less than a tick: check the time's unit, "
            'as in time = "t:min"'
        )
    played = np.asarray(np.interp(ticks, times, values))
    jumps = _jumps(path, played * experiment.amplitude, experiment.repeat, unit)
    return played, [*table.warnings, *_gaps(path, times), *jumps]


def _choose_columns(table: Table, experiment: Waveform) -> tuple[str, str | None]:
    """The waveform's column and the clock's, each as NAME[:SCALE]."""
    column, clock = experiment.column, experiment.time
    has_no_clock = clock == NO_CLOCK
    given = [table.split(spec)[0] for spec in (column, None if has_no_clock else clock) if spec]
    if len(set(given)) < len(given):
        raise InputError(f"`column` and `time` both name '{given[0]}' of {table.path}: change one")
    unused = [name for name in table.names if name not in given]
    clocks = [name for name in unused if _is_clock(name)]
    others = [name for name in unused if name not in clocks]
    has = f"{table.path} has the columns {table.listed_names}"
    if not column:
        if len(others) != 1:
            raise InputError(
                f"{has}: name the waveform's with the experiment's `column`, and its clock with "
                "`time`"
            )
        column = others[0]
    if has_no_clock or len(table.names) == 1:
        return column, None
    if not clock and len(clocks) != 1:
        raise InputError(
            f"{has}, and it is not clear which is the clock: name it with the experiment's `time`, "
            f'as in time = "NAME:ms", or write time = "{NO_CLOCK}" to play a row a tick'
        )
    return column, clock or clocks[0]


def _is_clock(name: str) -> bool:
    words, unit = name_and_unit(_STRUCT_PREFIX.sub("", name), of_time=True)
    return "".join(words) in _CLOCK_NAMES if words else quantity_of(unit) == "time"


def _stated_unit(table: Table, spec: str, *, of_time: bool) -> tuple[str, str]:
    """The column's unit, and the NAME[:SCALE] that converts it even if only the name gives it."""
    name, scale = table.split(spec)
    if unit := table.unit(spec) or (table.recording and table.recording.units.get(name)):
        return unit, spec
    unit = name_and_unit(name, of_time=of_time)[1]
    if unit_factor(unit) is None or _is_factor(scale):
        return unit, spec
    return unit, f"{name}:{'-' if scale else ''}{unit}"


def _is_factor(scale: str) -> bool:
    """Whether a scale says how to get to SI, and does not only flip the sign."""
    return scale not in ("", "-") and parse_scale(scale) != -1


def _with_suitable_unit(table: Table, spec: str, excite: str, needed: str) -> str:
    name, scale = table.split(spec)
    unit, converting = _stated_unit(table, spec, of_time=False)
    where = f"column '{name}' of {table.path}"
    problem = f'and excite = "{excite}" needs {quantity_of(needed)} in {needed}'
    remedy = (
        f"set `excite` to what the column holds ({', '.join(get_args(Excite))}), or choose another "
        f'`column`. Only if the file is labelled wrongly, write column = "{name}:{needed}"'
    )
    if quantity_of(unit) not in (None, quantity_of(needed)):
        raise InputError(f"{where} is {quantity_of(unit)} in {unit}, {problem}: {remedy}")
    if quantity_of(unit) is None and unit.strip("-[]() ") and not _is_factor(scale):
        raise InputError(
            f"{where} is in '{unit}', which is no unit that seadaq knows: give its unit or its "
            f'factor to {needed}, as in column = "{name}:{needed}" or "{name}:0.001"'
        )
    named = {_IS_POSITION[word] for word in name_and_unit(name)[0] if word in _IS_POSITION}
    if quantity_of(unit) is None and named == {excite != "rest_angle"}:
        raise InputError(f"{where} is named as another quantity, {problem}: {remedy}")
    if excite == "motor_torque" and not _is_factor(scale) and not _may_be_motor_torque(name):
        raise InputError(
            f"{where} is not named as the motor's torque, and the gear would multiply it: for a "
            f'torque at the joint, write excite = "output_torque". If it is at the motor, write '
            f'column = "{name}:{unit or needed}"'
        )
    if converting != spec and unit_factor(unit) != 1:
        table.warnings.append(
            f"column '{name}' is in {unit}, says its name, and was converted to SI"
        )
    return converting


def _may_be_motor_torque(name: str) -> bool:
    """That is the default `excite`, so it takes no column whose name may mean something else."""
    words = name_and_unit(_STRUCT_PREFIX.sub("", name))[0]
    return "motor" in words or all(word.rstrip("0123456789") in _PLAIN_WORDS for word in words)


def _with_unit_of_time(table: Table, spec: str) -> str:
    name, scale = table.split(spec)
    unit, converting = _stated_unit(table, spec, of_time=True)
    if unit and quantity_of(unit) != "time" and (quantity_of(unit) or not _is_factor(scale)):
        raise InputError(
            f"the clock '{name}' of {table.path} is in '{unit}', which is no unit of time: give "
            f'its unit or its factor to seconds, as in time = "{name}:ms" or "{name}:0.01"'
        )
    return converting


def _check_rows(path: Path, values: Floats, times: Floats, rate: float) -> None:
    if len(values) < 2 or len(times) != len(values):
        raise InputError(f"{path} needs at least two rows, each with a time and a value")
    if (missing := np.flatnonzero(~np.isfinite(values + times))).size:
        raise InputError(f"data row {missing[0] + 1} of {path} holds no finite number")
    if (backwards := np.flatnonzero(np.diff(times) <= 0)).size:
        raise InputError(f"the time in {path} does not rise at data row {backwards[0] + 2}")
    length = times[-1] - times[0]
    if length * rate >= MAX_TABLE_SAMPLES:
        raise InputError(
            f"{path} lasts {length:g} s, and the limit at this rate is "
            f'{MAX_TABLE_SAMPLES / rate:g} s: check the time\'s unit, as in time = "t:ms"'
        )


def _check_seconds(table: Table, clock: str, times: Floats) -> None:
    """A clock with no unit counts seconds, unless milliseconds would make as much sense."""
    name, scale = table.split(clock)
    if _stated_unit(table, clock, of_time=True)[0] or _is_factor(scale):
        return
    if (step := np.median(np.diff(times))) >= _COARSE_STEP and times[-1] >= _LONG_SPAN:
        raise InputError(
            f"the clock '{name}' of {table.path} has no unit, and rises by {step:g} a row over "
            f'{times[-1]:g}: give its unit, as in time = "{name}:ms" or "{name}:s"'
        )


def _gaps(path: Path, times: Floats) -> list[str]:
    steps = np.diff(times)
    usual, longest = np.median(steps), steps.argmax()
    if not (count := np.count_nonzero(steps > _GAP_IN_STEPS * usual)):
        return []
    return [
        f"the clock of {path} has {count} gap(s), which are played as straight lines. The longest "
        f"is {steps[longest]:g} s before data row {longest + 2}, where rows are {usual:g} s apart"
    ]


def _jumps(path: Path, played: Floats, repeat: int, unit: str) -> list[str]:
    """The excitation is 0 before and after the waveform, and nothing eases it in or out."""
    ordinary = max(
        _JUMP_SHARE_OF_PEAK * np.abs(played).max(), 2 * np.median(np.abs(np.diff(played)))
    )
    jumps = {"in its first row": played[0], "after its last row": -played[-1]}
    if repeat > 1:
        jumps["between repeats"] = played[0] - played[-1]
    named = [f"{size:.3g} {unit} {at}" for at, size in jumps.items() if abs(size) > ordinary]
    if not named:
        return []
    return [
        f"{path} makes a step of {', and of '.join(named)}: let it start and end at 0, and put a "
        "constant part in the experiment's `offset`, which is eased in and out"
    ]
