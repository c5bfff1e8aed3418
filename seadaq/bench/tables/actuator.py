"""The `[actuator]` and `[efficiency]` tables."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import Field, ValidationInfo, create_model, field_validator, model_validator

from seadaq.bench.tables.section import NonNegative, Number, Positive, Section
from seadaq.errors import InputError
from seadaq.model.efficiency import rising_range
from seadaq.model.parameters import ACTUATOR_KEYS, PARAMETERS, REQUIRED_KEYS, PlantParameters
from seadaq.model.plant import USUAL_HYSTERESIS_SHARES, Plant, gearing
from seadaq.model.spring import LEAST_SLOPE, SLIDER_YIELDS, slope_range

MAX_DEGREE = 9
# The zero, the units and a calibration are valid only for one choice of these.
GEOMETRY_KEYS = ("type", "output", "spring", "gear_ratio", "alpha", "beta")

Coefficients = Annotated[list[Number], Field(min_length=1, max_length=MAX_DEGREE)]


def as_coefficients(value: Any) -> Any:
    """A plain number means c1."""
    return [value] if isinstance(value, int | float) else value


def parameter_type(key: str) -> Any:
    if PARAMETERS[key].required:
        return Positive
    lowest, highest = PARAMETERS[key].allowed
    return Annotated[Number, Field(ge=lowest, le=highest if highest < math.inf else None)]


class _Geometry(Section):
    type: Literal["fsea", "rfsea", "tfsea", "general"]
    output: Literal["rotary", "linear"] = "rotary"
    spring: Literal["rotary", "linear"] | None = None
    """Of a linear RFSEA: whether its motor's housing turns or slides on the spring."""
    gear_ratio: Positive | None = Field(default=None, validate_default=True)
    alpha: Positive | None = None
    beta: Positive | None = None

    @field_validator("gear_ratio")
    @classmethod
    def _require_ratio(cls, ratio: float | None, others: ValidationInfo) -> float | None:
        if ratio is None and others.data.get("type", "general") != "general":
            raise ValueError("is required")
        return ratio

    @model_validator(mode="after")
    def _check_gearing(self) -> Self:
        if self.spring and (self.type, self.output) != ("rfsea", "linear"):
            raise ValueError('spring belongs to type "rfsea" with a linear output')
        if self.type == "general":
            if self.alpha is None or self.beta is None:
                raise ValueError('type "general" needs alpha and beta')
            if self.gear_ratio and not math.isclose(self.gear_ratio, self.ratio, rel_tol=1e-4):
                raise ValueError(
                    f"gear_ratio is {self.gear_ratio:g} but alpha / beta is {self.ratio:g}"
                )
        elif self.alpha is not None or self.beta is not None:
            raise ValueError(f'alpha and beta belong to type "general", not "{self.type}"')
        elif self.type == "tfsea" and self.gear_ratio is not None and self.gear_ratio <= 1:
            raise ValueError(f"a tfsea needs a gear_ratio above 1, not {self.gear_ratio:g}")
        return self

    @property
    def gearing(self) -> tuple[float, float]:
        """Alpha and beta, for any type."""
        if self.alpha is not None and self.beta is not None:
            return self.alpha, self.beta
        assert self.gear_ratio is not None
        # A sliding housing has the spring after the screw, as an FSEA has.
        return gearing("fsea" if self.spring == "linear" else self.type, self.gear_ratio)

    @property
    def ratio(self) -> float:
        """The gear ratio, for any type."""
        alpha, beta = self.gearing
        return alpha / beta


if TYPE_CHECKING:

    class _Parameters(_Geometry, PlantParameters):  # type: ignore[misc]
        motor_inertia: float | None  # type: ignore[assignment]
        load_inertia: float | None  # type: ignore[assignment]

