"""What a column's name says: its unit, in brackets or as a suffix, and its quantity."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from string import ascii_lowercase

from seadaq.bench.signals import SIGNALS
from seadaq.files.importers.units import is_unit, quantity_of

POSITION, EFFORT = frozenset(("angle", "length")), frozenset(("torque", "force"))
_QUANTITIES_BY_WORDS: dict[str, Collection[str]] = {
    "t time times timestamp stamp elapsed clock duration": ["time"],
    "angle ang theta phi twist rotation": ["angle"],
    "position pos deflection displacement": POSITION,
    "length distance travel stroke extension": ["length"],
    "speed velocity vel omega rate dot": ["angular speed", "speed"],
    "acceleration accel acc ax ay az": ["angular acceleration", "acceleration"],
    "torque moment tau": ["torque"],
    "force": ["force"],
    "mass weight": ["mass"],
    "current iq": ["current"],
    "voltage": ["voltage"],
}
_QUANTITIES = {
    word: frozenset(quantities)
    for words, quantities in _QUANTITIES_BY_WORDS.items()
    for word in words.split()
}
# Units that also mean other things, as in torque_min, motor_rev and angle_ma (a moving average).
_DOUBTFUL = {"min", "rev", "turn", "second", "in", "ft", "foot", "lb", "hr", "amp", "grad"}
_DOUBTFUL |= {"ms", "us", "ns", "ma", "ua", "mv", "uv", "mn", "gn", "gf", *ascii_lowercase}
_SURE_IN_THIS_CASE = {"N", "V", "mN", "mA", "uA", "mV", "uV"}
# What brackets hold when they tell signals apart, as in `angle (motor)` and `q[0]`.
_LABEL = re.compile(
    r"(?:(?:motor|load|joint|link|spring|rotor|shaft|sensor|encoder|input|output|side|left|right"
    r"|filtered|measured|actual|estimated|desired|commanded|command|cmd|target|reference|ref"
    r"|setpoint|mean|average|value|avg|max|peak|channel|ch|axis|run|trial|[xyz](?!\d)|\d++(?![.e]))[\s_,:-]*+)*+",
    re.IGNORECASE,
)
_BRACKETS = re.compile(r"[\[({]([^\[\](){}]*)[\])}]")
# Between the words of a name, as in load_angle and loadAngle. It does not split mNm.
_WORD_BREAK = re.compile(
    r"[^\w°%]+|_|(?<=[a-z][a-z\d])(?<!torque[mk])(?=[A-Z])|(?<=torque)(?=[mk]N)|(?<=\w)(?=[°%])"
)
# After a unit, these words change its meaning, as in moment_Nm_per_kg and angle_deg_x100.
_PART_OF_UNIT = re.compile(r"per|sq|squared|[xe]\d+|10+", re.IGNORECASE)
# After these words, A is a name and not amperes.
_LETTERED = {"channel", "ch", "phase", "sensor", "encoder", "enc", "axis", "side", "port"}
_MAX_NAME = 200
_OWN_NAMES = {signal.name for signal in SIGNALS}


@dataclass(frozen=True)
class NameParts:
    stem: str
    """The name without its unit."""
    unit: str = ""
    possible_unit: str = ""
    """A last word that may or may not be a unit, as in `motor_rev`."""

    @property
    def words(self) -> list[str]:
        return [word.casefold() for word in _words(self.stem)]

    @property
    def quantities(self) -> frozenset[str]:
        """What the name may stand for. Its last such word decides, as in `torque_angle`."""
        words = (word.rstrip("0123456789") for word in reversed(self.words))
        return next((_QUANTITIES[word] for word in words if word in _QUANTITIES), frozenset())


def is_label(text: str) -> bool:
    """Whether the text in brackets or in a row of units is blank, or plainly not a unit."""
    return bool(_LABEL.fullmatch(text.strip("-–[](){} ")))


def parse_name(name: str, *, is_time: bool = False) -> NameParts:
    """`is_time` says that the column is used as the time, so that `x_min` is in minutes."""
    if name in _OWN_NAMES or len(name) > _MAX_NAME:
        return NameParts(name)
    unknown = None
    for group in reversed(list(_BRACKETS.finditer(name))):
        stem = (name[: group.start()].rstrip("_/ ") + name[group.end() :]).strip()
        texts = [text.strip() for text in re.split("[,;] ", group[1]) if not is_label(text)]
        if len(texts) == 1 and is_unit(texts[0]):
            return NameParts(stem, texts[0])
        if texts and stem:
            unknown = unknown or NameParts(stem, group[1])
    parts = _parse_suffix(without_brackets(name), is_time)
    return parts if parts.unit else unknown or replace(parts, stem=name)


def without_brackets(name: str) -> str:
    return _BRACKETS.sub("", name).strip()


def _words(text: str) -> list[str]:
    return [word for word in _WORD_BREAK.split(text) if word]


def _parse_suffix(name: str, is_time: bool) -> NameParts:
    words, end = _words(name), 0
    if len(words) > 1 and words[-2].casefold() in _LETTERED and words[-1] == "A":
        return NameParts(name)
    for index, word in enumerate(words):
        before, end = NameParts(name[:end]), name.index(word, end) + len(word)
        named = frozenset(["time"]) if is_time else before.quantities
        unit, rest = _longest_unit(words[index:], named)
        if unit and not _is_doubtful(unit, named, is_last=not rest):
            if any(_PART_OF_UNIT.fullmatch(w) or _is_sure_unit(w) for w in rest):
                return replace(before, unit=" ".join(words[index:]))
            after = NameParts("_".join(rest))
            if not after.quantities or quantity_of(unit) in (None, *after.quantities):
                return NameParts("_".join(filter(None, (before.stem, after.stem))), unit)
        elif unit and index and not rest and not named and len(unit) > 1 and unit != "in":
            return NameParts(name, possible_unit=unit)
    return NameParts(name)


def _longest_unit(words: list[str], named: frozenset[str]) -> tuple[str, list[str]]:
    """The unit that the words begin with, as in rad_s or mN_m, and the words after it."""
    first = quantity_of(words[0])
    for count in range(min(4, len(words)), 1, -1):
        parts = [word for word in words[:count] if word.casefold() != "per"]
        for unit in ("·".join(parts), "/".join(parts)):
            quantity = quantity_of(unit)
            if "·" in unit:  # N_m is a product, and neither Nm_m nor m_Nm is one
                fits = quantity == "torque" and "torque" not in map(quantity_of, parts)
            else:  # angle_deg_min is no speed
                fits = "/" in unit and quantity is not None and first not in named
            if fits and (words[0] not in ("m", "in") or quantity in named):
                return unit, words[count:]
    return words[0] if is_unit(words[0]) else "", words[1:]


def _is_sure_unit(word: str) -> bool:
    return word in _SURE_IN_THIS_CASE or (word.casefold() not in _DOUBTFUL and is_unit(word))


def _is_doubtful(unit: str, named: frozenset[str], *, is_last: bool) -> bool:
    """A word with other meanings is a unit only at the end of a name that suits it."""
    if _is_sure_unit(unit):
        return False
    if not is_last:
        return True
    if unit == "A":  # torque_A is in amperes, and angle_A is beside angle_B
        return bool(named & POSITION)
    if unit.casefold() in ("m", "in"):  # pos_m is the motor's, and pos_in is the input's
        return named != {"length"}
    return quantity_of(unit) not in named and (unit, "acceleration" in named) != ("g", True)
