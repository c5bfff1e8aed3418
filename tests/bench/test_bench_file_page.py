"""docs/bench-file.md against the schema."""

import json
import re
from pathlib import Path
from typing import get_args

import pytest

from seadaq.bench.schema import Bench
from seadaq.bench.tables.hardware import Encoder, Encoders
from seadaq.bench.tables.section import Section

PAGE = (Path(__file__).parents[2] / "docs" / "bench-file.md").read_text(encoding="utf-8")
SECTIONS = dict(re.findall(r"(?ms)^## (.+?)\n(.*?)(?=^## |\Z)", PAGE))
TABLES = [name for name in Bench.model_fields if name not in ("format", "name", "calibration")]


def schemas_in(annotation):
    if isinstance(annotation, type) and issubclass(annotation, Section):
        yield annotation
        inner = [field.annotation for field in annotation.model_fields.values()]
    else:
        inner = get_args(annotation)
    for each in inner:
        yield from schemas_in(each)


def schemas_of(table):
    return set(schemas_in(Bench.model_fields[table].annotation))


def rows(text, heading):
    """The second cell of each row, for each word in its first."""
    found = re.search(rf"(?ms)^\| {heading} \|.*?\n.*?\n(.*?)(\n\n|\Z)", text)
    cells = [line.split("|")[1:3] for line in found[1].splitlines()] if found else []
    return {word: second.strip() for first, second in cells for word in words(first)}


def words(text):
    return set(re.findall(r"`(\w+)`", text))


def value_of(cell):
    return cell if cell == "required" else json.loads(cell.strip("`") or "null")


def defaults(schema):
    fields = schema.model_fields.items()
    return {key: "required" if field.is_required() else field.default for key, field in fields}


def stated_defaults(text):
    return {key: value_of(cell) for key, cell in rows(text, "Key").items()}


def test_the_top_has_the_keys_that_are_not_tables():
    expected = {key: value for key, value in defaults(Bench).items() if key not in TABLES}
    assert stated_defaults(SECTIONS["The top of the file"]) == expected


@pytest.mark.parametrize("table", TABLES)
def test_each_table_has_every_key_and_the_true_defaults(table):
    text, schemas = SECTIONS[f"`[{table}]`"], schemas_of(table)
    if table == "encoders":
        assert set(re.findall(r"`\[encoders\.(\w+)\]`", text)) == set(Encoders.model_fields)
        schemas = {Encoder}
    assert {key for schema in schemas for key in schema.model_fields} <= words(text)
    if len(schemas) == 1 and (stated := stated_defaults(text)):
        assert stated == defaults(*schemas)


@pytest.mark.parametrize("table", ["controllers", "experiments"])
def test_each_kind_has_its_own_keys(table):
    text = SECTIONS[f"`[{table}]`"]
    shared = {"kind", "at", *rows(text, "Key")}
    kinds = {
        kind: schema
        for schema in schemas_of(table)
        if "kind" in schema.model_fields
        for kind in get_args(schema.model_fields["kind"].annotation)
    }
    stated = rows(text, "Kind")
    assert stated.keys() == kinds.keys()
    for kind, cell in stated.items():
        assert words(cell) == set(kinds[kind].model_fields) - shared
        for key, value in re.findall(r"`(\w+)` = ([^,]+)", cell):
            assert value_of(value) == defaults(kinds[kind])[key]
