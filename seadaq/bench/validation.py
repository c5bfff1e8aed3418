"""Turns a parsed file into a checked table, or into one error that lists every problem by key."""

import contextlib
import difflib
import functools
from collections.abc import Iterable, Mapping
from typing import Any, NoReturn

from pydantic import TypeAdapter, ValidationError
from pydantic_core import ErrorDetails

from seadaq.bench.consistency import inconsistencies
from seadaq.bench.schema import Bench
from seadaq.bench.tables.experiments import AnyExperiment
from seadaq.bench.tables.section import Section, kind_of
from seadaq.errors import InputError

MAX_LISTED = 50


def validate_bench(table: Mapping[str, Any], origin: str) -> Bench:
    try:
        bench = Bench.model_validate(table)
    except ValidationError as error:
        raise_problems(origin, [*problems_of(error, table), *inconsistencies(_valid_tables(table))])
    if problems := list(inconsistencies(dict(bench))):
        raise_problems(origin, problems)
    return bench


def raise_problems(origin: str, problems: Iterable[tuple[str, str]]) -> NoReturn:
    lines = list(dict.fromkeys(f"  {key}: {problem}" for key, problem in problems))
    count = "1 problem" if len(lines) == 1 else f"{len(lines)} problems"
    raise InputError("\n".join([f"{origin} has {count}:", *lines[:MAX_LISTED]]))


def problems_of(error: ValidationError, table: Mapping[str, Any]) -> list[tuple[str, str]]:
    """(key, problem) pairs. Only the listed ones get a full message, because that is slow."""
    return [
        (_dotted_key(detail, table), _describe(detail))
        if index < MAX_LISTED
        else (str(detail["loc"]), detail["msg"])
        for index, detail in enumerate(error.errors())
    ]


def _valid_tables(table: Mapping[str, Any]) -> dict[str, Any]:
    """The valid tables of an invalid bench, so that the checks between tables can still run."""
    lowered = {key.lower(): value for key, value in table.items()}
    valid = {}
    for name, field in Bench.model_fields.items():
        with contextlib.suppress(ValidationError):
            value = lowered.get(name, field.get_default(call_default_factory=True))
            valid[name] = adapter(name).validate_python(value)
    if "experiments" not in valid and isinstance(lowered["experiments"], dict):
        valid["experiments"] = {}
        for name, experiment in lowered["experiments"].items():
            with contextlib.suppress(ValidationError):
                valid["experiments"] |= adapter("experiments").validate_python({name: experiment})
    return valid


@functools.cache
def adapter(name: str) -> TypeAdapter[Any]:
    """The validator of a "bench", an "experiment", or a table of the bench file."""
    schema = {"bench": Bench, "experiment": AnyExperiment}.get(name)
    return TypeAdapter(schema or Bench.model_fields[name].rebuild_annotation())


def _dotted_key(detail: ErrorDetails, table: Any) -> str:
    """The key as the user wrote it, without the steps that pydantic adds for unions."""
    parts: list[str] = []
    for step in detail["loc"]:
        if isinstance(table, dict) and step != kind_of(table) and step != "[key]":
            parts.append(str(step))
            folded = {str(key).lower(): value for key, value in table.items()}
            table = table.get(step, folded.get(str(step)))
    return ".".join(parts) or "the file"


def _describe(detail: ErrorDetails) -> str:
    if detail["type"] == "missing":
        return "is required"
    if detail["type"] == "extra_forbidden":
        key = str(detail["loc"][-1])
        known = _known_keys(Section)
        if key in known:
            return "does not belong in this table"
        near = difflib.get_close_matches(key, known, n=1)
        return f"is not a known key; did you mean {near[0]}?" if near else "is not a known key"
    message = detail["msg"].removeprefix("Value error, ").removeprefix("Input ")
    if detail["type"] in ("model_type", "dict_type"):
        message = "should be a table"
    elif detail["type"] == "string_pattern_mismatch":
        endpoint = detail["loc"][0] == "endpoints"
        name = "a plain name: letters, digits, _, -"
        message = f"should be {'tcp://HOST:PORT or ipc://PATH' if endpoint else name}"
    given = detail["input"]
    return message if isinstance(given, dict | None) else f"{message} (it is {given!r:.60})"


def _known_keys(schema: type[Section]) -> set[str]:
    return set(schema.model_fields).union(*map(_known_keys, schema.__subclasses__()))