else:
    # A bench without a model can still run the experiments that measure one.
    _fields = {key: (parameter_type(key), PARAMETERS[key].default) for key in ACTUATOR_KEYS}
    _fields |= dict.fromkeys(REQUIRED_KEYS, (Positive | None, None)) | {"stiffness": Positive}
    _Parameters = create_model("_Parameters", __base__=_Geometry, **_fields)


class Actuator(_Parameters):  # type: ignore[misc]
    stiffness_source: Literal["nominal", "measured", "identified"] = "nominal"
    torque_reference: Literal["delivered", "commanded"] = "delivered"
    spring_range: Positive | None = None  # type: ignore[assignment]
    back_emf_share: NonNegative = 0.0
    hysteresis_shares: Annotated[
        list[NonNegative], Field(min_length=len(SLIDER_YIELDS), max_length=len(SLIDER_YIELDS))
    ] = Field(default=list(USUAL_HYSTERESIS_SHARES))

    @model_validator(mode="after")
    def _check_spring(self) -> Self:
        if self.spring_range is None and (self.hardening or self.asymmetry or self.hysteresis):
            raise ValueError("hardening, asymmetry and hysteresis need a spring_range")
        if slope_range(self.asymmetry, self.hardening)[0] < LEAST_SLOPE:
            raise ValueError(
                f"with this hardening and asymmetry, the spring's slope falls below "
                f"{LEAST_SLOPE:.0%} of its stiffness inside spring_range"
            )
        if not any(self.hysteresis_shares):
            raise ValueError("one of hysteresis_shares must be above 0")
        if self.output == "linear" and self.gravity_torque:
            raise ValueError("gravity_torque is that of an arm, and needs a rotary output")
        return self

    @property
    def has_model(self) -> bool:
        return all(getattr(self, key) is not None for key in REQUIRED_KEYS)

    @property
    def locked_resonance(self) -> float | None:
        """In rad/s, of the motor on the spring with the load locked."""
        if self.motor_inertia is None:
            return None
        swinging = self.motor_inertia / self.gearing[1] ** 2 + self.spring_inertia
        return math.sqrt(self.stiffness / swinging)

    def plant(self) -> Plant:
        if not self.has_model:
            raise InputError(
                "there is no model without actuator.motor_inertia and actuator.load_inertia: "
                "give them, or use the bench file that `seadaq calibrate` writes"
            )
        return self.static_plant()

    def static_plant(self) -> Plant:
        """Enough for the spring's law and gravity: an inertia that is not given is NaN."""
        values = {key: getattr(self, key) for key in ACTUATOR_KEYS}
        values["spring_range"] = self.spring_range or PARAMETERS["spring_range"].default
        values |= {key: math.nan for key in REQUIRED_KEYS if values[key] is None}
        (alpha, beta), shares = self.gearing, tuple(self.hysteresis_shares)
        return Plant(alpha=alpha, beta=beta, hysteresis_shares=shares, **values)

    def apparent_plant(self) -> Plant:
        """As a command sees it: the driver's current loop makes the rotor seem heavier."""
        plant = self.plant()
        return replace(plant, motor_inertia=(1 + self.back_emf_share) * plant.motor_inertia)


class Efficiency(Section):
    coefficients: Coefficients
    range: Positive | None = None
    apply: Literal["compensate", "estimate"] = "compensate"

    _accept_plain_number = field_validator("coefficients", mode="before")(as_coefficients)

    @model_validator(mode="after")
    def _check_rising(self) -> Self:
        rises_to = rising_range(self.coefficients)
        if rises_to == 0:
            raise ValueError("the first of the coefficients must be above 0")
        if self.range is None and any(self.coefficients[1:]):
            raise ValueError(
                "range is required, because a polynomial holds only where it was fitted"
            )
        if self.range is not None and rises_to <= self.range:
            raise ValueError(
                f"the coefficients stop rising at a command of {rises_to:.4g} Nm, inside the "
                f"range of {self.range:g} Nm: lower the range or fit a lower degree"
            )
        return self
