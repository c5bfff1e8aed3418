"""Changing one table of a bench file and leaving the rest, comments included, as it was written."""

from collections.abc import Mapping
from typing import Any

import tomlkit


def with_table(text: str, name: str, values: Mapping[str, Any]) -> str:
    """`text` with exactly `values` in its table `name`. Keys that stay keep their comments."""
    document = tomlkit.parse("\n".join(text.splitlines()) + "\n")
    name_in_file = next((key for key in document if key.lower() == name), name)
    table = document.setdefault(name_in_file, tomlkit.table())
    spelling = {key.lower(): key for key in table}
    for key, value in values.items():
        table[spelling.pop(key, key)] = value
    for leftover in spelling.values():
        del table[leftover]
    return document.as_string().replace("\n", "\r\n" if "\r\n" in text else "\n")
