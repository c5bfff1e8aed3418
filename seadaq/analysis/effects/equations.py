"""What one record leaves unexplained in the equations of the motor, the load and the load cell.

A simulation loses a load that rattles in its backlash, but these equations hold at every instant.
Both sides pass through the same smoothing window, so the smoothing itself adds no error.
"""

import math
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from seadaq._cext.core import spring_torques
from seadaq.analysis.effects.record import Record, Rig
from seadaq.analysis.effects.unknowns import SETS, SLIDERS, Sizes, harmonics_of
from seadaq.analysis.effects.window import Window, advanced
from seadaq.analysis.numerics import encoder_noise
from seadaq.arrays import Floats, Mask
from seadaq.bench.tables.sensing import MAX_SKEW, harmonic_terms
from seadaq.model.spring import spring_law

Values = Mapping[str, float]
"""By the name of the unknown. It gives 0 for one that is not fitted."""

_SPRING = ("history", "stiffness", "asymmetry", "hardening", "play", *SLIDERS)
# The speeds below which friction may rise, as shares of a motor that swings at the resonance.
_SLOW_SPEEDS = {"slow_friction": 0.1, "slower_friction": 0.02}


class Motion(NamedTuple):
    """Smoothed values and their first two derivatives, as rows."""

    motor: Floats
    load: Floats
    deflection: Floats
    gravity: Floats  # the sine and the cosine of the load's angle
    raw_deflection: Floats  # at every sample


class Spring(NamedTuple):
    torque: Floats  # with its first two derivatives
    speed: Floats  # of the spring itself, which rests inside the backlash
    carried: Floats  # the size of the torque, with the sign of the motor's speed
    shapes: Floats  # two curves that the spring's law does not have


