"""A control law closed around sampled plants, many of each at once."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from seadaq.arrays import Complexes, Floats
from seadaq.model.control_law import INPUT_COUNT, ControlLaw
from seadaq.model.plant import Plant
from seadaq.model.sampled import SAMPLED_OUTPUTS, sampled_model, state_response

# `disturbance` and `command` are motor torques, referred to the output.
LOOP_INPUTS = ("setpoint", "disturbance", "external_torque")
LOOP_OUTPUTS = (*SAMPLED_OUTPUTS, "command")
_ANGLES = [SAMPLED_OUTPUTS.index("motor_angle"), SAMPLED_OUTPUTS.index("load_angle")]
# A free load's poles sit at z = 1, where rounding moves a double one by about 1e-8.
NEUTRAL_GROWTH_PER_TICK = 2e-7


@dataclass(frozen=True)
class PlantCase:
    """One possible plant, with its delay, torque gain and fixture."""

    plant: Plant
    delay: float  # seconds from a sample until the torque that is computed from it acts
    gain: float = 1.0  # delivered torque for each unit that the controller asks of the motor
    locked: bool = False


class PlantCases:
    """Plant cases sampled at one rate and padded to one size. The first axis is the case."""

    def __init__(self, cases: Sequence[PlantCase], rate: float) -> None:
        self.cases, self.rate = tuple(cases), rate
        models = [sampled_model(c.plant, rate, locked=c.locked, delay=c.delay) for c in cases]
        size, count = max(len(model.a) for model in models), len(models)
        self.a = np.zeros((count, size, size))
        self.b = np.zeros((count, size, 2))
        self.c = np.zeros((count, len(SAMPLED_OUTPUTS), size))
        self.d = np.zeros((count, len(SAMPLED_OUTPUTS), 2))
        for index, (case, model) in enumerate(zip(cases, models, strict=True)):
            used, inputs = len(model.a), [case.gain / case.plant.gear_ratio, 1.0]
            self.a[index, :used, :used] = model.a
            self.b[index, :used] = model.b * inputs
            self.c[index, :, :used] = model.c
            self.d[index] = model.d * inputs
        self.to_positions = np.array([1 / cases[0].plant.gear_ratio, 1.0])

    def response(self, frequency: Floats, source: int = 0) -> Complexes:
        """By case, frequency and output, for the command (0) or the external torque (1)."""
        return np.stack(
            [
                state_response(a, b[:, source], frequency / self.rate) @ c.T + d[:, source]
                for a, b, c, d in zip(self.a, self.b, self.c, self.d, strict=True)
            ]
        )

    def fed_back(self, plant_response: Complexes, law_response: Complexes) -> Complexes:
        """The loop gain from a plant's input to the command, by case, frequency and candidate."""
        positions = plant_response[..., _ANGLES] * self.to_positions
        return np.asarray(
            positions[..., :1] * law_response[0] + positions[..., 1:] * law_response[1]
        )


class ClosedLoop(NamedTuple):
    """State-space matrices by candidate and case, from `LOOP_INPUTS` to `LOOP_OUTPUTS`."""

    a: Floats
    b: Floats
    c: Floats
    d: Floats

    def pulse_response(self, source: str, outputs: Sequence[str], ticks: int) -> Floats:
        """By candidate, case, output and tick."""
        column = LOOP_INPUTS.index(source)
        rows = [LOOP_OUTPUTS.index(output) for output in outputs]
        # c a^(i n + j) b is a product of two tables of n entries, so nothing steps tick by tick.
        doublings = math.ceil(math.log2(max(ticks, 2)) / 2)
        early, power = self.b[..., [column]], self.a
        for _ in range(doublings):
            early, power = np.concatenate([early, power @ early], axis=-1), power @ power
        late, power = self.c[..., rows, None, :], power[..., None, :, :]
        for _ in range(doublings):
            late, power = np.concatenate([late, late @ power], axis=-2), power @ power
        later = (late @ early[..., None, :, :]).reshape(*late.shape[:-2], -1)
        return np.concatenate([self.d[..., rows, column, None], later[..., : ticks - 1]], axis=-1)


def close_loop(cases: PlantCases, law: ControlLaw, loop_gain: Any = 1.0) -> ClosedLoop:
    """`loop_gain` multiplies the command; an array of them takes the place of the candidates."""
    controller = law.state_space()[:, None]
    plant_size = cases.a.shape[-1]
    size = plant_size + controller.shape[-1] - INPUT_COUNT
    # The columns below are the plant's state, the controller's, and then `LOOP_INPUTS`.
    unit = np.eye(size + len(LOOP_INPUTS))
    plant_state, (setpoint, disturbance, external) = unit[:plant_size], unit[size:, None]
    positions = cases.c[:, _ANGLES] * cases.to_positions[:, None] @ plant_state
    computed = controller[..., :2] @ positions + controller[..., 2:] @ np.vstack(
        [setpoint, unit[plant_size:size]]
    )
    command = np.reshape(loop_gain, (-1, 1, 1, 1)) * computed[..., :1, :] + disturbance

    def plant_rows(on_state: Floats, on_inputs: Floats) -> Floats:
        driven = on_inputs[..., :1] * command + on_inputs[..., 1:] * external
        return np.asarray(on_state @ plant_state + driven)

    memory = np.broadcast_to(computed, (len(command), *computed.shape[1:]))[..., 1:, :]
    motion = np.concatenate([plant_rows(cases.a, cases.b), memory], axis=-2)
    outputs = np.concatenate([plant_rows(cases.c, cases.d), command], axis=-2)
    return ClosedLoop(
        motion[..., :size], motion[..., size:], outputs[..., :size], outputs[..., size:]
    )


def poles_per_tick(loop: ClosedLoop) -> Complexes:
    """ln z of each pole. Multiplied by the rate, that is the equivalent continuous pole."""
    poles = np.linalg.eigvals(loop.a).astype(np.complex128)
    return np.log(np.where(np.abs(poles) < 1e-12, 1e-12, poles))


def damping_ratios(poles: Complexes) -> Floats:
    """Below 0 for a pole that grows. The drift of a free load, which is harmless, counts as 1."""
    shifted = poles - NEUTRAL_GROWTH_PER_TICK
    return np.asarray(-shifted.real / np.abs(shifted))


def least_damping(loop: ClosedLoop) -> Floats:
    """By candidate and case. The loop is stable where this is above 0."""
    return np.asarray(damping_ratios(poles_per_tick(loop)).min(axis=-1))


def frequency_grid(rate: float, peaks: Sequence[float], count: int) -> Floats:
    """Up to half the rate, and closer around `peaks`, where a coarse grid would miss the top."""
    offsets = np.geomspace(3e-4, 0.1, 8)
    near = np.outer(peaks, 1 + np.concatenate([-offsets, offsets])).ravel()
    lowest = min(0.05, *(peak / 100 for peak in peaks)) if len(peaks) else 0.05
    grid = np.union1d(np.geomspace(lowest, 0.4999 * rate, count), near)
    return np.asarray(grid[grid < rate / 2])
