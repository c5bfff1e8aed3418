"""The simulated actuator as its sensors see it."""

import math
import random

from seadaq._cext.plant import SimulatedPlant
from seadaq.bench.schema import Bench
from seadaq.bench.tables.actuator import DYNAMIC_KEYS, Actuator
from seadaq.errors import InputError
from seadaq.model.plant import Plant

LOAD_CELL_COUNTS = 2**20
"""At the output torque of `limits.motor_torque`."""


def true_plant(bench: Bench) -> Plant:
    """`[actuator]` as written, with the keys of `[sim]` in their place."""
    keys = ("type", "gear_ratio", "alpha", "beta", *DYNAMIC_KEYS)
    overrides = bench.sim.model_dump(include=set(keys), exclude_none=True)
    written = bench.actuator.model_dump()
    if overrides.get("type", written["type"]) == "general":
        written["gear_ratio"] = None
    else:
        written |= {"alpha": None, "beta": None, "gear_ratio": bench.actuator.ratio}
    try:
        truth = Actuator.model_validate(written | overrides)
    except ValueError as error:
        raise InputError(
            "[sim] changes the type or gearing, but does not give all of it"
        ) from error
    if not truth.has_model:
        raise InputError(
            "the simulator needs motor_inertia and load_inertia, in [actuator] or in [sim]"
        )
    return truth.plant()


class SimulatedActuator:
    """A plant with two quantised, wrapping encoders and a load cell, which start anywhere."""

    def __init__(self, bench: Bench) -> None:
        self.truth = truth = true_plant(bench)
        self.plant = SimulatedPlant(truth, bench.sim)
        self.advance = self.plant.advance
        self._alpha, self._beta = truth.alpha, truth.beta
        self._random = random.Random(bench.sim.seed)
        self._encoder_noise = bench.sim.encoder_noise
        self._load_cell_noise = bench.sim.load_cell_noise
        self._encoders = [
            (place, encoder.sign / encoder.step, encoder.wraps_at)
            for place, encoder in bench.encoders.fitted.items()
        ]
        self._offsets = [self._random.uniform(0, wraps_at) for *_, wraps_at in self._encoders]
        full_scale = bench.limits.motor_torque * truth.alpha / truth.beta
        written = bench.load_cell.scale if bench.load_cell else None
        self.load_cell_scale = written or full_scale / LOAD_CELL_COUNTS
        self._load_cell_offset = self._random.uniform(-0.1, 0.1) * full_scale

    def angles(self) -> dict[str, float]:
        """What an ideal encoder would read in each place."""
        motor, load = self.plant.motor_angle, self.plant.load_angle
        return {"motor": motor, "load": load, "spring": self._beta * motor - self._alpha * load}

    def counts(self) -> list[int]:
        """In the order of `Encoders.fitted`."""
        angles, noise = self.angles(), self._encoder_noise
        return [
            math.floor(angles[place] * scale + offset + (noise and self._random.gauss(0, noise)))
            % wraps_at
            for (place, scale, wraps_at), offset in zip(self._encoders, self._offsets, strict=True)
        ]

    def speeds(self) -> list[float]:
        """Of the encoders, in counts a second."""
        motor, load = self.plant.motor_speed, self.plant.load_speed
        speeds = {"motor": motor, "load": load, "spring": self._beta * motor - self._alpha * load}
        return [speeds[place] * scale for place, scale, _ in self._encoders]

    def load_cell(self) -> float:
        noise = self._load_cell_noise and self._random.gauss(0, self._load_cell_noise)
        return self.plant.output_torque + self._load_cell_offset + noise

    def reverse_encoder(self, place: str) -> None:
        """From now on it counts the other way, without a jump."""
        for index, (name, scale, wraps_at) in enumerate(self._encoders):
            if name == place:
                self._offsets[index] += 2 * scale * self.angles()[place]
                self._encoders[index] = (name, -scale, wraps_at)

    def shift_encoder(self, place: str, counts: float) -> None:
        for index, (name, *_) in enumerate(self._encoders):
            if name == place:
                self._offsets[index] += counts
