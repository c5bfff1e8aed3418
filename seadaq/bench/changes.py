"""Changing a bench while it runs: which keys may change, and in which direction."""

import math
from collections.abc import Mapping
from typing import Any

from seadaq.bench.schema import Bench
from seadaq.bench.tables.experiments import Experiment
from seadaq.bench.tables.hardware import Limits
from seadaq.bench.validation import refuse, validate_bench
from seadaq.errors import InputError

LIVE_TABLES = (
    "actuator",
    "controllers",
    "efficiency",
    "experiments",
    "filters",
    "limits",
    "torque_loop",
    "uncertainty",
)
MAX_KEY_DEPTH = 8
# The zero and the units rest on these.
_GEOMETRY = ("type", "output", "gear_ratio", "alpha", "beta")
_ORIGIN = "the change"


def changed(bench: Bench, values: Mapping[str, Any]) -> Bench:
    """`bench` with each dotted key set, or removed if its value is None."""
    table = bench.model_dump()
    for key, value in values.items():
        _put(table, key, value)
    new = validate_bench(table, _ORIGIN)
    hottest = bench.limits.highest_temperature
    problems = [
        (f"actuator.{key}", "cannot change while the daemon runs: edit the file and restart")
        for key in _GEOMETRY
        if getattr(new.actuator, key) != getattr(bench.actuator, key)
    ]
    problems += [
        (f"limits.{key}", f"can only be tightened (it is {was}): edit the file and restart")
        for key, was in (dict(bench.limits) | {"temperature": hottest}).items()
        if _is_looser(new.limits, key, was)
    ]
    if problems:
        refuse(_ORIGIN, problems)
    return new


def experiment_for(bench: Bench, name: str, keys: Mapping[str, Any], scale: float) -> Experiment:
    """The named experiment with `keys` changed, or a new one if they give a `kind`, scaled."""
    if not 0 < scale <= 1000:
        raise InputError(f"the scale must be above 0 and at most 1000, and it is {scale:g}")
    if name not in bench.experiments and "kind" not in keys:
        known = ", ".join(bench.experiments) or "none"
        raise InputError(f"there is no experiment '{name:.64}'; the bench file has: {known}")
    written = {} if "kind" in keys else bench.experiments[name].model_dump()
    table = bench.model_dump() | {"experiments": {name: written | dict(keys)}}
    experiment = validate_bench(table, "the experiment").experiments[name]
    sizes = experiment.model_dump(include={"amplitude", "offset"})
    return experiment.model_copy(update={key: scale * size for key, size in sizes.items()})


def _put(table: dict[str, Any], key: str, value: Any) -> None:
    parts = [part.strip() for part in key.split(".")]
    if parts[0].lower() not in LIVE_TABLES or len(parts) > MAX_KEY_DEPTH:
        raise InputError(
            f"'{key:.100}' cannot change while the daemon runs; keys in these tables can: "
            + ", ".join(LIVE_TABLES)
        )
    for depth, written in enumerate(parts, 1):
        part = written.lower() if written not in table and written.lower() in table else written
        if depth < len(parts):
            if table.get(part) is None:
                table[part] = {}
            table = table[part]
            if not isinstance(table, dict):
                raise InputError(f"'{'.'.join(parts[:depth])}' is no table: give its whole value")
        elif value is not None:
            table[part] = value
        elif table.pop(part, None) is None:
            raise InputError(f"'{key:.100}' is not set, so it cannot be removed")


def _is_looser(limits: Limits, key: str, was: Any) -> bool:
    now: Any = limits.highest_temperature if key == "temperature" else getattr(limits, key)
    if was is None:
        return False
    if key == "travel":
        lowest, highest = now or (-math.inf, math.inf)
        return bool(lowest < was[0] or highest > was[1])
    return now is None or bool(now > was)
