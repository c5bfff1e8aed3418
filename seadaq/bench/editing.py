"""Changing a part of a bench file and leaving the rest, comments included, as it was written."""

from collections.abc import Mapping
from typing import Any

import tomlkit


def with_table(text: str, name: str, values: Mapping[str, Any]) -> str:
    """`text` with exactly `values` in its table `name`. Keys that stay keep their comments."""
    document = _parsed(text)
    table = document.setdefault(_spelling(document, name), tomlkit.table())
    spelling = {key.lower(): key for key in table}
    for key, value in values.items():
        table[spelling.pop(key, key)] = value
    for leftover in spelling.values():
        del table[leftover]
    return _written(document, text)


def with_values(text: str, values: Mapping[tuple[str, ...], Any]) -> str:
    """`text` with each value at its path of keys."""
    document = _parsed(text)
    for (*path, key), value in values.items():
        table: Any = document
        for name in path:
            table = table.setdefault(_spelling(table, name), tomlkit.table(is_super_table=True))
        table[_spelling(table, key)] = value
    return _written(document, text)


def _spelling(table: Mapping[str, Any], key: str) -> str:
    return key if key in table else next((each for each in table if each.lower() == key), key)


def _parsed(text: str) -> tomlkit.TOMLDocument:
    return tomlkit.parse("\n".join(text.splitlines()) + "\n")


def _written(document: tomlkit.TOMLDocument, original: str) -> str:
    return document.as_string().replace("\n", "\r\n" if "\r\n" in original else "\n")
