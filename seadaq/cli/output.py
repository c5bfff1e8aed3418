"""What every command prints: results on stdout, messages on stderr."""

import codecs
import io
import json
import sys
from collections.abc import Container, Iterable, Mapping
from typing import Any

from seadaq.errors import SeadaqError
from seadaq.json_values import jsonable

_SIGNS = {"±": "+/-", "°": "deg", "·": "*", "×": "x", "µ": "u", "−": "-"}
_SIGNS |= {sign: f"^{power}" for power, sign in enumerate("²³⁴⁵⁶⁷⁸⁹", 2)}


def print_result(
    result: Mapping[str, Any],
    text: str,
    *,
    as_json: bool,
    warnings: Iterable[str] = (),
    shown: Container[str] = (),
    failure: SeadaqError | None = None,
) -> None:
    """Print `result` as JSON or `text` for people, and on stderr each warning not yet `shown`.

    A `failure` is printed after the partial result, and ends the command with its exit status.
    """
    warnings = list(dict.fromkeys(warnings))
    for warning in warnings:
        if warning not in shown:
            print(f"warning: {warning}", file=sys.stderr)
    if as_json:
        error = {"error": str(failure)} if failure else {}
        print(json_text({**result, **error, "warnings": warnings}))
    elif text:
        print(text)
    if failure:
        print(f"error: {failure}", file=sys.stderr)
        raise SystemExit(failure.exit_status)


def spell_out_signs() -> None:
    """Under a locale that lacks a sign, such as ±, print it in plain characters."""

    def spelled(error: UnicodeError) -> tuple[str, int]:
        assert isinstance(error, UnicodeEncodeError)
        signs = error.object[error.start : error.end]
        return "".join(_SIGNS.get(sign, ascii(sign)[1:-1]) for sign in signs), error.end

    codecs.register_error("seadaq", spelled)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="seadaq")


def json_text(result: Mapping[str, Any]) -> str:
    return json.dumps(jsonable(result), default=str, allow_nan=False)