class Equations:
    def __init__(self, record: Record, rig: Rig, sizes: Sizes, duration: float) -> None:
        """`duration` is that of the window, in seconds."""
        self.record, self._rig, self._sizes = record, rig, sizes
        self.window = Window.lasting(duration, record.step)
        # The ends respond to commands from before the record, and have no shifted samples.
        margin = math.ceil((duration / 2 + MAX_SKEW) / record.step)
        self._inner = slice(margin, max(margin, record.angles.shape[1] - margin))
        self.count = (self._inner.stop - margin) // self.window.stride - 7
        if self.count > 0:
            self._prepare()

    def _prepare(self) -> None:
        record, rig, sizes = self.record, self._rig, self._sizes
        self._harmonics = [
            harmonic_terms(angle + zero) - harmonic_terms([zero])
            for angle, zero in zip(record.angles, rig.zero_readings, strict=True)
        ]
        motor, load, _ = rig.weights.T @ record.angles
        self._noises = rig.weights * [[encoder_noise(each)] for each in record.angles]
        noises, taps = np.hypot(*self._noises), np.array([*map(self.window.taps, range(3))])
        self._noise_gains = taps @ taps.T
        speed, stuck = self._speed(motor, noises[0])
        self._direction = np.sign(speed) * ~stuck
        self.stuck, self.direction = (
            self._smooth(s.astype(float))[0] for s in (stuck, self._direction)
        )
        swinging = sizes.speed * sizes.swing / rig.beta
        self._slow = {
            name: self._smooth(self._direction * np.exp(-np.abs(speed) / (share * swinging)))[0]
            for name, share in _SLOW_SPEEDS.items()
        }
        speed, stuck = self._speed(load, noises[1])
        self._load_direction = self._smooth(np.sign(speed) * ~stuck)[0]
        self._elapsed = np.linspace(-0.5, 0.5, self.count)
        if record.load_cell is not None:
            self._cell = self._smooth(np.nan_to_num(record.load_cell))[0]
            self.has_reading = self._smooth(np.isnan(record.load_cell) * 1.0)[0] == 0
        # A finite difference changes one value, so most of the work is the same as the last time.
        self._encoder = lru_cache(6)(self._corrected_encoder)
        self._motion = lru_cache(2)(self._combined_motion)
        self._spring = lru_cache(2)(self._spring_torque)
        self._command = lru_cache(2)(self._delayed_command)

    def relaxed_deflection(self, values: Values) -> float:
        return values["centre"] + values["common_centre"] * self.record.has_reference_zero

    def motion(self, values: Values) -> Motion:
        return self._motion(self._encoder_values(values))

    def spring(self, values: Values) -> Spring:
        law, sets = (values[name] for name in _SPRING), tuple(values[name] for name in SETS)
        return self._spring(
            self._encoder_values(values), sets, self.relaxed_deflection(values), *law
        )

    def residuals(self, values: Values) -> dict[str, Floats]:
        """For each equation that the record has, as a torque at the output."""
        rig, motion, spring = self._rig, self.motion(values), self.spring(values)
        torque = rig.alpha * (
            spring.torque[0]
            + values["spring_damping"] * spring.speed
            + values["spring_inertia"] * motion.deflection[2]
            + np.array([values["kink"], values["progression"]]) @ spring.shapes
        )
        found = {}
        if self.record.torque is not None:
            found["motor"] = self._left_by_motor(values, motion, spring) - torque
        if self.record.fixture == "free":
            flexed = values["flexing"] * rig.alpha * spring.torque[2]
            found["load"] = self._taken_by_load(values, motion) - flexed - torque
        if self.record.load_cell is not None:
            error = values["cell_offset"] + values["cell_drift"] * self._elapsed
            error -= values["cell_delay"] * rig.alpha * spring.torque[1]
            found["cell"] = self._cell - error - torque
        return found

    def driving_torque(self, name: str, values: Values) -> Floats:
        """At the output: the motor's own in its equation, and else the spring's."""
        if name == "motor":
            return np.asarray(self._rig.alpha / self._rig.beta * self._command(values["delay"])[0])
        return np.asarray(self._rig.alpha * self.spring(values).torque[0])

    def noise_variance(self, name: str, values: Values) -> float:
        """What the encoders' noise alone would leave in that equation."""
        rig, weights = self._rig, np.zeros((3, 3))  # by signal and by derivative
        weights[2] = [values[key] for key in ("stiffness", "spring_damping", "spring_inertia")]
        weights[2] *= -rig.alpha
        if name == "motor":
            weights[0, 1:] = values["motor_damping"], values["motor_inertia"]
            weights[0] *= -rig.alpha / rig.beta
        elif name == "load":
            weights[1, 1:] = values["load_damping"], values["load_inertia"]
        filters = self._noises @ weights
        return float(np.sum(filters @ self._noise_gains * filters))

    def _left_by_motor(self, values: Values, motion: Motion, spring: Spring) -> Floats:
        command, curvature, cubed = self._command(values["delay"])
        # A mean over each step loses gain once, and a first-order lag loses more.
        command = command + (self.record.step**2 / 24 + values["lag_squared"] / 2) * curvature
        gain = 1 + values["gain_error"] + values["warming"] * self._elapsed
        friction = values["motor_friction"] * self.direction
        friction += values["gear_friction"] * self._rig.beta * spring.carried
        friction += sum(values[name] * shape for name, shape in self._slow.items())
        left = (
            gain * command
            + (values["saturation"] + values["curved_gain"]) * cubed
            + values["torque_offset"]
            - friction
        )
        left -= (
            values["motor_damping"] * motion.motor[1] + values["motor_inertia"] * motion.motor[2]
        )
        return np.asarray(left * self._rig.alpha / self._rig.beta)

    def _taken_by_load(self, values: Values, motion: Motion) -> Floats:
        return np.asarray(
            values["load_inertia"] * motion.load[2]
            + values["load_damping"] * motion.load[1]
            + values["load_friction"] * self._load_direction
            + np.array([values["gravity_sine"], values["gravity_cosine"]]) @ motion.gravity
        )

    def _encoder_values(self, values: Values) -> tuple[tuple[float, ...], ...]:
        return tuple(
            (skew, *(values[name] for name in harmonics_of(place)))
            for place, skew in zip(self._rig.places, (0, values["encoder_skew"]), strict=True)
        )

    def _corrected_encoder(self, index: int, values: tuple[float, ...]) -> tuple[Floats, Floats]:
        skew, *harmonics = values
        angle = self.record.angles[index] - harmonics @ self._harmonics[index]
        angle = advanced(angle, skew / self.record.step)
        return angle, self._smooth(angle, 0, 1, 2)

    def _combined_motion(self, encoders: tuple[tuple[float, ...], ...]) -> Motion:
        (first, first_smoothed), (second, second_smoothed) = map(self._encoder, (0, 1), encoders)
        (*_, of_first), (*_, of_second) = weights = self._rig.weights
        motor, load, deflection = (a * first_smoothed + b * second_smoothed for a, b in weights.T)
        # The load is slow beside the window, so its sine needs only a first-order correction.
        spread = np.sum(self.window.taps() * self._lags**2) * load[1] ** 2 / 2
        gravity = np.array([np.sin(load[0]), np.cos(load[0])]) * np.exp(-spread)
        return Motion(motor, load, deflection, gravity, of_first * first + of_second * second)

    @property
    def _lags(self) -> Floats:
        return (np.arange(self.window.samples) - (self.window.samples - 1) / 2) * self.record.step

    def _spring_torque(
        self, encoders: tuple[tuple[float, ...], ...], sets: tuple[float, ...], *values: float
    ) -> Spring:
        centre, history, stiffness, asymmetry, hardening, play, *sliders = values
        motion, reach = self._motion(encoders), self._sizes.reach
        law = spring_law(stiffness, asymmetry, hardening, reach, play, sliders)
        gap = motion.raw_deflection - centre
        if any(sets):
            gap -= np.interp(np.linspace(0, len(sets) - 1, len(gap)), range(len(sets)), sets)
        torque = spring_torques(law, gap, history)
        speed = motion.deflection[1] - self._smooth(np.clip(gap, -play / 2, play / 2), 1)[0]
        smoothed = self._smooth(torque, 0, 1, 2)
        linear = smoothed[0] / stiffness
        shapes = np.array([np.abs(linear), linear * np.abs(linear) / reach])
        return Spring(smoothed, speed, self._smooth(np.abs(torque) * self._direction)[0], shapes)

    def _delayed_command(self, delay: float) -> Floats:
        assert self.record.torque is not None
        torque = advanced(self.record.torque, -delay / self.record.step - 0.5)
        peak = np.abs(torque).max() or 1.0
        cubed = torque * (torque * torque / peak**2 - 0.75)  # has no part of a sine at the peak
        return np.vstack([self._smooth(torque, 0, 2), self._smooth(cubed)])

    def _smooth(self, signal: Floats, *derivatives: int) -> Floats:
        return self.window.smooth(signal[self._inner], *(derivatives or (0,)))

    def _speed(self, angle: Floats, noise: float) -> tuple[Floats, Mask]:
        """The speed at every sample, and where it is too low to tell from noise."""
        half = max(1, round(self.window.stride / 3))
        taps = np.arange(-half, half + 1) / self.record.step
        taps /= np.sum(np.arange(-half, half + 1) ** 2)
        speed = np.correlate(np.pad(angle, half, "edge"), taps)
        return speed, np.abs(speed) <= 3 * noise * np.linalg.norm(taps)
