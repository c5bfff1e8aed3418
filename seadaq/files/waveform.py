"""Reading an experiment's waveform or a load's motion: the values, their unit and times."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import get_args

import numpy as np

from seadaq.arrays import Floats
from seadaq.bench.tables.experiments import Excite, LoadMotion, Waveform
from seadaq.errors import InputError
from seadaq.files.importers.names import parse_name
from seadaq.files.importers.table import Table, load_table
from seadaq.files.importers.units import is_factor, quantity_of
from seadaq.files.quantities import holds_position, suitable_column

MAX_TABLE_SAMPLES = 20_000_000
NO_TIME_COLUMN = "none"  # with this value for the experiment's `time`, one row is played per tick

# Names of time columns, without separators or unit. A name that is only a unit of time counts too.
_TIME_NAMES = {"t", "time", "times", "timestamp", "tout", "elapsed", "elapsedtime", "clock"}
_STRUCT_PREFIX = re.compile(r"^(\w+\.)+(?=\w)")
_GENERIC_WORDS = {"", "torque", "tau", "u", "x", "y", "command", "cmd", "input", "signal", "value"}
_GENERIC_WORDS |= {"wave", "waveform", "excitation", "applied", "measured", "data", "column", "ref"}
_GENERIC_WORDS |= {"m", "min", "max", "gain"}
# A time column without a unit may be in milliseconds if its step and span are at least these.
_COARSE_STEP, _LONG_SPAN = 0.5, 50
_GAP_IN_STEPS = 2.5
_JUMP_FRACTION_OF_PEAK = 0.05


def read_waveform(
    path: Path, experiment: Waveform, rate: float, unit: str
) -> tuple[Floats, list[str]]:
    """One value per tick, and warnings. `unit` is the SI unit of what the experiment excites."""
    table = load_table(path)
    column, time_spec = _choose_columns(table, experiment)
    values = _excitation_column(table, column, experiment.excite, unit)
    times = None if experiment.time == NO_TIME_COLUMN else _times(table, time_spec)
    if times is None and experiment.time is None:
        table.warnings.append(
            f"{path} has no times, so a row is a tick and it lasts {len(values) / rate:.3g} s: "
            f'add a time column, or confirm this with time = "{NO_TIME_COLUMN}"'
        )
    played = _at_each_tick(table, values, times, time_spec, rate)
    if experiment.repeat > 1 and times is not None and played[0] == played[-1]:
        played = played[:-1]  # the last row is the first of the next cycle
    jumps = _jump_warnings(path, played * experiment.amplitude, experiment.repeat, unit)
    return played, [*table.warnings, *jumps]


def read_motion(motion: LoadMotion, rate: float, unit: str) -> Floats:
    """The load's positions in `unit`, sampled at `rate` Hz."""
    table = load_table(motion.file or "")
    positions = [name for name in table.names if holds_position(table, name)]
    if motion.column is None and len(positions) == 1:
        motion = motion.model_copy(update={"column": positions[0]})
    column, time_spec = _choose_columns(table, motion)
    values = suitable_column(table, column, unit, "a motion", "choose another `column`", "column")
    if motion.time == NO_TIME_COLUMN or (times := _times(table, time_spec)) is None:
        raise InputError(f"{table.path} has no times", "a motion needs a time column")
    return _at_each_tick(table, values, times, time_spec, rate)


def _at_each_tick(
    table: Table, values: Floats, times: Floats | None, time_spec: str | None, rate: float
) -> Floats:
    path = table.path
    if times is None:
        times = np.arange(len(values), dtype=np.float64) / rate
    _check_rows(path, values, times, rate)
    times = times - times[0]
    if time_spec is not None:
        _check_seconds(table, time_spec, times)
    # The margin is for the rounding of Unix times, which could drop the last tick.
    ticks = np.arange(int(times[-1] * rate + 0.01) + 1) / rate
    if len(ticks) < 2:
        raise InputError(
            f"{path} lasts {times[-1]:g} s, which is less than a tick: check the time's unit, "
            'as in time = "t:min"'
        )
    table.warnings += _gap_warnings(path, times)
    return np.asarray(np.interp(ticks, times, values))


