"""The bench around a simulated device: the actuator, sensor faults, and the true torque's log."""

import math
import time
from collections.abc import Callable
from typing import Any, TextIO

from seadaq.bench.schema import Bench
from seadaq.sim.actuator import SimulatedActuator
from seadaq.sim.injections import OutsideTorque, Reading, StuckEncoder, TimedInjection, WrongClock

ROOM_TEMPERATURE = 25.0
_LOSS_PER_KELVIN = 0.0012  # of a neodymium magnet's flux


class World:
    """A device reads its sensors here, counts its ticks, and lets time pass with `run`."""

    def __init__(self, bench: Bench, truth: TextIO | None) -> None:
        self.actuator = SimulatedActuator(bench)
        self.advance: Callable[[float, float], None] = self.actuator.advance
        """Takes a command and a duration. An emulated drive puts its current loop here."""
        self.places = list(bench.encoders.fitted)
        self.tick = 0
        """The number of the sample that is taken next."""
        self.time = 0.0
        self.torque = 0.0
        self.epoch = 0.0
        """What `now` was at time 0."""
        self.now: Callable[[], float] = time.monotonic
        """The clock that the host also uses."""
        self.sample_sensors: Callable[[], float] | None = None
        """Takes the sensor device's sample, and returns the time until its next one."""
        self.sensors_due = 0.0
        self.conditions: set[str] = set()
        """The kinds of the active injections."""
        self.clock_rate = 1.0
        self._readings: dict[str, float] = {}
        self._stuck: dict[int, int] = {}
        self._truth = truth
        if truth:
            truth.write("time,torque\n")

    def counts(self) -> list[int]:
        counts = self.actuator.counts()
        for index, count in self._stuck.items():
            counts[index] = count
        return counts

    def encoder_equations(self) -> list[dict[str, float]]:
        """What `counts` computes, for a drive that reads the encoders at its PWM rate."""
        equations = self.actuator.encoder_equations()
        for index, count in self._stuck.items():
            equations[index] |= {"scale": 0, "offset": count, "noise": 0}
        return equations

    @property
    def temperature(self) -> float:
        warmed = ROOM_TEMPERATURE + self.actuator.plant.heat_loss / _LOSS_PER_KELVIN
        return self._readings.get("temperature", warmed)

    @property
    def measured_torque(self) -> float:
        return self._readings.get("measured_torque", self.actuator.plant.motor_torque)

    def count_tick(self, torque: float) -> None:
        if self._truth:
            self._truth.write(f"{self.time:.6f},{torque:.9g}\n")
        self.torque = torque
        self.tick += 1

    def run(self, command: float, duration: float) -> None:
        while self.sample_sensors and (step := max(self.sensors_due - self.time, 0)) < duration:
            self.advance(command, step)
            self.time += step
            duration -= step
            self.sensors_due += self.sample_sensors()
        self.advance(command, duration)
        self.time += duration

    def set_conditions(self, active: list[TimedInjection]) -> None:
        self.conditions = {injection.kind for injection in active}  # type: ignore[attr-defined]
        self._readings = {each.kind: each.value for each in active if isinstance(each, Reading)}
        self.clock_rate = math.prod(each.value for each in active if isinstance(each, WrongClock))
        self.actuator.plant.outside_torque = sum(
            each.value for each in active if isinstance(each, OutsideTorque)
        )
        stuck = [self.places.index(each.place) for each in active if isinstance(each, StuckEncoder)]
        counts = self.counts() if stuck else []
        self._stuck = {index: counts[index] for index in stuck}

    def flush(self) -> None:
        if self._truth:
            self._truth.flush()

    def state(self) -> dict[str, Any]:
        plant = self.actuator.plant
        names = ("motor_angle", "motor_speed", "load_angle", "load_speed", "deflection")
        truth = {name: getattr(plant, name) for name in (*names, "output_torque", "time_on_stops")}
        return {"tick": self.tick, "time": self.time, "torque": self.torque, **truth}
