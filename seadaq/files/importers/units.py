"""The units that are accepted in a column's SCALE, in its name and in a row of units."""

import math
import re

from seadaq.errors import InputError
from seadaq.model.plant import STANDARD_GRAVITY

_POUND_FORCE = 0.45359237 * STANDARD_GRAVITY

_SPELLINGS: dict[str, dict[str, float]] = {
    "time": {
        "s sec secs second seconds": 1.0,
        "ms msec millis millisecond milliseconds": 1e-3,
        "us usec micros microsecond microseconds": 1e-6,
        "ns nanosecond nanoseconds": 1e-9,
        "min minute minutes": 60.0,
    },
    "angle": {
        "rad radian radians": 1.0,
        "mrad": 1e-3,
        "deg degs degree degrees °": math.pi / 180,
        "rev revs turn turns": math.tau,
    },
    "angular speed": {
        "rad/s": 1.0,
        "deg/s °/s": math.pi / 180,
        "rev/s turns/s rps": math.tau,
        "rpm": math.tau / 60,
    },
    "length": {"m": 1.0, "cm": 1e-2, "mm": 1e-3, "um": 1e-6, "inch": 0.0254},
    "speed": {"m/s": 1.0, "mm/s": 1e-3},
    "force": {
        "n": 1.0,
        "mn": 1e-3,
        "kn": 1e3,
        "kgf": STANDARD_GRAVITY,
        "gf": 1e-3 * STANDARD_GRAVITY,
        "lbf": _POUND_FORCE,
    },
    "torque": {
        "nm": 1.0,
        "mnm nmm": 1e-3,
        "ncm": 1e-2,
        "knm": 1e3,
        "kgfm": STANDARD_GRAVITY,
        "kgfcm kgcm": 1e-2 * STANDARD_GRAVITY,
        "lbfin lbin inlb inlbf": 0.0254 * _POUND_FORCE,
        "lbfft lbft ftlb ftlbf": 0.3048 * _POUND_FORCE,
        "ozin ozfin": 0.0254 * _POUND_FORCE / 16,
    },
    "mass": {"kg": 1.0, "g": 1e-3, "lb": 0.45359237},
    "current": {"a": 1.0, "ma": 1e-3},
    "voltage": {"v": 1.0, "mv": 1e-3},
    "frequency": {"hz": 1.0},
}
_UNITS = {
    word: (quantity, factor)
    for quantity, spellings in _SPELLINGS.items()
    for words, factor in spellings.items()
    for word in words.split()
}
_UNSCALED = {"", "%", "count", "counts", "ticks", "°c", "degc", "j", "w", "unit", "units"}
# Between the words of a name, as in load_angle and loadAngle. It does not split mNm.
_WORD_BREAK = re.compile(r"[^\w°%]+|_|(?<=[a-z]{2})(?=[A-Z])|(?<=\w)(?=[°%])")
_BRACKETED = re.compile(r"(.*?)\s*[\[({]([^\[\](){}]*)[\])}]")


def _normalise(unit: str) -> str:
    # In bench data "nm" is a torque in lower case, never nanometres.
    return re.sub(r"[\s.*·⋅_()\[\]{}-]", "", unit.casefold()).replace("μ", "u").replace("º", "°")


def unit_factor(unit: str) -> float | None:
    """The factor that converts a value in `unit` to SI, or None for an unknown unit."""
    return _UNITS.get(_normalise(unit), (None, None))[1]


def quantity_of(unit: str) -> str | None:
    """The physical quantity, such as "torque", or None for an unknown unit."""
    return _UNITS.get(_normalise(unit), (None, None))[0]


def looks_like_unit(text: str) -> bool:
    return _normalise(text) in _UNITS or _normalise(text) in _UNSCALED or text[:1] in "[("


def split_unit(name: str) -> tuple[str, str]:
    """`angle [deg]` as the name and the unit; a name without brackets has the unit ""."""
    match = _BRACKETED.fullmatch(name)
    return (match[1], match[2]) if match and match[1] else (name, "")


def name_and_unit(name: str, *, of_time: bool = False) -> tuple[list[str], str]:
    """A name's words in lower case, and its unit: in brackets, or from the first unit word on.

    So `knee_angle_deg` is in "deg", and `moment_Nm_per_kg` in "Nm per kg".
    """
    name, unit = split_unit(name)
    words = [word for word in _WORD_BREAK.split(name) if word]
    starts = [index for index, word in enumerate(words) if _is_unit_word(word, of_time)]
    start = starts[0] if starts and not unit else len(words)
    return [word.casefold() for word in words[:start]], unit or " ".join(words[start:])


def _is_unit_word(word: str, of_time: bool) -> bool:
    """In a name, the m of `tau_m` and the min of `torque_min` are seldom units."""
    if (word.isalpha() and len(word) == 1) or word.casefold() == "min":
        return word in ("N", "A", "V") or (of_time and quantity_of(word) == "time")
    return looks_like_unit(word)


def parse_scale(scale: str) -> float:
    """A unit or a factor, with a minus to flip the sign."""
    text = scale.strip().replace("−", "-")
    try:
        factor = float(text)
    except ValueError:
        size = 1.0 if text == "-" else unit_factor(text)
        if size is None:
            raise InputError(
                f"'{scale}' is neither a factor to SI, such as 0.001 or -1, nor one of the units "
                "s, ms, us, ns, min, rad, mrad, deg, rev, rpm, m, cm, mm, um, inch, N, kN, kgf, "
                "lbf, Nm, mNm, Ncm, kgfcm, lbfin, lbfft, ozin, kg, g, lb, A, mA, V, mV"
            ) from None
        return -size if text.startswith("-") else size
    if factor == 0 or not math.isfinite(factor):
        raise InputError(f"the scale of a column must be finite and not 0, and it is {scale}")
    return factor