def _choose_columns(table: Table, experiment: Waveform | LoadMotion) -> tuple[str, str | None]:
    """The waveform's column and the time column, each as NAME[:SCALE]."""
    column, time_spec = experiment.column, experiment.time
    no_time = time_spec == NO_TIME_COLUMN
    given = [table.split(spec)[0] for spec in (column, None if no_time else time_spec) if spec]
    if len(set(given)) < len(given):
        raise InputError(f"`column` and `time` both name '{given[0]}' of {table.path}: change one")
    unused = [name for name in table.names if name not in given]
    time_names = [name for name in unused if _is_time_name(name)]
    others = [name for name in unused if name not in time_names]
    numeric = set(table.numeric_names)
    others = [name for name in others if name in numeric] or others
    if table.states_times:  # the name of an instrument's time column may be anything
        others = [name for name in others if quantity_of(table.unit(name)) != "time"]
    has = f"{table.path} has the columns {table.listed_names}"
    owner = "motion" if isinstance(experiment, LoadMotion) else "experiment"
    if not column:
        if len(others) != 1:
            raise InputError(
                f"{has}: name the waveform's column with the {owner}'s `column`, and the time "
                "column with `time`"
            )
        column = others[0]
    if no_time or len(table.names) == 1 or (table.states_times and not time_spec):
        return column, None
    if not time_spec and len(time_names) != 1:
        raise InputError(
            f"{has}, and it is not clear which is the time: name it with the {owner}'s `time`, "
            f'as in time = "NAME:ms", or write time = "{NO_TIME_COLUMN}" to play one row per tick'
        )
    return column, time_spec or time_names[0]


def _is_time_name(name: str) -> bool:
    parts = parse_name(_STRUCT_PREFIX.sub("", name), is_time=True)
    return "".join(parts.words) in _TIME_NAMES if parts.words else quantity_of(parts.unit) == "time"


def _excitation_column(table: Table, spec: str, excite: str, needed: str) -> Floats:
    remedy = (
        f"set `excite` to what the column holds ({', '.join(get_args(Excite))}), or choose another "
        "`column`"
    )
    values = suitable_column(table, spec, needed, f'excite = "{excite}"', remedy, "column")
    name, scale = table.split(spec)
    if excite == "motor_torque" and not is_factor(scale) and not _may_be_motor_torque(name):
        raise InputError(
            f"column '{name}' of {table.path} is not named as the motor's torque, and the gear "
            'would multiply it: for a torque at the joint, write excite = "output_torque". If it '
            f'is at the motor, write column = "{name}:{table.unit(spec) or needed}"'
        )
    return values


def _may_be_motor_torque(name: str) -> bool:
    """`motor_torque` is the default `excite`, so a name that may mean something else is refused."""
    words = parse_name(_STRUCT_PREFIX.sub("", name)).words
    return "motor" in words or all(word.rstrip("0123456789") in _GENERIC_WORDS for word in words)


def _times(table: Table, spec: str | None) -> Floats | None:
    if spec is None:
        return table.times(None, None)
    name, scale = table.split(spec)
    unit = table.unit(spec, is_time=True)
    if unit and quantity_of(unit) != "time" and (quantity_of(unit) or not is_factor(scale)):
        raise InputError(
            f"time column '{name}' of {table.path} is in '{unit}', which is not a unit of time: "
            f'give its unit or its factor to seconds, as in time = "{name}:ms" or, for percent '
            f'of a stride of 1.1 s, "{name}:0.011"'
        )
    return table.column(spec, needs=["time"])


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


def _check_seconds(table: Table, time_spec: str, times: Floats) -> None:
    """A time column without a unit is in seconds. Refuse it if milliseconds are as plausible."""
    name, scale = table.split(time_spec)
    if table.unit(time_spec, is_time=True) or is_factor(scale):
        return
    if (step := np.median(np.diff(times))) >= _COARSE_STEP and times[-1] >= _LONG_SPAN:
        raise InputError(
            f"time column '{name}' of {table.path} has no unit, and rises by {step:g} per row over "
            f'{times[-1]:g}: give its unit, as in time = "{name}:ms" or "{name}:s". For percent of '
            f'a stride of 1.1 s, write "{name}:0.011"'
        )


def _gap_warnings(path: Path, times: Floats) -> Iterator[str]:
    steps = np.diff(times)
    usual, longest = np.median(steps), steps.argmax()
    if count := np.count_nonzero(steps > _GAP_IN_STEPS * usual):
        yield (
            f"{path} has {count} gap(s) in time, which are interpolated linearly. The longest is "
            f"{steps[longest]:g} s before data row {longest + 2}, where rows are {usual:g} s apart"
        )


def _jump_warnings(path: Path, played: Floats, repeat: int, unit: str) -> Iterator[str]:
    """The excitation is 0 before and after the waveform, and there is no fade between them."""
    usual_step = np.median(np.abs(np.diff(played)))
    threshold = max(_JUMP_FRACTION_OF_PEAK * np.abs(played).max(), 2 * usual_step)
    jumps = {"in its first row": played[0], "after its last row": -played[-1]}
    if repeat > 1:
        jumps["between repeats"] = played[0] - played[-1]
    named = [f"{size:.3g} {unit} {at}" for at, size in jumps.items() if abs(size) > threshold]
    if named:
        yield (
            f"{path} makes a step of {', and of '.join(named)}: let it start and end at 0, and put "
            "a constant part in the experiment's `offset`, which fades in and out"
        )
