"""What can be made to happen to the simulated bench, through its side channel."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import Field, TypeAdapter, ValidationError

from seadaq.bench.tables.experiments import Fixture
from seadaq.bench.tables.section import NonNegative, Number, Section, Whole, by_kind
from seadaq.bench.validation import problems_of, refuse

Ticks = Annotated[Whole, Field(ge=1, le=10**9)]
Place = Literal["motor", "load", "spring"]


class BaseHappening(Section):
    at: Annotated[Whole, Field(ge=0)] | None = None
    """The tick before whose sample it happens; the next one if left out."""


class Lasting(BaseHappening):
    ticks: Ticks | None = None
    """How long it lasts; until `mend` if left out."""


class WireFault(Lasting):
    kind: Literal["drop", "corrupt", "duplicate", "split", "delay", "stall"]
    direction: Literal["to_host", "to_device", "both"] = "both"
    share: Annotated[Number, Field(gt=0, le=1)] = 0.01
    """Of the bytes, for "corrupt"."""
    by: Annotated[Ticks, Field(le=100_000)] = 1
    """Ticks, for "delay"."""


class Condition(Lasting):
    kind: Literal[
        "unplug", "emergency_stop", "driver_fault", "sensor_fault", "unanswered", "sensor_silence"
    ]


class Reading(Lasting):
    """What a sensor reads, whatever the truth is."""

    kind: Literal["temperature", "measured_torque"]
    value: Number


class WrongClock(Lasting):
    """The board ticks at `value` times the rate that it has agreed to."""

    kind: Literal["clock"]
    value: Annotated[Number, Field(ge=0.1, le=10)]


class OutsideTorque(Lasting):
    kind: Literal["outside_torque"]
    value: Number


class StuckEncoder(Lasting):
    kind: Literal["stuck_encoder"]
    place: Place


class ReversedEncoder(BaseHappening):
    kind: Literal["reversed_encoder"]
    place: Place


class EncoderJump(BaseHappening):
    kind: Literal["encoder_jump"]
    place: Place
    counts: Number


class BootText(BaseHappening):
    """Text on the wire, with or without a real restart behind it."""

    kind: Literal["boot_text", "reboot"]
    text: Annotated[str, Field(max_length=2000)] = "bootloader 1.0\r\nstarting...\r\n"


class FixtureChange(BaseHappening):
    kind: Literal["fixture"]
    fixture: Fixture
    amplitude: NonNegative = 0.0
    frequency: NonNegative = 0.0


class DriverSetting(BaseHappening):
    """Changes the saved configuration of an emulated driver, at once."""

    at: None = None
    kind: Literal["driver_setting"]
    name: Annotated[str, Field(max_length=200)]
    value: Number


class Mend(BaseHappening):
    """Ends everything that lasts."""

    kind: Literal["mend"]


if TYPE_CHECKING:
    Happening = (
        WireFault
        | Condition
        | Reading
        | WrongClock
        | OutsideTorque
        | StuckEncoder
        | ReversedEncoder
        | EncoderJump
        | BootText
        | FixtureChange
        | DriverSetting
        | Mend
    )
else:
    Happening = by_kind(
        *(WireFault, Condition, Reading, WrongClock, OutsideTorque, StuckEncoder),
        *(ReversedEncoder, EncoderJump, BootText, FixtureChange, DriverSetting, Mend),
    )

_ADAPTER: TypeAdapter[Happening] = TypeAdapter(Happening)


def parse_happening(table: Mapping[str, Any]) -> Happening:
    try:
        return _ADAPTER.validate_python(table)
    except ValidationError as error:
        refuse("the request to the simulator", problems_of(error, table))
