"""The `[sim]` table: the truth, for the simulator alone."""

from typing import Annotated, Literal

from pydantic import Field, field_validator

from seadaq.bench.tables.actuator import Coefficients, as_coefficients
from seadaq.bench.tables.section import NonNegative, Positive, Section, Whole


class Simulation(Section):
    # These override `[actuator]`.
    type: Literal["fsea", "rfsea", "tfsea", "general"] | None = None
    gear_ratio: Positive | None = None
    alpha: Positive | None = None
    beta: Positive | None = None
    stiffness: Positive | None = None
    motor_inertia: Positive | None = None
    load_inertia: Positive | None = None
    spring_inertia: NonNegative | None = None
    motor_damping: NonNegative | None = None
    load_damping: NonNegative | None = None
    spring_damping: NonNegative | None = None
    motor_friction: NonNegative | None = None

    efficiency: Coefficients = Field(default=[1.0])
    backlash: NonNegative = 0.0
    """The whole play, at the output."""
    current_lag: NonNegative = 0.0
    load_cell_noise: NonNegative = 0.0
    encoder_noise: NonNegative = 0.0
    fixture: Literal["free", "locked"] = "free"
    wire: Literal["uart", "usb"] | None = None
    """How the device is connected. Only a UART takes the time that `device.baud` says."""
    seed: Annotated[Whole, Field(ge=0, lt=2**63)] = 0

    _accept_plain_number = field_validator("efficiency", mode="before")(as_coefficients)
