"""The units that are accepted in a column's SCALE, in its name and in a row of units."""

import math
import re
import unicodedata

from seadaq.errors import InputError
from seadaq.model.plant import STANDARD_GRAVITY

_POUND, _INCH, _DEGREE = 0.45359237, 0.0254, math.pi / 180
_POUND_FORCE = _POUND * STANDARD_GRAVITY

_SPELLINGS: dict[str, dict[str, float]] = {
    "time": {
        "s sec secs second seconds": 1.0,
        "ms msec msecs millis millisec millisecond milliseconds": 1e-3,
        "us usec usecs micros microsec microsecond microseconds": 1e-6,
        "ns nsec nanos nanosec nanosecond nanoseconds": 1e-9,
        "min mins minute minutes": 60.0,
        "h hr hour hours": 3600.0,
    },
    "angle": {
        "rad rads radian radians": 1.0,
        "mrad millirad milliradian milliradians": 1e-3,
        "urad microrad microradian microradians": 1e-6,
        "deg degs degree degrees °": _DEGREE,
        "cdeg centidegree centidegrees": 1e-2 * _DEGREE,
        "mdeg millidegree millidegrees": 1e-3 * _DEGREE,
        "arcmin arcmins arcminute arcminutes": _DEGREE / 60,
        "arcsec arcsecs arcsecond arcseconds": _DEGREE / 3600,
        "rev revs revolution revolutions rotations turn turns": math.tau,
    },
    "angular speed": {"radps": 1.0, "dps degps": _DEGREE, "rps": math.tau, "rpm": math.tau / 60},
    "length": {
        "m meter meters metre metres": 1.0,
        "cm centimeter centimeters centimetre centimetres": 1e-2,
        "mm millimeter millimeters millimetre millimetres": 1e-3,
        "um micron microns micrometer micrometers micrometre micrometres": 1e-6,
        "in inch inches": _INCH,
        "ft foot feet": 12 * _INCH,
    },
    "acceleration": {"gn": STANDARD_GRAVITY},
    "force": {
        "n newton newtons": 1.0,
        "mn millinewton millinewtons": 1e-3,
        "kn kilonewton kilonewtons": 1e3,
        "kgf": STANDARD_GRAVITY,
        "gf": 1e-3 * STANDARD_GRAVITY,
        "lbf": _POUND_FORCE,
        "ozf": _POUND_FORCE / 16,
    },
    "torque": {
        "nm newtonmeter newtonmeters newtonmetre newtonmetres": 1.0,
        "unm": 1e-6,
        "mnm nmm": 1e-3,
        "ncm cnm": 1e-2,
        "knm": 1e3,
        "kgfm": STANDARD_GRAVITY,
        "kgfcm kgcm": 1e-2 * STANDARD_GRAVITY,
        "gfcm gcm": 1e-5 * STANDARD_GRAVITY,
        "lbfin lbin lbsin inlb inlbs inlbf": _INCH * _POUND_FORCE,
        "lbfft lbft lbsft ftlb ftlbs ftlbf": 12 * _INCH * _POUND_FORCE,
        "ozin ozfin inoz inozf ozinch": _INCH * _POUND_FORCE / 16,
    },
    "mass": {"kg kilogram kilograms": 1.0, "g gram grams": 1e-3, "lb lbs pound pounds": _POUND},
    "current": {"a amp amps ampere amperes": 1.0, "ma milliamp milliamps": 1e-3, "ua": 1e-6},
    "voltage": {"v volt volts": 1.0, "mv millivolt millivolts": 1e-3, "uv": 1e-6},
    "frequency": {"hz": 1.0, "khz": 1e3},
    "energy": {"j joule joules": 1.0},
    "power": {"w watt watts": 1.0},
    "temperature": {"°c degc celsius": 1.0},
    "damping": {"nms/rad ns/m": 1.0},
}
_UNITS = {
    word: (quantity, factor)
    for quantity, spellings in _SPELLINGS.items()
    for words, factor in spellings.items()
    for word in words.split()
}
_QUOTIENTS = {
    ("angle", "time"): "angular speed",
    ("length", "time"): "speed",
    ("angular speed", "time"): "angular acceleration",
    ("speed", "time"): "acceleration",
    ("torque", "angle"): "stiffness",
    ("force", "length"): "stiffness",
}
# Units whose size only the user knows.
_DEVICE_UNITS = {"%", "pct", "percent", "count", "counts", "cnt", "cnts", "cts", "tick", "ticks"}
_DEVICE_UNITS |= {"steps", "pulses", "lsb", "adc", "bits", "oz", "grad"}
_MAX_SPELLING = 40


def _normalise(unit: str) -> str:
    # In bench data "nm" is a torque in lower case, never nanometres.
    text = unicodedata.normalize("NFKC", re.sub("[º˚]", "°", unit)).casefold().replace("μ", "u")
    text = re.sub(r"[\s_-]per[\s_-]", "/", text.replace("−", "-"))
    text = re.sub(r"(s|min)\^?-([12])", r"/\1\2", text)
    text = re.sub(r"[\s.*·⋅∙•×^_()\[\]{}-]", "", text)
    return re.sub(r"(/[a-z]+)([12])$", lambda power: power[1] * int(power[2]), text)


def _look_up(spelling: str) -> tuple[str, float] | None:
    if spelling in _UNITS or "/" not in spelling or len(spelling) > _MAX_SPELLING:
        return _UNITS.get(spelling)
    above, below = map(_look_up, spelling.rsplit("/", 1))
    if above and below and (quantity := _QUOTIENTS.get((above[0], below[0]))):
        return quantity, above[1] / below[1]
    return None


def unit_factor(unit: str) -> float | None:
    """The factor that converts a value in `unit` to SI, or None for an unknown unit."""
    return (_look_up(_normalise(unit)) or (None, None))[1]


def quantity_of(unit: str) -> str | None:
    """The physical quantity, such as "torque", or None for an unknown unit."""
    return (_look_up(_normalise(unit)) or (None, None))[0]


def is_unit(text: str) -> bool:
    """Whether it is a unit, even one of unknown size such as counts."""
    return quantity_of(text) is not None or _normalise(text) in _DEVICE_UNITS


def looks_like_unit(cell: str) -> bool:
    """Whether it could be in a row of units."""
    return is_unit(cell) or _normalise(cell) in ("", "unit", "units") or cell[:1] in "[("


def is_factor(scale: str) -> bool:
    """Whether a scale converts to SI, and does not only flip the sign."""
    return scale not in ("", "-") and (parse_scale(scale) != -1 or is_unit(scale))


def parse_scale(scale: str) -> float:
    """A unit or a factor, with a minus to flip the sign."""
    text = scale.strip().replace("−", "-")
    try:
        factor = float(text)
    except ValueError:
        size = 1.0 if text == "-" else unit_factor(text)
        if size is None:
            raise InputError(
                f"'{scale}' is neither a factor to SI, such as 0.001 or -1, nor a known unit, such "
                "as s, ms, us, ns, min, rad, mrad, deg, arcmin, rev, rpm, m, cm, mm, um, inch, N, "
                "kN, kgf, lbf, Nm, mNm, Ncm, kgfcm, lbfin, lbfft, ozin, kg, g, lb, A, mA, V or mV"
            ) from None
        return -size if text.startswith("-") else size
    if factor == 0 or not math.isfinite(factor):
        raise InputError(f"the scale of a column must be finite and not 0, and it is {scale}")
    return factor
