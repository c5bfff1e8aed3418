"""Reading the TOML of a bench or calibration file."""

import re
import tomllib
from pathlib import Path
from typing import Any

from seadaq.bench.text import read_text
from seadaq.errors import InputError

MAX_BYTES = 1 << 20
# tomllib's memory grows with the square of a dotted key's length.
_DEEP_KEY = re.compile(r"""(\.[ \t]*+([\w-]++|"([^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){16}""")
_TOO_DEEP = "holds a value that is nested too deeply or too long"


def read_toml(path: Path, *, newest_format: int) -> tuple[dict[str, Any], str]:
    """The file's table, with its top keys in lower case, and its text."""
    text = read_text(path, max_bytes=MAX_BYTES)
    if _DEEP_KEY.search(text):
        raise InputError(f"{path} {_TOO_DEEP}: a key may have 16 parts")
    try:
        parsed = tomllib.loads("\n".join(text.splitlines()).replace("\N{NO-BREAK SPACE}", " "))
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"{path} is not valid TOML: {error}. Numbers take a decimal point and no unit, "
            'and words take "straight quotes"'
        ) from error
    except (RecursionError, ValueError) as error:
        raise InputError(f"{path} {_TOO_DEEP}") from error
    table = {key.lower(): value for key, value in parsed.items()}
    if len(table) < len(parsed):
        raise InputError(f"{path} gives a key twice, in different letter case")
    version = table.get("format", newest_format)
    if isinstance(version, int) and version > newest_format:
        raise InputError(
            f"{path} has format {version}, and this seadaq reads up to {newest_format}: "
            "upgrade seadaq"
        )
    return table, text
